"""The cluster's part of the plan: the chart's values, and labels.

It counts every GPU node in the cluster, so that --limit or an unreachable host cannot flip a cluster-wide value.
"""

from __future__ import annotations

from collections import Counter
from dataclasses import dataclass, field, replace
from typing import Any

from . import cdi, chart_values, findings, unread
from .chart_values import lookup
from .facts import Cluster, ClusterNode
from .findings import Finding
from .node import NodePlan
from .settings import Settings
from .unread import DEPLOY_LABELS, Asked

PINNED_VERSION = "v26.7.0"
NFD = "feature.node.kubernetes.io/"
GPU_LABELS = ("nvidia.com/gpu.present", *(f"{NFD}pci-{kind}10de.present" for kind in ("", "0300_", "0302_")))
POD_SECURITY = {"pod-security.kubernetes.io/enforce": "privileged"}


@dataclass
class OperatorPlan:
    chart_version: str | None = None
    # Without the user's values, which can hold secrets.
    computed_values: dict[str, Any] = field(default_factory=dict)
    labels: dict[str, dict[str, str]] = field(default_factory=dict)
    steps: list[str] = field(default_factory=list)
    bystanders: list[NodePlan] = field(default_factory=list)
    blockers: list[Finding] = field(default_factory=list)
    warnings: list[Finding] = field(default_factory=list)

    @classmethod
    def from_data(cls, data: dict[str, Any]) -> OperatorPlan:
        bystanders = [NodePlan.from_data(node) for node in data["bystanders"]]
        return replace(cls(**findings.typed_in(data)), bystanders=bystanders)


def plan(settings: Settings, cluster: Cluster, in_run: list[NodePlan], left_out: dict[str, Asked]) -> OperatorPlan:
    """`left_out` has each Node whose host is in the inventory but not in this run."""
    joined = [node for node in in_run if node.node]
    result = OperatorPlan(_chart_version(settings, cluster))
    result.blockers += _rival_release(settings, cluster) + _shared_nodes(joined)
    # A play on a host that is no Node speaks for all the Nodes.
    for_all = None if joined or settings.driver_source == "auto" else Asked.by(settings)
    planned = {node.node for node in joined}
    for name, found in cluster["nodes"].items():
        if name not in planned and (name in left_out or _has_gpu(found)):
            reason = "not in this run" if name in left_out else "not in gpu_nodes"
            result.bystanders.append(unread.assume(name, found, cluster, left_out.get(name, for_all), reason))
    fleet = joined + result.bystanders
    for node in fleet:
        labels = cluster["nodes"][node.name]["labels"]
        node.os_tag = node.os_tag or "".join(
            labels.get(f"{NFD}system-os_release.{key}", "") for key in ("ID", "VERSION_ID")
        )

    # Before the first install nothing marks a Node as having a GPU, and the play's own word is all there is.
    expected = [NodePlan("", driver=vars(for_all))] if for_all and for_all.source == "operator" else []
    enabled = {
        part: bool(expected) or any(_source(node, part) == "operator" for node in fleet) for part in DEPLOY_LABELS
    }
    result.computed_values = {part: {"enabled": is_on} for part, is_on in enabled.items()}
    # helm_release applies the CRDs itself, and the chart's hook would only add an image pull that can fail.
    result.computed_values["operator"] = {"upgradeCRD": False}
    _plan_operator_driver(result, settings, cluster, fleet + expected)
    must_be_off, blockers = cdi.decide(settings, cluster, fleet)
    result.computed_values |= {"cdi": {"enabled": False}} if must_be_off else {}
    result.blockers += blockers
    _plan_labels(result, settings, cluster, joined, enabled)
    result.blockers += chart_values.conflicts(settings.operator_values, result.computed_values)
    if joined and (strangers := [node.name for node in result.bystanders if node.driver["source"] is None]):
        supply = "get the operator's driver" if enabled["driver"] else "get no driver"
        message = f"These GPU nodes are not in gpu_nodes and offer no GPU. They will {supply}."
        result.warnings.append(Finding("unmanaged_nodes", message, "Add them to gpu_nodes.", strangers))
    return result


def _has_gpu(node: ClusterNode) -> bool:
    return node["allocatable"] > 0 or any(node["labels"].get(label) == "true" for label in GPU_LABELS)


def _source(node: NodePlan, part: str) -> str | None:
    return (node.driver if part == "driver" else node.toolkit)["source"]


def _chart_version(settings: Settings, cluster: Cluster) -> str | None:
    if settings.operator_version or settings.operator_chart.endswith(".tgz"):
        return settings.operator_version
    return cluster["installed_version"] or PINNED_VERSION


def _rival_release(settings: Settings, cluster: Cluster) -> list[Finding]:
    policy = cluster["policy"]
    if not policy or (policy["namespace"], policy["release"]) == (
        settings.operator_namespace,
        settings.operator_release,
    ):
        return []
    namespace, release = policy["namespace"], policy["release"]
    if not release:
        message = f"The ClusterPolicy {policy['name']} was not installed by Helm."
        return [Finding("operator_conflict", message, "Remove that operator, or set gpu_cluster_enabled=false.")]
    message = f"The GPU Operator is already installed as {namespace}/{release}."
    fix = f"To take it over, set gpu_operator_namespace={namespace} and gpu_operator_release={release}."
    return [Finding("operator_conflict", message, fix)]


def _shared_nodes(joined: list[NodePlan]) -> list[Finding]:
    return [
        Finding("node_ambiguous", f"{count} hosts match the Node {name}.", "Set gpu_node_name for each.", [name])
        for name, count in Counter(node.name for node in joined).items()
        if count > 1
    ]


def _plan_operator_driver(result: OperatorPlan, settings: Settings, cluster: Cluster, fleet: list[NodePlan]) -> None:
    served = [node for node in fleet if node.driver["source"] == "operator"]
    if not served:
        return
    names = [node.name for node in served if node.name]
    for key, value_name in {"version": "version", "kernel_module": "kernelModuleType"}.items():
        asked = {node.driver[key] for node in served} - {None, "auto"}
        if len(asked) > 1:
            message = f"The operator runs one driver, but gpu_driver_{key} differs between its nodes."
            result.blockers.append(Finding("mixed_operator_drivers", message, "Give them one value.", names))
        elif asked:
            result.computed_values["driver"][value_name] = asked.pop()
        elif value_name in cluster["installed_driver"] and not lookup(settings.operator_values, f"driver.{value_name}"):
            result.computed_values["driver"][value_name] = cluster["installed_driver"][value_name]
    # The operator takes the image's OS tag from any one GPU node, even one that is opted out of its driver.
    tags = sorted({node.os_tag for node in fleet} - {""})
    if len(tags) > 1 and not lookup(settings.operator_values, "driver.nvidiaDriverCRD.enabled"):
        message = f"The operator's driver image would flip between the cluster's systems: {', '.join(tags)}."
        fix = "Use gpu_driver_source=host, or set driver.nvidiaDriverCRD.enabled in gpu_operator_values."
        result.blockers.append(Finding("mixed_operator_drivers", message, fix, names))
    message = "Whether the operator's driver image exists for these nodes is not checked."
    result.warnings.append(
        Finding("image_unchecked", message, "If it cannot be pulled, use gpu_driver_source=host.", names)
    )


def _plan_labels(
    result: OperatorPlan, settings: Settings, cluster: Cluster, joined: list[NodePlan], enabled: dict[str, bool]
) -> None:
    if not POD_SECURITY.items() <= (cluster["namespace_labels"] or {}).items():
        verb = "create" if cluster["namespace_labels"] is None else "label"
        result.labels[f"namespaces/{settings.operator_namespace}"] = POD_SECURITY
        result.steps.append(f"{verb} the namespace {settings.operator_namespace}, to allow privileged pods")
    for part, label in DEPLOY_LABELS.items():
        changes: dict[str, list[str]] = {}
        # Nodes outside the run are touched only when the operator would otherwise put its pod on them.
        for node in joined + (result.bystanders if enabled[part] else []):
            source, opted_out = _source(node, part), unread.is_opted_out(cluster["nodes"][node.name], part)
            if source and (source == "operator") == opted_out:
                changes.setdefault("true" if opted_out else "false", []).append(node.name)
        for value, names in changes.items():
            result.steps.append(f"set {label}={value} on {findings.some(names)}")
            for name in names:
                result.labels.setdefault(f"nodes/{name}", {})[label] = value
