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
  standalone:
    description: Whether the release is the standalone device plugin's.
    type: bool
    default: false
  nodes:
    description: How many GPUs each node must offer, or how many of each resource; null for at least one.
    type: dict
    required: true
  nodes_only:
    description: Whether only the pods on those nodes count, and not the release as a whole.
    type: bool
    default: false
  at_least:
    description: Whether a node may offer more GPUs than O(nodes) says.
    type: bool
    default: false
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
  planned_images:
    description: For each planned image, the Nodes that may run it; null for any. If unset, images are not compared.
    type: dict
  strict_images:
    description: Whether an image that was not planned is a failure, and not only a line.
    type: bool
    default: false
"""

EXAMPLES = "# None: only this collection's roles call it.\n"

import time
from typing import Any

from ..module_utils._kube.api.client import Api
from ..module_utils._kube.api.module import ClusterModule
from ..module_utils._kube.api.patient_api import PatientApi
from ..module_utils._kube.gpu_stack import cuda_sample, device_plugin, live_images, readiness
from ..module_utils._kube.helm import history
from ..module_utils._kube.nodes.operands import POLICIES
from ..module_utils._kube.nodes.projection import GPU, project_node
from ..module_utils._kube.olm import catalog

SETTLE_SECONDS = 8
REACT_SECONDS = 20


def wait_as_planned(api: Api, options: dict[str, Any]) -> tuple[dict[str, dict[str, int]], list[str]]:
    """Each node's allocatable GPUs, and what there is to say about the live images."""
    namespace, deadline = options["namespace"], time.monotonic() + options["timeout"]
    settle = SETTLE_SECONDS if options["after_change"] else 0
    plugin = options["name"] if options["standalone"] else None
    watched = readiness.Watched(namespace, plugin, options["nodes_only"], options["at_least"])
    patience = None
    while True:
        allocatable = readiness.wait(api, watched, options["nodes"], deadline, settle)
        if options["planned_images"] is None:
            return allocatable, []
        found = live_images.compare(*live_images.read(api, namespace), options["name"], options["planned_images"])
        if not (found.mismatches and options["strict_images"]):
            return allocatable, found.lines()
        # The operator may not yet have seen the new values. Once it has, its new pods must get ready too.
        patience = patience or min(deadline, time.monotonic() + REACT_SECONDS)
        if time.monotonic() > patience:
            raise found.failure()
        settle = 0
        time.sleep(readiness.POLL_SECONDS)


def what_pods_need(api: Api, options: dict[str, Any]) -> tuple[str | None, list[str]]:
    """A RuntimeClass, and pull secrets."""
    installed = history.latest(api, options["name"], options["namespace"])
    if options["standalone"]:
        secrets = (installed.values.get("imagePullSecrets") if installed else None) or []
        return device_plugin.HANDLER, [secret["name"] for secret in secrets]
    policy = api.items(POLICIES)[0]
    version = installed.chart_version if installed else catalog.installed_version(api, options["namespace"])
    gpu_nodes = api.items("/api/v1/nodes", labelSelector="nvidia.com/gpu.present=true")
    class_name = cuda_sample.runtime_class(policy, version, [project_node(node)["runtime"] for node in gpu_nodes])
    return class_name, policy["spec"].get("validator", {}).get("imagePullSecrets") or []


def amount(offered: dict[str, int]) -> str:
    return str(offered[GPU]) if offered.keys() == {GPU} else readiness.in_words(offered)


def verify(module: ClusterModule) -> dict[str, Any]:
    api, options = module.connect(), module.params
    namespace, timeout = options["namespace"], options["timeout"]
    if options["nodes_only"]:
        # In a node's turn, a restart of the API server must not pass for a bad driver.
        api = PatientApi(options, timeout, lambda _line: None)
    allocatable, about_images = wait_as_planned(api, options)
    if module.check_mode:
        samples = dict.fromkeys(allocatable, "not run in check mode")
    else:
        class_name, pull_secrets = what_pods_need(api, options)
        pods = {
            node: cuda_sample.pod_for(
                node, options["image"], class_name, pull_secrets, cuda_sample.resource_for(offered)
            )
            for node, offered in allocatable.items()
        }
        samples = cuda_sample.run(api, namespace, pods, allocatable, timeout)
    lines = [
        f"{node}: {amount(offered)} allocatable; CUDA sample {samples[node]}" for node, offered in allocatable.items()
    ]
    return {"lines": lines + about_images}


def main() -> None:
    kinds = {"name": "str", "namespace": "str", "nodes": "dict", "image": "str", "timeout": "int"}
    required = {name: {"type": kind, "required": True} for name, kind in kinds.items()}
    flags = {
        name: {"type": "bool", "default": False}
        for name in ("after_change", "at_least", "nodes_only", "standalone", "strict_images")
    }
    module = ClusterModule({**required, **flags, "planned_images": {"type": "dict"}})
    module.finish(lambda: verify(module))


if __name__ == "__main__":
    main()
