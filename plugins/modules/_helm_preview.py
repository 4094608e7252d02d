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
"""

EXAMPLES = ""

from pathlib import Path

from ..module_utils._cluster import preview, release
from ..module_utils._cluster.module import ClusterModule


def main() -> None:
    module = ClusterModule(release.OPTIONS)
    module.finish(
        lambda: {"preview": preview.preview(release.Release(module.connect(), module.params, Path(module.tmpdir)))},
        problem_is_result=True,
    )


if __name__ == "__main__":
    main()
