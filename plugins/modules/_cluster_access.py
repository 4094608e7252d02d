#!/usr/bin/python
# Copyright: the gpufleet.nvidia maintainers
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: _cluster_access
short_description: Private. Ask the cluster which rights the credentials lack
description: Used by the role gpu_plan. It may change in any release.
author: The gpufleet.nvidia maintainers (@gpufleet)
extends_documentation_fragment:
  - gpufleet.nvidia._cluster
options:
  needs:
    description: Each is a verb, an API group, a resource and a namespace.
    type: list
    elements: list
    required: true
"""

EXAMPLES = "# None: only this collection's roles call it.\n"

from ..module_utils._kube.api.module import ClusterModule
from ..module_utils._kube.helm import rights


def main() -> None:
    module = ClusterModule({"needs": {"type": "list", "elements": "list", "required": True}})
    module.finish(lambda: {"lacking": rights.lacking(module.connect(), module.params["needs"])}, problem_is_result=True)


if __name__ == "__main__":
    main()
