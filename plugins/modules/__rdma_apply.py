#!/usr/bin/python
# Copyright: the gpufleet.nvidia maintainers
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

DOCUMENTATION = r"""
module: __rdma_apply
short_description: Private. Build, start or record what RDMA needs
description: Used by the role gpu_rdma. It may change in any release.
author: The gpufleet.nvidia maintainers (@gpufleet)
options:
  ofed: {description: The kernels that must have OFED's modules., type: list, elements: str, default: []}
  build: {description: "Further modules, each with whether to build it in any case.", type: dict, default: {}}
  kernels: {description: The kernels to build those for., type: list, elements: str, default: []}
  starts: {description: "Whether to start the units below, or only to enable them.", type: bool}
  reloads_systemd: {description: Whether a unit's files have changed., type: bool, default: false}
  runs_unit: {description: Whether to run the unit that loads the modules., type: bool, default: false}
  cleared: {description: The bridges whose ACS that unit must have turned off., type: list, elements: str, default: []}
  imex: {description: What is to become of IMEX's unit., type: str, choices: [masked, started, restarted]}
  memlock: {description: The runtime's unit whose limit to lift., type: str}
  commit: {description: Whether the change has passed verification., type: bool, default: false}
"""

EXAMPLES = "# None: only this collection's roles call it.\n"

import signal

from ansible.module_utils.basic import AnsibleModule

from ..module_utils._node.packages import store
from ..module_utils._node.rdma import change, modules
from ..module_utils._node.shell import NodeError


def main() -> None:
    module = AnsibleModule(
        argument_spec={
            **{name: {"type": "list", "elements": "str", "default": []} for name in ("ofed", "kernels", "cleared")},
            **{name: {"type": "bool", "default": False} for name in ("reloads_systemd", "runs_unit", "commit")},
            "build": {"type": "dict", "default": {}},
            "starts": {"type": "bool"},
            "imex": {"type": "str", "choices": ["masked", "started", "restarted"]},
            "memlock": {"type": "str"},
        }
    )
    steps = module.params
    # A lost connection must not end a build halfway.
    signal.signal(signal.SIGHUP, signal.SIG_IGN)
    try:
        with store.locked():
            done = [*map(modules.require_ofed, steps["ofed"]), change.build(steps["kernels"], steps["build"])]
        if steps["starts"] is not None:
            change.start(steps)
        done.append(steps["commit"] and change.commit())
    except (NodeError, OSError) as error:
        module.fail_json(msg=str(error))
    module.exit_json(changed=any(done) or steps["starts"] is not None)


if __name__ == "__main__":
    main()
