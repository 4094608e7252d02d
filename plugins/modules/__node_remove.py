#!/usr/bin/python
# Copyright: the gpufleet.nvidia maintainers
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

DOCUMENTATION = r"""
module: __node_remove
short_description: Private. Restore a node's runtime, then remove the planned packages and files
description: Used by the role gpu_remove. It may change in any release.
author: The gpufleet.nvidia maintainers (@gpufleet)
options:
  steps:
    description: The actions of the host's plan.
    type: dict
    required: true
"""

EXAMPLES = "# None: only this collection's roles call it.\n"

import os
from typing import Any, Dict, List

from ansible.module_utils.basic import AnsibleModule

from ..module_utils._node import removal
from ..module_utils._node.network import change as network_change
from ..module_utils._node.runtime import toml_secrets
from ..module_utils._node.shell import NodeError, read


class UnloggedModule(AnsibleModule):
    def log(self, msg: Any, log_args: Any = None) -> None:
        """Keeps the runtime's configuration out of the system log."""


def _diffs(steps: Dict[str, Any]) -> List[Dict[str, str]]:
    edits = [change["file"] for change in steps["runtime"] if change["file"]]
    texts = [(edit["path"], toml_secrets.hide(read(edit["path"]) or "")[0], edit["text"] or "") for edit in edits]
    texts += [(path, "present\n", "") for path in steps["files"] + steps["records"] if os.path.lexists(path)]
    texts += [("packages", "".join(name + "\n" for name in steps["packages"]), "")]
    diffs = [{"before_header": name, "after_header": name, "before": old, "after": new} for name, old, new in texts]
    networks = [change["network"] for change in steps["runtime"] if change.get("network")]
    return [diff for network in networks for diff in network_change.diffs(network)] + diffs


def main() -> None:
    options = {"steps": {"type": "dict", "required": True}}
    module = UnloggedModule(argument_spec=options, supports_check_mode=True)  # type: ignore[no-untyped-call]
    try:
        diffs = _diffs(module.params["steps"])
        must_reboot, warnings = (False, []) if module.check_mode else removal.apply(module.params["steps"])
    except (NodeError, OSError) as error:
        module.fail_json(msg=str(error))
    for warning in warnings:
        module.warn(warning)
    module.exit_json(changed=True, must_reboot=must_reboot, diff=diffs)


if __name__ == "__main__":
    main()
