"""A list of Kubernetes objects, sorted into what the operator looks at."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any, TypeVar

from . import labels
from .releases import Release
from .uses import Problem

Section = Mapping[str, Any]
Item = TypeVar("Item")
Key = TypeVar("Key")


def section(value: Any, *path: str) -> Section:
    """The mapping at that path. Helm leaves sections out, or renders them as null."""
    for key in path:
        value = value.get(key) if isinstance(value, Mapping) else None
    return value if isinstance(value, Mapping) else {}


def entries(value: Any) -> list[Section]:
    return [item for item in value if isinstance(item, Mapping)] if isinstance(value, list) else []


def text(value: Any) -> str:
    """Undoes what YAML does to an unquoted 580 or true."""
    if isinstance(value, bool):
        return str(value).lower()
    return "" if value is None else str(value)


def strings(mapping: Section) -> dict[str, str]:
    return {key: value if isinstance(value, str) else text(value) for key, value in mapping.items()}


def is_on(values: Section, key: str = "enabled", default: bool = False) -> bool:
    return default if values.get(key) is None else text(values[key]) == "true"


def name_of(item: Section) -> str:
    return text(section(item, "metadata").get("name"))


@dataclass(frozen=True)
class Node:
    name: str
    labels: Mapping[str, str]
    runtime: str = ""

    def matches(self, selector: Mapping[str, str]) -> bool:
        return selector.items() <= self.labels.items()


def names(nodes: Iterable[Node]) -> tuple[str, ...]:
    return tuple(node.name for node in nodes)


def grouped(items: Iterable[Item], key: Callable[[Item], Key]) -> dict[Key, list[Item]]:
    groups: dict[Key, list[Item]] = {}
    for item in items:
        groups.setdefault(key(item), []).append(item)
    return groups


def by_problem(nodes: Iterable[Node], problem_of: Callable[[Node], Problem | None]) -> list[Problem]:
    """One Problem for all the nodes that share it."""
    return [replace(problem, nodes=names(found)) for problem, found in grouped(nodes, problem_of).items() if problem]


class Cluster:
    def __init__(self, objects: list[Any], release: Release) -> None:
        self.release = release
        self._by_kind = grouped(_unwrapped(objects), lambda item: text(item.get("kind")))
        self.nodes = [_node(item) for item in self.all("Node")]
        self.gpu_nodes = [node for node in self.nodes if node.labels.get(labels.GPU_PRESENT) == "true"]
        self.linux_nodes = [node for node in self.nodes if node.labels[labels.KUBERNETES_OS] == "linux"]
        self.policy = self._nvidia_spec("ClusterPolicy")
        self.gpu_cluster = self._nvidia_spec("GPUCluster")
        self.cluster_version = next((item for item in self.all("ClusterVersion") if name_of(item) == "version"), None)
        self.openshift = self.cluster_version is not None
        runtimes = {node.runtime for node in self.gpu_nodes} & {"containerd", "cri-o", "docker"}
        self.runs_crio = self.openshift or runtimes == {"cri-o"}
        self.operator_env = {
            text(variable.get("name")): text(variable.get("value"))
            for deployment in self.all("Deployment")
            for container in entries(section(deployment, "spec", "template", "spec").get("containers"))
            if container.get("name") == "gpu-operator"
            for variable in entries(container.get("env"))
        }

    def all(self, kind: str) -> list[Section]:
        return self._by_kind.get(kind, [])

    def _nvidia_spec(self, kind: str) -> Section | None:
        # Kyverno has a ClusterPolicy too.
        for item in self.all(kind):
            if text(item.get("apiVersion") or "nvidia.com").startswith("nvidia.com"):
                return section(item, "spec")
        return None


def _unwrapped(objects: Any, kind: str = "") -> Iterator[Section]:
    for item in entries(objects):
        own_kind = text(item.get("kind"))
        if own_kind.endswith("List") and "items" in item:
            # The API server leaves the kind out of a NodeList's items.
            yield from _unwrapped(item["items"], own_kind.removesuffix("List"))
        else:
            yield item if own_kind else {**item, "kind": kind}


def _node(item: Section) -> Node:
    found = strings(section(item, "metadata", "labels"))
    info = section(item, "status", "nodeInfo")
    found.setdefault(labels.KUBERNETES_OS, text(info.get("operatingSystem")) or "linux")
    # The operator derives this label from NFD's, and overrules one that was set by hand.
    if any(found.get(key) == "true" for key in labels.GPU_FOUND):
        found[labels.GPU_PRESENT] = "true"
    elif found.get(labels.GPU_PRESENT) == "true":
        found[labels.GPU_PRESENT] = "false"
    return Node(name_of(item), found, text(info.get("containerRuntimeVersion")).partition(":")[0])
