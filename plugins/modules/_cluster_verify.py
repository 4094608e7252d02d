#!/usr/bin/python
# Copyright: the gpufleet.nvidia maintainers
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: _cluster_verify
short_description: Private. Prove that nodes offer their GPUs and can run CUDA
description:
  - Used by the role gpu_verify. It may change in any release.
  - It reports no change, since it deletes the pods that it creates. In check mode it creates none.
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
  nodes:
    description: How many GPUs each node must offer; null for at least one.
    type: dict
    required: true
  image:
    description: The CUDA sample.
    type: str
    required: true
  timeout:
    description: Seconds for the operator to get ready, and again for the sample.
    type: int
    required: true
  after_change:
    description: Whether the operator may not yet have reacted to a change.
    type: bool
    default: false
"""

EXAMPLES = ""

import time
from typing import Any

from ..module_utils._cluster import cuda_sample, history, readiness, survey
from ..module_utils._cluster.module import ClusterModule

SETTLE_SECONDS = 8


def verify(module: ClusterModule) -> dict[str, Any]:
    api, options = module.connect(), module.params
    namespace, timeout = options["namespace"], options["timeout"]
    settle = SETTLE_SECONDS if options["after_change"] else 0
    allocatable = readiness.wait(api, namespace, options["nodes"], time.monotonic() + timeout, settle)
    if module.check_mode:
        samples = dict.fromkeys(allocatable, "not run in check mode")
    else:
        policy = api.items(survey.POLICIES)[0]
        installed = history.latest(api, options["name"], namespace)
        class_name = cuda_sample.runtime_class(policy, installed.chart_version if installed else "")
        pods = {node: cuda_sample.pod_for(node, options["image"], class_name, policy) for node in allocatable}
        samples = cuda_sample.run(api, namespace, pods, allocatable, timeout)
    return {
        "lines": [f"{node}: {count} allocatable; CUDA sample {samples[node]}" for node, count in allocatable.items()]
    }


def main() -> None:
    kinds = {"name": "str", "namespace": "str", "nodes": "dict", "image": "str", "timeout": "int"}
    required = {name: {"type": kind, "required": True} for name, kind in kinds.items()}
    module = ClusterModule(required | {"after_change": {"type": "bool", "default": False}})
    module.finish(lambda: verify(module))


if __name__ == "__main__":
    main()
