#!/usr/bin/python
# Copyright: the gpufleet.nvidia maintainers
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

DOCUMENTATION = r"""
module: __gpu_reset
short_description: Private. Reset the GPUs of a drained node
description: Used by the playbook maintain. It may change in any release.
author: The gpufleet.nvidia maintainers (@gpufleet)
"""

EXAMPLES = "# None: only this collection's playbooks call it.\n"

from ansible.module_utils.basic import AnsibleModule

from ..module_utils._node import gpu_reset
from ..module_utils._node.shell import NodeError


def main() -> None:
    module = AnsibleModule(argument_spec={})
    try:
        gpu_reset.reset()
    except (NodeError, OSError) as error:
        module.fail_json(changed=True, msg=f"The GPUs were not reset. {error}")
    module.exit_json(changed=True)


if __name__ == "__main__":
    main()
