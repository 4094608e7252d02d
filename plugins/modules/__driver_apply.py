#!/usr/bin/python
# Copyright: the gpufleet.nvidia maintainers
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

DOCUMENTATION = r"""
module: __driver_apply
short_description: Private. Install, load or reload the NVIDIA driver, and start its services
description: Used by the role gpu_driver. It may change in any release.
author: The gpufleet.nvidia maintainers (@gpufleet)
extends_documentation_fragment: gpufleet.nvidia._package_access
options:
  steps:
    description: The planner's actions for the driver.
    type: dict
    required: true
"""

EXAMPLES = "# None: only this collection's roles call it.\n"

from ansible.module_utils.basic import AnsibleModule

from ..module_utils._node.driver.change import Change, NotRunning
from ..module_utils._node.packages import access
from ..module_utils._node.shell import NodeError


def main() -> None:
    module = AnsibleModule(argument_spec={"steps": {"type": "dict", "required": True}, "access": access.OPTION})
    change = Change(module.params["steps"])
    try:
        with access.applied(module.params["access"]):
            change.run()
    except (NodeError, OSError) as error:
        module.fail_json(msg=str(error), changed=change.changed, explain=isinstance(error, NotRunning))
    for warning in change.warnings:
        module.warn(warning)
    module.exit_json(changed=change.changed, must_reboot=change.must_reboot)


if __name__ == "__main__":
    main()
