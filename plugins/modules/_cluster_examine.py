#!/usr/bin/python
# Copyright: the gpufleet.nvidia maintainers
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: _cluster_examine
short_description: Private. Read the cluster's nodes, GPU pods, events and logs for the doctor
description: Used by the role gpu_doctor. It sends only GET requests, and may change in any release.
author: The gpufleet.nvidia maintainers (@gpufleet)
extends_documentation_fragment:
  - gpufleet.nvidia._cluster
options:
  namespaces:
    description: Where to look too, if the credentials may not list pods in all namespaces.
    type: list
    elements: str
    default: []
  nodes_only:
    description: Whether to read nothing but the Nodes.
    type: bool
    default: false
"""

EXAMPLES = "# None: only this collection's roles call it.\n"

from typing import Any

from ..module_utils._kube.api.module import ClusterModule
from ..module_utils._kube.examination import Examination


def examine(module: ClusterModule) -> dict[str, Any]:
    api = module.connect()
    examination = Examination(api, module.params["namespaces"])
    found = {"objects": examination.nodes()} if module.params["nodes_only"] else examination.everything()
    return {"seen": found | {"server": api.server}}


def main() -> None:
    module = ClusterModule(
        {
            "namespaces": {"type": "list", "elements": "str", "default": []},
            "nodes_only": {"type": "bool", "default": False},
        }
    )
    module.finish(lambda: examine(module), problem_is_result=True)


if __name__ == "__main__":
    main()
