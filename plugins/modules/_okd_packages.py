#!/usr/bin/python
# Copyright: the gpufleet.nvidia maintainers
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: _okd_packages
short_description: Private. List the versions of packages in RPM repositories
description: Used to plan an OS layer, on the controller. It may change in any release.
author: The gpufleet.nvidia maintainers (@gpufleet)
options:
  queries:
    description: Each has a repository's C(url) and the name of a C(package).
    type: list
    elements: dict
    required: true
"""

EXAMPLES = "# None: only this collection's roles call it.\n"

from ansible.module_utils.basic import AnsibleModule

from ..module_utils._kube.openshift import rpm_versions


def main() -> None:
    options = {"queries": {"type": "list", "elements": "dict", "required": True}}
    module = AnsibleModule(argument_spec=options, supports_check_mode=True)
    module.exit_json(changed=False, answers=[rpm_versions.look_up(**query) for query in module.params["queries"]])


if __name__ == "__main__":
    main()
