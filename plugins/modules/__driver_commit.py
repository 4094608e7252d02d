#!/usr/bin/python
# Copyright: the gpufleet.nvidia maintainers
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

DOCUMENTATION = r"""
module: __driver_commit
short_description: Private. Record that a change of the driver has passed verification
description: Used by the role gpu_driver. It may change in any release.
author: The gpufleet.nvidia maintainers (@gpufleet)
"""

EXAMPLES = "# None: only this collection's roles call it.\n"

from ansible.module_utils.basic import AnsibleModule

from ..module_utils._node.packages import managers, progress
from ..module_utils._node.shell import NodeError


def main() -> None:
    module = AnsibleModule(argument_spec={})
    manager = managers.native_manager()
    try:
        module.exit_json(changed=bool(manager and progress.commit(manager)))
    except (NodeError, OSError) as error:
        module.fail_json(msg=f"The driver works, but that cannot be recorded: {error}. Correct that, and run again.")


if __name__ == "__main__":
    main()
