#!/usr/bin/python
# Copyright: the gpufleet.nvidia maintainers
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

DOCUMENTATION = r"""
module: __system_patch
short_description: Private. One stage of updating the system's packages and kernel
description: Used by the playbook maintain. It may change in any release.
author: The gpufleet.nvidia maintainers (@gpufleet)
extends_documentation_fragment: gpufleet.nvidia._package_access
options:
  stage:
    description: Only V(inspect) changes nothing.
    type: str
    choices: [inspect, prepare, upgrade, commit, go_back]
    required: true
  manager:
    description: The node's package manager.
    type: str
    choices: [apt, dnf, zypper, pacman]
    required: true
  module:
    description: The C(version) and C(kernel_module) flavour that a new kernel must have.
    type: dict
  upgrades:
    description: For V(prepare), each package's new version.
    type: dict
    default: {}
"""

EXAMPLES = "# None: only this collection's roles call it.\n"

import signal

from ansible.module_utils.basic import AnsibleModule

from ..module_utils._node.packages import access, locks, managers, store
from ..module_utils._node.patching.patch import Patch
from ..module_utils._node.shell import NodeError


def main() -> None:
    module = AnsibleModule(
        argument_spec={
            "stage": {
                "type": "str",
                "choices": ["inspect", "prepare", "upgrade", "commit", "go_back"],
                "required": True,
            },
            "manager": {"type": "str", "choices": list(managers.MANAGERS), "required": True},
            "module": {"type": "dict"},
            "upgrades": {"type": "dict", "default": {}},
            "access": access.OPTION,
        },
        supports_check_mode=True,
    )
    stage, manager = module.params["stage"], managers.MANAGERS[module.params["manager"]]
    try:
        with access.applied(module.params["access"]):
            if stage == "inspect":
                module.exit_json(changed=False, answer=Patch(manager, None).inspect())
            if module.check_mode:
                module.exit_json(changed=True)
            # A lost connection must not end the package manager.
            signal.signal(signal.SIGHUP, signal.SIG_IGN)
            with store.locked():
                locks.wait(manager.name)
                patch = Patch(manager, module.params["module"])
                result = patch.prepare(module.params["upgrades"]) if stage == "prepare" else getattr(patch, stage)()
        module.exit_json(**{"changed": True, **result})
    except (NodeError, OSError) as error:
        module.fail_json(msg=str(error))


if __name__ == "__main__":
    main()
