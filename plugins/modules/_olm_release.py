#!/usr/bin/python
# Copyright: the gpufleet.nvidia maintainers
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: _olm_release
short_description: Private. Keep the GPU Operator's OLM subscription and its ClusterPolicy as planned
description:
  - Used by the role gpu_operator. It may change in any release.
  - It approves only the InstallPlan of the planned release, and waits for that release's CSV but not for the operands.
author: The gpufleet.nvidia maintainers (@gpufleet)
extends_documentation_fragment:
  - gpufleet.nvidia._cluster
options:
  namespace:
    description: The operator's namespace, which must exist unless in check mode.
    type: str
    required: true
  target:
    description: The catalog, the channel and the release that the plan chose.
    type: dict
    required: true
  values:
    description: The values that the chart would get.
    type: dict
    required: true
  timeout:
    description: Seconds for OLM to install the release.
    type: int
    required: true
"""

EXAMPLES = "# None: only this collection's roles call it.\n"

from typing import Any

from ..module_utils._kube.api.module import ClusterModule
from ..module_utils._kube.olm.release import Release


def converge(module: ClusterModule) -> dict[str, Any]:
    options = module.params
    release = Release(module.connect(), options["namespace"], module.check_mode)
    report = release.converge(options["target"], options["values"], options["timeout"])
    for field in report.dropped_fields:
        module.warn(f"The cluster drops {field}. Check gpu_operator_values.")  # type: ignore[no-untyped-call]
    result = {"changed": bool(report.changes), "changes": report.changes}
    return result | ({"diff": {"prepared": report.diff}} if module._diff else {})


def main() -> None:
    kinds = {"namespace": "str", "target": "dict", "values": "dict", "timeout": "int"}
    module = ClusterModule({name: {"type": kind, "required": True} for name, kind in kinds.items()})
    module.finish(lambda: converge(module))


if __name__ == "__main__":
    main()
