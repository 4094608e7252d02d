"""Compare the images that the release and the operator run with those that were planned."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field

from ..api.client import Api, Object
from ..api.errors import ClusterError
from ..helm import drift
from ..nodes.drain_rules import UNFINISHED_PODS
from ..nodes.operands import OPERATOR_KINDS

# Each reference, and the nodes that may run it; None for any.
Planned = dict[str, "list[str] | None"]


@dataclass
class Comparison:
    pods: int = 0
    mismatches: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)

    def lines(self) -> list[str]:
        return self.mismatches + self.notes or [f"Images are as planned. Pods compared: {self.pods}"]

    def failure(self) -> ClusterError:
        fix = (
            "Run site.yml if settings have changed since the last run. Otherwise find what else writes to these "
            "workloads, or set gpu_image_check to warn."
        )
        lines = ["The live images differ from the plan:", *(f"- {text}" for text in self.mismatches), fix]
        return ClusterError("not_ready", "\n".join(lines))


def read(api: Api, namespace: str) -> tuple[list[Object], list[Object]]:
    """The namespace's workloads and unfinished pods."""
    workloads = [
        # A list's items come without their kind.
        workload | {"kind": kind}
        for kind in ("DaemonSet", "Deployment", "ReplicaSet")
        for workload in api.items(f"/apis/apps/v1/namespaces/{namespace}/{kind.lower()}s")
    ]
    return workloads, api.items(f"/api/v1/namespaces/{namespace}/pods", fieldSelector=UNFINISHED_PODS)


def compare(workloads: list[Object], pods: list[Object], release: str, planned: Planned) -> Comparison:
    owned: dict[str, list[Object]] = defaultdict(list)
    for found in workloads + pods:
        if not found["metadata"].get("deletionTimestamp"):
            for owner in found["metadata"].get("ownerReferences", []):
                owned[owner["uid"]].append(found)
    allowed = {ref: set(nodes) for ref, nodes in planned.items() if nodes is not None}
    result = Comparison()
    for workload in workloads:
        if not _is_ours(workload, release):
            continue
        own_pods = owned[workload["metadata"]["uid"]]
        if workload["kind"] == "Deployment":
            own_pods = [pod for replica_set in own_pods for pod in owned[replica_set["metadata"]["uid"]]]
        result.pods += len(own_pods)
        running: dict[str, list[Object]] = defaultdict(list)
        for pod in own_pods:
            for image in _images(pod["spec"]):
                running[image].append(pod)
        template, name = _images(workload["spec"]["template"]["spec"]), drift.name_of(workload)
        result.mismatches += _mismatches(name, template, running, planned, allowed)
        result.notes += [
            f"{_some(found)} runs {image}, which is not in the template of {name}: "
            "a roll-out is under way, or an admission webhook changed the pod"
            for image, found in sorted(running.items())
            if image not in template
        ]
    return result


def _mismatches(
    name: str, template: list[str], running: dict[str, list[Object]], planned: Planned, allowed: dict[str, set[str]]
) -> Iterator[str]:
    for image in template:
        pods = running.get(image, [])
        if image not in planned:
            where = f", in {_some(pods)}" if pods else ""
            yield f"{name} has {image}{where}; planned: {_alternatives(image, list(planned))}"
        elif image in allowed and (strays := [pod for pod in pods if _node(pod) and _node(pod) not in allowed[image]]):
            there = [ref for ref in planned if ref not in allowed or _node(strays[0]) in allowed[ref]]
            yield f"{_some(strays)} runs {image}; planned for {_node(strays[0])}: {_alternatives(image, there)}"


def _is_ours(workload: Object, release: str) -> bool:
    metadata = workload["metadata"]
    # A ReplicaSet inherits its Deployment's annotations.
    return workload["kind"] != "ReplicaSet" and (
        metadata.get("annotations", {}).get("meta.helm.sh/release-name") == release
        or metadata.get("labels", {}).get("olm.owner", "").startswith("gpu-operator-certified.")
        or any(
            owner["kind"] in OPERATOR_KINDS and owner["apiVersion"].startswith("nvidia.com/")
            for owner in metadata.get("ownerReferences", [])
        )
    )


def _images(pod_spec: Object) -> list[str]:
    return sorted({container["image"] for container in pod_spec.get("initContainers", []) + pod_spec["containers"]})


def _node(pod: Object) -> str:
    return str(pod["spec"].get("nodeName", ""))


def _some(pods: list[Object]) -> str:
    """One line stands for a whole DaemonSet, however many nodes it has."""
    more = f" (and {len(pods) - 1} more)" if len(pods) > 1 else ""
    return f"pod {pods[0]['metadata']['name']} on {_node(pods[0]) or 'no node yet'}{more}"


def _repository(ref: str) -> str:
    return re.sub(r"[:@][^/]*$", "", ref)


def _alternatives(image: str, refs: list[str]) -> str:
    """Those of the same repository or, when a mirror was missed, those of the same name elsewhere."""
    repository = _repository(image)
    same = [ref for ref in refs if _repository(ref) == repository]
    moved = [ref for ref in refs if _repository(ref).rpartition("/")[2] == repository.rpartition("/")[2]]
    return ", ".join(sorted(same or moved)) or "no image of that name"
