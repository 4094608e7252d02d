#!/usr/bin/python
# Copyright: the gpufleet.nvidia maintainers
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

DOCUMENTATION = r"""
module: __package_export
short_description: Private. Work out and download the packages that a twin of this host needs
description: Used by the role gpu_mirror. It may change in any release.
author: The gpufleet.nvidia maintainers (@gpufleet)
extends_documentation_fragment: gpufleet.nvidia._package_access
options:
  manager:
    description: The host's package manager.
    type: str
    choices: [apt, dnf]
    required: true
  state:
    description: Whether to list the packages, to download some, or to delete the downloads.
    type: str
    choices: [surveyed, downloaded, clean]
    required: true
  requests:
    description: The repository and packages that each component wants.
    type: dict
    default: {}
  groups:
    description: The packages to download, as lists of C(name=version).
    type: list
    elements: list
    default: []
"""

EXAMPLES = "# None: only this collection's roles call it.\n"

from ansible.module_utils.basic import AnsibleModule

from ..module_utils._node.packages import access, export, managers
from ..module_utils._node.shell import NodeError


def main() -> None:
    options = {
        "manager": {"type": "str", "choices": list(export.TRIALS), "required": True},
        "state": {"type": "str", "choices": ["surveyed", "downloaded", "clean"], "required": True},
        "requests": {"type": "dict", "default": {}},
        "groups": {"type": "list", "elements": "list", "default": []},
        "access": access.OPTION,
    }
    module = AnsibleModule(argument_spec=options, supports_check_mode=True)
    manager = managers.MANAGERS[module.params["manager"]]
    state, requests = module.params["state"], module.params["requests"]
    result = {}
    try:
        with access.applied(module.params["access"]):
            if state == "surveyed":
                result = export.survey(manager, requests)
            elif state == "downloaded" and not module.check_mode:
                result = export.download(manager, requests, module.params["groups"])
            elif not module.check_mode:
                export.clean()
    except (NodeError, OSError) as error:
        export.clean()
        module.fail_json(msg=str(error))
    module.exit_json(changed=state != "surveyed", **result)


if __name__ == "__main__":
    main()
