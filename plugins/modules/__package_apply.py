#!/usr/bin/python
# Copyright: the gpufleet.nvidia maintainers
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

DOCUMENTATION = r"""
module: __package_apply
short_description: Private. Install and hold a planned set of packages
description: Used by the roles gpu_toolkit and gpu_rdma. It may change in any release.
author: The gpufleet.nvidia maintainers (@gpufleet)
extends_documentation_fragment: gpufleet.nvidia._package_access
options:
  steps:
    description: The planner's actions for the packages.
    type: dict
    required: true
"""

EXAMPLES = "# None: only this collection's roles call it.\n"

from ansible.module_utils.basic import AnsibleModule

from ..module_utils._node.packages import access, change, store
from ..module_utils._node.shell import NodeError


def main() -> None:
    module = AnsibleModule(argument_spec={"steps": {"type": "dict", "required": True}, "access": access.OPTION})
    try:
        with access.applied(module.params["access"]), store.locked():
            module.exit_json(changed=change.recorded(module.params["steps"]))
    except (NodeError, OSError) as error:
        module.fail_json(msg=str(error))


if __name__ == "__main__":
    main()
