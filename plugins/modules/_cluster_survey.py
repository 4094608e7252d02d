#!/usr/bin/python
# Copyright: the gpufleet.nvidia maintainers
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: _cluster_survey
short_description: Private. Read the cluster's nodes and its GPU Operator for the planner
description: Used by the role gpu_plan. It may change in any release.
author: The gpufleet.nvidia maintainers (@gpufleet)
extends_documentation_fragment:
  - gpufleet.nvidia._cluster
options:
  name:
    description: The operator's Helm release.
    type: str
    required: true
  namespace:
    description: That release's namespace.
    type: str
    required: true
  plugin_name:
    description: The standalone device plugin's Helm release.
    type: str
    required: true
  plugin_namespace:
    description: That release's namespace.
    type: str
    required: true
  binary_path:
    description: The helm program to look for, if Helm will be needed.
    type: path
  network:
    description: Whether to read the cluster's address ranges and domains too.
    type: bool
    default: false
"""

EXAMPLES = "# None: only this collection's roles call it.\n"

from pathlib import Path
from typing import Any

from ..module_utils._kube.api.errors import ClusterError
from ..module_utils._kube.api.module import ClusterModule
from ..module_utils._kube.helm.program import Helm
from ..module_utils._kube.survey import survey

RELEASES = ("name", "namespace", "plugin_name", "plugin_namespace")


def look(module: ClusterModule) -> dict[str, Any]:
    """The two are tried apart, so that neither problem hides the other."""
    found: dict[str, Any] = {"cluster": None, "problems": []}
    try:
        found["cluster"] = survey(module.connect(), *(module.params[name] for name in (*RELEASES, "network")))
    except ClusterError as error:
        found["problems"].append(error.finding())
    try:
        # Where OLM may do the job, it is for the chart's preview to miss Helm.
        if module.params["binary_path"] and not (found["cluster"] or {}).get("olm"):
            Helm(module.params["binary_path"], Path(module.tmpdir), timeout=0)
    except ClusterError as error:
        found["problems"].append(error.finding())
    return found


def main() -> None:
    required = {"type": "str", "required": True}
    optional: dict[str, Any] = {"binary_path": {"type": "path"}, "network": {"type": "bool", "default": False}}
    module = ClusterModule(dict.fromkeys(RELEASES, required) | optional)
    module.finish(lambda: look(module))


if __name__ == "__main__":
    main()
