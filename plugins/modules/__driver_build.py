#!/usr/bin/python
# Copyright: the gpufleet.nvidia maintainers
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

DOCUMENTATION = r"""
module: __driver_build
short_description: Private. Compile the modules of a driver that is not installed yet
description: Used by the role gpu_driver, while the node is in service. It may change in any release.
author: The gpufleet.nvidia maintainers (@gpufleet)
options:
  order:
    description: The planner's drivers and kernels.
    type: dict
    required: true
  compile:
    description: The keys of the builds to compile here.
    type: list
    elements: str
    default: []
  received:
    description: By key, the C(path) and C(sha256) of an archive that another node has compiled.
    type: dict
    default: {}
"""

EXAMPLES = "# None: only this collection's roles call it.\n"

import signal

from ansible.module_utils.basic import AnsibleModule

from ..module_utils._node.driver import prebuild
from ..module_utils._node.shell import NodeError


def main() -> None:
    module = AnsibleModule(
        argument_spec={
            "order": {"type": "dict", "required": True},
            "compile": {"type": "list", "elements": "str", "default": []},
            "received": {"type": "dict", "default": {}},
        }
    )
    # After a lost connection, the next run finds the build finished.
    signal.signal(signal.SIGHUP, signal.SIG_IGN)
    try:
        result = prebuild.prepare(module.params["order"], module.params["compile"], module.params["received"])
    except (NodeError, OSError) as error:
        module.fail_json(msg=str(error))
    module.exit_json(**result)


if __name__ == "__main__":
    main()
