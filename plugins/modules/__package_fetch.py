#!/usr/bin/python
# Copyright: the gpufleet.nvidia maintainers
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

DOCUMENTATION = r"""
module: __package_fetch
short_description: Private. Put the packages of a change, and of its rollback, into the node's store
description: Used by the roles gpu_driver, gpu_toolkit and gpu_rdma. It may change in any release.
author: The gpufleet.nvidia maintainers (@gpufleet)
extends_documentation_fragment: gpufleet.nvidia._package_access
options:
  order:
    description: The planner's list of packages, and their repository.
    type: dict
    required: true
"""

EXAMPLES = "# None: only this collection's roles call it.\n"

from ansible.module_utils.basic import AnsibleModule

from ..module_utils._node.packages import access, locks, managers, prepare, store
from ..module_utils._node.shell import NodeError


def main() -> None:
    options = {"order": {"type": "dict", "required": True}}
    module = AnsibleModule(argument_spec={**options, "access": access.OPTION}, supports_check_mode=True)
    order = module.params["order"]
    manager, component = managers.MANAGERS[order["manager"]], order["component"]
    setting = "gpu_mirror_repository" if order.get("mirror") else f"gpu_{component}_repository"
    try:
        # Here the node is still in service. An install of ours that outlived its run is awaited without a limit.
        if not module.check_mode:
            with store.locked():
                locks.wait(manager.name)
    except (NodeError, OSError) as error:
        module.fail_json(msg=str(error))
    try:
        with access.applied(module.params["access"]):
            changed = bool((prepare.lacking if module.check_mode else prepare.fetch)(manager, order))
        module.exit_json(changed=changed)
    except (NodeError, OSError) as error:
        module.fail_json(
            msg=f"cannot download the {component}'s packages, so none was changed.\n{error}\n"
            f"Make room if the disk is full, or else check {setting}, and run again."
        )


if __name__ == "__main__":
    main()
