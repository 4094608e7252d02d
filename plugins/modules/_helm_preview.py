#!/usr/bin/python
# Copyright: the gpufleet.nvidia maintainers
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: _helm_preview
short_description: Private. Tell the planner what helm_release would do, or why it could not
description: Used by the role gpu_plan. It may change in any release.
author: The gpufleet.nvidia maintainers (@gpufleet)
extends_documentation_fragment:
  - gpufleet.nvidia._cluster
  - gpufleet.nvidia._cluster.release
options:
  offline:
    description: If given, the chart is rendered for its C(kube_version), which may be empty, without a cluster.
    type: dict
"""

EXAMPLES = "# None: only this collection's roles call it.\n"

from pathlib import Path
from typing import Any

from ..module_utils._kube import preview
from ..module_utils._kube.api.module import ClusterModule
from ..module_utils._kube.helm import release
from ..module_utils._kube.helm.rendering import Rendering


def look(module: ClusterModule) -> dict[str, Any]:
    options, folder = module.params, Path(module.tmpdir)
    if options["offline"]:
        return preview.without_cluster(Rendering(options, folder, options["offline"]["kube_version"] or None, []))
    return preview.preview(release.Release(module.connect(), options, folder))


def main() -> None:
    module = ClusterModule(release.OPTIONS | {"offline": {"type": "dict"}})
    module.finish(lambda: {"preview": look(module)}, problem_is_result=True)


if __name__ == "__main__":
    main()
