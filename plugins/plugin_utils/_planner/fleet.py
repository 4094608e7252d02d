"""Put the nodes' and the cluster's plans together, as plan.json."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

from ...module_utils import _secrets
from . import chart_values, findings, hardware
from .facts import Cluster, Preview
from .findings import Finding
from .node import NodePlan
from .operator import OperatorPlan
from .settings import Settings
from .work import DISRUPTIONS

FORMAT = 1
# Settings that the run takes from its first host.
FLEET_WIDE = (
    *("helm_binary", "kube_context", "kubeconfig", "max_unavailable", "registries", "verify_image", "verify_timeout"),
    *("operator_chart", "operator_namespace", "operator_release", "operator_values", "operator_version"),
)


def disagreements(settings_by_host: dict[str, dict[str, Any]]) -> list[Finding]:
    found = []
    first, *_others = settings_by_host or [""]
    for name in FLEET_WIDE:
        if odd := [host for host, values in settings_by_host.items() if values[name] != settings_by_host[first][name]]:
            message = f"gpu_{name} is for the whole fleet, but differs from its value for {first}."
            found.append(Finding("bad_setting", message, "Set it once, for the group gpu_nodes.", odd))
    return found


def judge_preview(preview: Preview, nodes: list[NodePlan]) -> tuple[list[Finding], list[Finding]]:
    """Blockers and warnings that only the rendered chart shows."""
    blockers = []
    if not preview["has_policy"]:
        fix = "Check gpu_operator_chart, and leave clusterPolicy.deployCR on."
        blockers.append(Finding("values_conflict", "The chart renders no ClusterPolicy.", fix))
    if preview["lost_values"]:
        lost = findings.some(preview["lost_values"], 12)
        message = f"The release was installed by hand, and would lose its values {lost}."
        fix = "Copy them from `helm get values` into gpu_operator_values, or drop them with helm first."
        blockers.append(Finding("values_lost", message, fix))
    branch = str(preview["driver_version"]).split(".")[0]
    for node in nodes:
        if node.driver["source"] == "operator" and node.driver["branch"] not in (None, branch):
            message = (
                f"gpu_driver_branch is {node.driver['branch']}, but the operator's is {preview['driver_version']}."
            )
            blockers.append(Finding("driver_unsuitable", message, "Set gpu_driver_version.", [node.name]))
        elif node.driver["source"] == "operator" and node.gpus and branch.isdigit():
            try:
                hardware.choose(node.gpus, branch, node.driver["kernel_module"] or "auto")
            except hardware.NoDriver as error:
                message = f"The operator's driver {preview['driver_version']} does not fit: {error}."
                blockers.append(Finding("driver_unsuitable", message, "Set gpu_driver_version.", [node.name]))
    warnings = [
        Finding("field_dropped", f"{field}, so the cluster will drop it.", "Check gpu_operator_values.")
        for field in preview["dropped_fields"]
    ]
    return blockers, warnings


def assemble(
    nodes: list[NodePlan],
    blockers: list[Finding],
    warnings: list[Finding],
    settings: Settings | None = None,
    cluster: Cluster | None = None,
    intent: OperatorPlan | None = None,
    preview: Preview | None = None,
) -> dict[str, Any]:
    blockers = blockers + [finding.on(node.name) for node in nodes for finding in node.blockers]
    warnings = warnings + [finding.on(node.name) for node in nodes for finding in node.warnings]
    plan: dict[str, Any] = {"format": FORMAT, "component": "gpu-operator", "values": {}, "cluster": None, "images": []}
    if settings and cluster and intent:
        more_blockers, more_warnings = judge_preview(preview, nodes) if preview else ([], [])
        blockers += intent.blockers + more_blockers
        warnings += intent.warnings + more_warnings
        nodes = [_with_operators_upgrade(node, cluster, preview) for node in nodes + intent.bystanders]
        images = {*(preview["images"] if preview else ()), settings.verify_image}
        plan["images"] = [{"ref": image, "status": "unchecked", "digest": None} for image in sorted(images)]
        plan["values"] = _secrets.hide(chart_values.merge(intent.computed_values, settings.operator_values))
        plan["cluster"] = {
            "server": cluster["server"],
            "version": cluster["version"],
            "chart_version": preview["version"] if preview else intent.chart_version,
            "steps": intent.steps + (preview["steps"] if preview else []),
            "runtime_class": preview["runtime_class"] if preview else None,
        }
    return plan | {
        "nodes": [_entry(node) for node in nodes],
        "blockers": findings.as_data(findings.merged(blockers)),
        "warnings": findings.as_data(findings.merged(warnings)),
    }


def _with_operators_upgrade(node: NodePlan, cluster: Cluster, preview: Preview | None) -> NodePlan:
    """The operator rolls a new driver out by itself, to nodes outside --limit too."""
    policy = cluster["policy"]
    if node.driver["source"] != "operator" or not preview or not policy or not policy["driver"]:
        return node
    old, new = policy["driver_version"], preview["driver_version"]
    if old == new:
        return node
    step = f"the operator evicts GPU pods and moves its driver from {old} to {new}"
    return replace(node, steps=[*node.steps, step], disruption=max(node.disruption, "drain", key=DISRUPTIONS.index))


def _entry(node: NodePlan) -> dict[str, Any]:
    public = ("name", "host", "system", "gpus", "driver", "toolkit", "reason", "steps", "disruption")
    return {key: getattr(node, key) for key in public}


def schedule(nodes: list[NodePlan]) -> dict[str, list[str]]:
    """Hosts that stay in service change all at once, and the others in batches."""
    busy = [node for node in nodes if node.steps]
    return {
        "at_once": [node.host for node in busy if node.disruption == "none"],
        "in_batches": [node.host for node in busy if node.disruption != "none"],
    }
