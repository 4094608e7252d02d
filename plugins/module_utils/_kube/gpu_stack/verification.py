"""Prove that nodes offer their GPUs and can run CUDA. It deletes the pods that it creates."""

from __future__ import annotations

import time
from dataclasses import dataclass

from ..._shared.steps import some
from ..api.client import NODES, Api, node_named
from ..helm import history
from ..nodes.projection import GPU, project_node
from . import cuda_sample, device_plugin, early_plugins, installation, live_images, offers, readiness

STABLE_SECONDS = 8
REACT_SECONDS = 20
# More nodes with the same result share a line.
MOST_LISTED = 6


@dataclass
class Verification:
    release: str
    watched: readiness.Watched
    nodes: dict[str, readiness.Expected]
    sample_image: str
    # For the operator to get ready, and again for the sample.
    timeout: int
    # The operator may not yet have reacted to a change.
    after_change: bool = False
    # For each planned image, the Nodes that may run it; None for any. Without them, images are not compared.
    planned_images: dict[str, list[str] | None] | None = None
    # An image that was not planned is a failure, and not only a line.
    strict_images: bool = False

    def run(self, api: Api, is_check: bool) -> list[str]:
        """Returns lines for people."""
        if not is_check:
            early_plugins.restart(api, self.watched.namespace, self.nodes)
        allocatable, about_images = self.wait(api)
        without = [f"{node}: offers no GPU, as planned" for node in allocatable if not allocatable[node]]
        allocatable = {node: has for node, has in allocatable.items() if has}
        samples = dict.fromkeys(allocatable, "not run in check mode") if is_check else self._sample(api, allocatable)
        alike: dict[str, list[str]] = {}
        for node, has in allocatable.items():
            alike.setdefault(f"{_amount(has)} allocatable; CUDA sample {samples[node]}", []).append(node)
        named = (([some(nodes, 3)] if len(nodes) > MOST_LISTED else nodes, text) for text, nodes in alike.items())
        return [*(f"{name}: {text}" for names, text in named for name in names), *without, *about_images]

    def _sample(self, api: Api, allocatable: dict[str, dict[str, int]]) -> dict[str, str]:
        needs = self.what_pods_need(api)
        return cuda_sample.run(api, self.watched.namespace, self.sample_image, needs, allocatable, self.timeout)

    def wait(self, api: Api) -> tuple[dict[str, dict[str, int]], list[str]]:
        """Each node's allocatable GPUs, and what there is to say about the live images."""
        deadline, stable, patience = time.monotonic() + self.timeout, STABLE_SECONDS * self.after_change, None
        while True:
            allocatable = readiness.wait(api, self.watched, self.nodes, deadline, stable)
            if self.planned_images is None:
                return allocatable, []
            found = live_images.compare(
                *live_images.read(api, self.watched.namespace), self.release, self.planned_images
            )
            if not (found.mismatches and self.strict_images):
                return allocatable, found.lines()
            # The operator may not yet have seen the new values. Once it has, its new pods must get ready too.
            patience = patience or min(deadline, time.monotonic() + REACT_SECONDS)
            if time.monotonic() > patience:
                raise found.failure()
            stable = 0
            time.sleep(readiness.POLL_SECONDS)

    def what_pods_need(self, api: Api) -> cuda_sample.Needs:
        if self.watched.plugin:
            installed = history.latest(api, self.release, self.watched.namespace)
            secrets = (installed.values.get("imagePullSecrets") if installed else None) or []
            return device_plugin.HANDLER, [secret["name"] for secret in secrets]
        if not (policy := next(iter(installation.policies(api)), None)):
            return None, []
        if offers.is_dra(policy):
            return None, policy["spec"].get("draDriver", {}).get("imagePullSecrets") or []
        operator = installation.deployment(api, policy, self.watched.namespace)
        if not (version := installation.version(operator)):
            installed = history.latest(api, self.release, self.watched.namespace)
            version = installed.chart_version if installed else ""
        class_name = cuda_sample.runtime_class(policy, version, self._runtimes(api))
        return class_name, policy["spec"].get("validator", {}).get("imagePullSecrets") or []

    def _runtimes(self, api: Api) -> list[str]:
        """Of the GPU nodes. One with containerd settles the matter, and spares listing the rest."""
        first = [project_node(node)["runtime"] for name in list(self.nodes)[:1] for node in node_named(name).read(api)]
        if any(runtime.startswith(cuda_sample.CONTAINERD) for runtime in first):
            return first
        return [project_node(node)["runtime"] for node in api.items(NODES, labelSelector="nvidia.com/gpu.present=true")]


def _amount(allocatable: dict[str, int]) -> str:
    return str(allocatable[GPU]) if allocatable.keys() == {GPU} else readiness.in_words(allocatable)
