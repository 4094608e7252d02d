"""What is wrong with the release's own pods, in the whole cluster or on a node that is in maintenance."""

from __future__ import annotations

from dataclasses import dataclass

from ..api.client import Api, Object, Selection, node_named
from ..api.libraries import jmespath
from ..nodes import operands, pod_trouble
from ..nodes.drain_rules import UNFINISHED_PODS
from ..nodes.pod_trouble import Trouble
from ..nodes.projection import project_node

MOST_EXPLAINED = 8


@dataclass(frozen=True)
class Workloads:
    api: Api
    namespace: str
    # The standalone device plugin's release. It may share its namespace, such as kube-system.
    plugin: str | None

    def _of_kind(self, root: str, kind: str, fields: str = "") -> Selection:
        labels = f"app.kubernetes.io/instance={self.plugin}" if self.plugin else ""
        return Selection(f"{root}/namespaces/{self.namespace}/{kind}", fields, labels)

    def pods(self, node: str | None = None) -> Selection:
        """The empty name selects those that are not scheduled."""
        return self._of_kind("/api/v1", "pods", UNFINISHED_PODS + ("" if node is None else f",spec.nodeName={node}"))

    def on_node(self, name: str) -> list[Object]:
        """Those of DaemonSets."""
        pods = [*self.pods(name).read(self.api), *self.pods("").read(self.api)]
        return [pod for pod in pods if _owner_kind(pod) == "DaemonSet" and _node_of(pod) == name]

    def yet_to_come(self, node: Object, pods: list[Object]) -> list[Object]:
        """The DaemonSets that a GPU pod needs, that select the node, and that have none of `pods`."""
        owners = {owner["name"] for pod in pods for owner in pod["metadata"]["ownerReferences"]}
        return [
            found
            for found in self._of_kind("/apis/apps/v1", "daemonsets").read(self.api)
            if found["metadata"]["name"] not in owners
            and is_needed(template := found["spec"]["template"])
            and template["spec"].get("nodeSelector", {}).items() <= node["labels"].items()
        ]

    def explain(self, unready: list[Object], in_full: bool) -> list[Trouble]:
        """Events and logs cost requests, and only those of a failed pull can end a wait."""
        # Pull failures first: they are causes, where a pod that waits in Init is an effect.
        return [
            pod_trouble.explain(self.api, pod)
            if in_full or pod_trouble.cannot_pull(pod)
            else Trouble(f"pod {pod['metadata']['name']} is not ready")
            for pod in sorted(unready, key=lambda pod: not pod_trouble.cannot_pull(pod))[:MOST_EXPLAINED]
        ]

    def troubles(self, policy: Object | None, nodes: set[str], in_full: bool) -> list[Trouble]:
        """Of the release as a whole, and of its pods on these nodes."""
        unready = [
            pod
            for pod in self.pods().read(self.api)
            if _owner_kind(pod) in ("DaemonSet", "ReplicaSet") and not pod_trouble.is_ready(pod)
        ]
        ours = [
            pod for pod in unready if _node_of(pod) in nodes or (_owner_kind(pod) == "ReplicaSet" and self._stays(pod))
        ]
        troubles = self.explain(ours, in_full) + self._uncreated_pods()
        status = policy.get("status", {}) if policy else {}
        # Trouble on nodes outside this run also makes the policy notReady, and is not this run's to wait for.
        if policy and status.get("state") != "ready" and not unready:
            said = "; ".join(found["message"] for found in status.get("conditions", []) if found.get("message"))
            troubles.append(Trouble(f"the {policy['kind']} is {status.get('state', 'not reconciled')} {said}".strip()))
        return troubles

    def _stays(self, pod: Object) -> bool:
        """Kubernetes moves one off a node that is down by itself, after five minutes."""
        name = pod["spec"].get("nodeName")
        return not name or all(project_node(node)["ready"] for node in node_named(name).read(self.api))

    def _uncreated_pods(self) -> list[Trouble]:
        troubles = []
        for kind, wanted, created in (
            ("daemonsets", ("status", "desiredNumberScheduled"), "currentNumberScheduled"),
            ("replicasets", ("spec", "replicas"), "replicas"),
        ):
            for workload in self._of_kind("/apis/apps/v1", kind).read(self.api):
                unseen = workload["status"].get("observedGeneration") != workload["metadata"]["generation"]
                if unseen or workload["status"].get(created, 0) < workload[wanted[0]].get(wanted[1], 0):
                    said = pod_trouble.warnings(self.api, workload)[-1:]
                    troubles.append(Trouble(": ".join([f"{workload['metadata']['name']} lacks pods", *said])))
        return troubles


def is_needed(pod: Object) -> bool:
    """By a GPU pod on its node. It may be a pod's template."""
    return bool(operands.selected_labels(pod) - operands.ONLOOKERS)


def _owner_kind(pod: Object) -> str | None:
    return next((owner["kind"] for owner in pod["metadata"].get("ownerReferences", [])), None)


def _node_of(pod: Object) -> str | None:
    """A DaemonSet's pod that waits for a claim is not scheduled, and names its node only in its affinity."""
    terms = "affinity.nodeAffinity.requiredDuringSchedulingIgnoredDuringExecution.nodeSelectorTerms"
    meant = pod["spec"].get("resourceClaims") and jmespath.search(f"{terms}[0].matchFields[0].values[0]", pod["spec"])
    name: str | None = pod["spec"].get("nodeName") or meant
    return name
