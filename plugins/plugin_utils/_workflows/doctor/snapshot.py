"""Nodes, pods, events, logs and the operator's resources, joined."""

from __future__ import annotations

import re
from collections import defaultdict
from dataclasses import dataclass, field
from functools import cached_property

from ....module_utils._kube.api.client import Object
from ....module_utils._kube.nodes import stack_pods
from ....module_utils._shared import secrets
from ..._images import releases
from ..._images.cluster import grouped
from ..._model.facts import ClusterNode
from ..._platforms import features, immutable
from ..._saved import cluster as saved


@dataclass(frozen=True)
class Event:
    reason: str
    message: str
    time: str
    subject: dict[str, str]

    @classmethod
    def of(cls, found: Object) -> Event:
        times = [found["series"].get("lastObservedTime")]
        times += map(found.get, ("lastTimestamp", "deprecatedLastTimestamp", "eventTime"))
        subject = {"namespace": found["metadata"].get("namespace", "")} | found["involvedObject"] | found["regarding"]
        message = found.get("message") or found.get("note") or ""
        return cls(found.get("reason", ""), message, next(filter(None, times), ""), subject)


@dataclass
class Pod:
    data: Object
    # A key of stack_pods.NAMES, or None for a workload that asks for GPUs.
    component: str | None
    # Its own warnings, oldest first.
    events: list[Event] = field(default_factory=list)

    @property
    def name(self) -> str:
        return f"{self.data['metadata'].get('namespace', 'default')}/{self.data['metadata']['name']}"

    @property
    def labels(self) -> dict[str, str]:
        return dict(self.data["metadata"]["labels"])

    @property
    def owner(self) -> str:
        return next((str(owner.get("name", "")) for owner in self.data["metadata"]["ownerReferences"]), "")

    @cached_property
    def node(self) -> str:
        required = self.data["spec"]["affinity"]["nodeAffinity"]["requiredDuringSchedulingIgnoredDuringExecution"]
        fields = (found for term in required["nodeSelectorTerms"] for found in term["matchFields"])
        return str(self.data["spec"].get("nodeName") or next((name for one in fields for name in one["values"]), ""))

    @property
    def nodes(self) -> list[str]:
        return [self.node] if self.node else []

    @cached_property
    def is_well(self) -> bool:
        return stack_pods.is_well(self.data)

    @cached_property
    def images(self) -> dict[str, str]:
        containers = [*self.data["spec"]["containers"], *self.data["spec"]["initContainers"]]
        return {container["name"]: container.get("image", "") for container in containers}

    def is_init(self, container: str) -> bool:
        return any(found["name"] == container for found in self.data["spec"]["initContainers"])

    def about(self, container: str) -> str:
        return f"{self}: {'init container' if self.is_init(container) else 'container'} {container}"

    def __str__(self) -> str:
        return f"pod {self.name}{f' on {self.node}' if self.node else ''}"


class Snapshot:
    """`objects` have the shapes of form.FORM. The rest is what only a live cluster gives."""

    def __init__(self, objects: list[Object], live: Object | None = None) -> None:
        self.by_kind: dict[str, list[Object]] = defaultdict(list)
        for found in objects:
            self.by_kind[found["kind"]].append(found)
        self.is_live = live is not None
        live = live or {}
        self.logs: dict[str, str] = live.get("logs", {})
        self.crds: list[Object] = live.get("crds", [])
        self.gaps: dict[str, str] = live.get("gaps", {})
        self.denied: list[str] = live.get("denied", [])
        self.node_objects = {found["metadata"]["name"]: found for found in self.by_kind["Node"]}
        for found in self.node_objects.values():
            found["spec"]["unschedulable"] = found["spec"].get("unschedulable") in ("true", True)
        self.cluster = saved.cluster_of(self.by_kind["Node"], "")
        self.nodes = self.cluster["nodes"]
        warnings = (Event.of(found) for found in self.by_kind["Event"] if found.get("type", "Warning") == "Warning")
        self.events = sorted(warnings, key=lambda event: event.time)
        self.pods = self._pods()
        self._on_node = grouped(self.pods, lambda pod: pod.node)
        self._of_component = grouped(self.pods, lambda pod: pod.component)
        self.policies = [found for found in self.by_kind["ClusterPolicy"] if found["status"].get("state") != "ignored"]
        self.namespaces = {found["metadata"].get("namespace", "default") for found in self.by_kind["Pod"]}
        # Only then does the lack of a pod mean anything. A file that was saved without -A has one namespace.
        has_the_stack = bool(self.of("operator", "driver", "toolkit", "validator", "device-plugin"))
        self.sees_pods = "pods" not in self.gaps if self.is_live else len(self.namespaces) > 1 or has_the_stack
        self.sees_stack = self.sees_pods or bool(self.of("operator", "device-plugin", "validator"))

    def _pods(self) -> list[Pod]:
        about: dict[str, list[Event]] = defaultdict(list)
        for event in self.events:
            if event.subject.get("kind", "Pod") == "Pod":
                about[f"{event.subject['namespace'] or 'default'}/{event.subject.get('name')}"].append(event)
        pods = []
        for found in self.by_kind["Pod"]:
            pod, uid = Pod(found, stack_pods.component(found)), found["metadata"].get("uid")
            # An evicted pod stays listed beside its replacement.
            has_ended = found["status"].get("phase") == "Failed" and pod.component != "sample"
            if (pod.component or stack_pods.gpu_resources(found)) and not has_ended:
                pod.events = [event for event in about[pod.name] if not uid or event.subject.get("uid", uid) == uid]
                pods += [] if found["metadata"].get("deletionTimestamp") else [pod]
        return pods

    def on(self, node: str, *components: str) -> list[Pod]:
        return [pod for pod in self._on_node.get(node, []) if pod.component in components]

    def of(self, *components: str | None) -> list[Pod]:
        return [pod for component in components for pod in self._of_component.get(component, [])]

    def log(self, pod: Pod, container: str) -> str:
        return self.logs.get(f"{pod.name}/{container}", "")

    @cached_property
    def pull_errors(self) -> dict[str, str]:
        """By image, the last words of its registry to any pod that is not well."""
        messages = (event.message for pod in self.pods if not pod.is_well for event in pod.events)
        return {found[1]: text for text in messages if (found := re.match(r'Failed to pull image "([^"]+)"', text))}

    @cached_property
    def secrets(self) -> set[str]:
        return set(secrets.find([pod.data["spec"] for pod in self.pods]))

    @cached_property
    def gpu_nodes(self) -> dict[str, ClusterNode]:
        return {
            name: node
            for name, node in self.nodes.items()
            if features.shows_gpu(node)
            or saved.hints_at_gpu(node)
            or any(re.match(r".*/pci-.*10de.*\.present$", label) for label in node["labels"])
            or self.node_objects[name]["status"]["capacity"].get("nvidia.com/gpu", "0") != "0"
            or self.on(name, "driver", "toolkit")
        }

    @cached_property
    def systems(self) -> list[str]:
        """One GPU node of each operating system."""
        by_system = {
            (node["labels"].get(features.ID), node["labels"].get(features.VERSION_ID)): name
            for name, node in self.gpu_nodes.items()
        }
        return list(by_system.values())

    @cached_property
    def allocatable_resources(self) -> set[str]:
        return {resource for node in self.nodes.values() for resource in node["resources"]}

    def system(self, name: str) -> features.Labels:
        """The node's OS labels, with what its status shows where NFD has not labelled it."""
        return features.expect(self.cluster, self.nodes[name], {})[0] if name in self.nodes else {}

    def platform(self, name: str) -> str | None:
        return immutable.platform(self.nodes[name], self.system(name)) if name in self.nodes else None

    @cached_property
    def has_operator(self) -> bool:
        return bool(self.policies or self.of("operator", "validator"))

    @cached_property
    def operator_version(self) -> str | None:
        said = []
        for pod in sorted(self.of("operator"), key=lambda pod: not pod.is_well):
            tag = re.search(r":([^:/@]+)(@|$)", next(iter(pod.images.values()), "").partition("@")[0])
            said += [tag[1] if tag else "", pod.labels.get("app.kubernetes.io/version", "")]
        for deployment in self.by_kind["Deployment"]:
            if deployment["metadata"]["name"] == "gpu-operator":
                said.append(deployment["metadata"]["labels"].get("olm.owner", "").partition(".")[2])
        return next(filter(None, said), None)

    @property
    def release(self) -> releases.Release | None:
        return releases.parse(self.operator_version or "")

    def policy_says(self, section: str, key: str) -> str | None:
        return next((policy["spec"][section].get(key) for policy in self.policies), None)
