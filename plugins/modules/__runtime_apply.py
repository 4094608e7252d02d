#!/usr/bin/python
# Copyright: the gpufleet.nvidia maintainers
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

DOCUMENTATION = r"""
module: __runtime_apply
short_description: Private. Change a container runtime, and undo that if it does not work
description: Used by the role gpu_runtime. It may change in any release.
author: The gpufleet.nvidia maintainers (@gpufleet)
options:
  change:
    description: The planned change of the runtime's configuration, and its restart.
    type: dict
  proxy_login:
    description: The proxy's user and password, which the plan leaves out.
    type: str
  renew_devices:
    description: Write the CDI spec and the /dev/char links instead.
    type: bool
"""

EXAMPLES = "# None: only this collection's roles call it.\n"

from typing import Any, Dict

from ansible.module_utils.basic import AnsibleModule

from ..module_utils._node.network import change as network_change
from ..module_utils._node.runtime import change as runtime_change
from ..module_utils._node.runtime import devices, toml_secrets
from ..module_utils._node.shell import NodeError, read


def _change(module: AnsibleModule, change: Dict[str, Any]) -> Dict[str, Any]:
    result: Dict[str, Any] = {"changed": bool(change["restart"])}
    if change["file"]:
        path, after = change["file"]["path"], change["file"]["text"]
        before = toml_secrets.hide(read(path) or "")[0]
        result["diff"] = {"before": before, "after": after, "before_header": path, "after_header": path}
        result["changed"] |= before != after
    if change.get("network"):
        diffs = network_change.diffs(change["network"])
        result.update(changed=True, diff=[result["diff"], *diffs] if change["file"] else diffs)
    for warning in [] if module.check_mode else runtime_change.apply(change, module.params["proxy_login"]):
        module.warn(warning)
    return result


def main() -> None:
    module = AnsibleModule(
        argument_spec={
            "change": {"type": "dict"},
            "proxy_login": {"type": "str", "no_log": True},
            "renew_devices": {"type": "bool"},
        },
        required_one_of=[("change", "renew_devices")],
        mutually_exclusive=[("change", "renew_devices")],
        supports_check_mode=True,
    )
    try:
        if module.params["change"]:
            module.exit_json(**_change(module, module.params["change"]))
        module.exit_json(changed=module.params["renew_devices"] and (module.check_mode or devices.renew()))
    except (NodeError, OSError) as error:
        module.fail_json(msg=str(error))


if __name__ == "__main__":
    main()
