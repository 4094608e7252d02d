#!/usr/bin/python
# Copyright: the gpufleet.nvidia maintainers
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

DOCUMENTATION = r"""
module: _runtime_apply
short_description: Private. Write containerd's planned configuration, restart it, and undo both if it does not work
description: Used by the role gpu_runtime. It may change in any release.
author: The gpufleet.nvidia maintainers (@gpufleet)
options:
  change:
    description: The planned change.
    type: dict
    required: true
"""

EXAMPLES = ""

from ansible.module_utils.basic import AnsibleModule

from ..module_utils._node import containerd_change, toml_secrets
from ..module_utils._node.shell import NodeError, read


def main() -> None:
    module = AnsibleModule(argument_spec={"change": {"type": "dict", "required": True}}, supports_check_mode=True)
    change = module.params["change"]
    diff = {
        "before": toml_secrets.hide(read(change["path"]) or "")[0],
        "after": change["text"],
        "before_header": change["path"],
        "after_header": change["path"],
    }
    if not module.check_mode:
        try:
            containerd_change.apply(change)
        except (NodeError, OSError) as error:
            module.fail_json(msg=str(error))
    module.exit_json(changed=change["restart"] or diff["before"] != diff["after"], diff=diff)


if __name__ == "__main__":
    main()
