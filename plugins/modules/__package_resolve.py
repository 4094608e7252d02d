#!/usr/bin/python
# Copyright: the gpufleet.nvidia maintainers
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

DOCUMENTATION = r"""
module: __package_resolve
short_description: Private. Simulate package installations in a copy of the package manager's state
description: Used by the planner. It may change in any release.
author: The gpufleet.nvidia maintainers (@gpufleet)
extends_documentation_fragment: gpufleet.nvidia._package_access
options:
  requests:
    description: The repository and packages that each component wants.
    type: dict
    required: true
"""

EXAMPLES = "# None: only this collection's roles call it.\n"

from ansible.module_utils.basic import AnsibleModule

from ..module_utils._node.packages import access, managers, resolve
from ..module_utils._node.shell import NodeError


def main() -> None:
    options = {"requests": {"type": "dict", "required": True}, "access": access.OPTION}
    module = AnsibleModule(argument_spec=options, supports_check_mode=True)
    requests = module.params["requests"]
    manager = managers.MANAGERS[next(iter(requests.values()))["manager"]]
    try:
        with access.applied(module.params["access"]):
            answers = resolve.resolve(manager, requests)
        module.exit_json(changed=False, answers=answers)
    except NodeError as error:
        module.fail_json(msg=str(error))
    except OSError as error:
        module.fail_json(msg=f"Cannot make a scratch copy of {manager.name}'s state: {error}")


if __name__ == "__main__":
    main()
