#!/usr/bin/python
# Copyright: the gpufleet.nvidia maintainers
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: _cluster_remove
short_description: Private. Take a node out of our release, or remove the release and what was made for it
description: Used by the role gpu_remove. It may change in any release.
author: The gpufleet.nvidia maintainers (@gpufleet)
extends_documentation_fragment:
  - gpufleet.nvidia._cluster
options:
  node:
    description: Only take this Node out.
    type: str
  releases:
    description: The name and namespace of the operator's release, and then those of the standalone device plugin's.
    type: list
    elements: list
    required: true
  only_plan:
    description: Report what would be removed.
    type: bool
    default: false
  binary_path:
    description: The helm program.
    type: path
    default: helm
  timeout:
    description: The seconds to wait for each thing to go.
    type: int
    required: true
"""

EXAMPLES = "# None: only this collection's roles call it.\n"

from pathlib import Path
from typing import Any

from ..module_utils._kube import teardown
from ..module_utils._kube.api.module import ClusterModule
from ..module_utils._kube.helm.program import Helm


def remove(module: ClusterModule) -> dict[str, Any]:
    api, options = module.connect(), module.params
    releases = list(map(tuple, options["releases"]))
    if node := options["node"]:
        return {"changed": module.check_mode or teardown.take_out(api, node, releases[1], options["timeout"])}

    def helm() -> Helm:
        return Helm(options["binary_path"], Path(module.tmpdir), options["timeout"])

    work = teardown.Teardown(api, helm, releases, options["timeout"])
    owners = work.owners()
    if "ours" in owners.values():
        helm()
    work.plan()
    if not module.check_mode and not options["only_plan"]:
        work.run()
    found = {"releases": owners, "steps": [text for text, _act in work.steps], "left": work.left}
    return {"changed": bool(work.steps) and not options["only_plan"], "teardown": found}


def main() -> None:
    module = ClusterModule(
        {
            "node": {"type": "str"},
            "releases": {"type": "list", "elements": "list", "required": True},
            "only_plan": {"type": "bool", "default": False},
            "binary_path": {"type": "path", "default": "helm"},
            "timeout": {"type": "int", "required": True},
        }
    )
    module.finish(lambda: remove(module), problem_is_result=module.params["only_plan"])


if __name__ == "__main__":
    main()
