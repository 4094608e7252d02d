"""Put the nodes' and the cluster's plans together, as plan.json."""

from __future__ import annotations

from typing import Any

from ...module_utils import _secrets
from . import chart_values, findings
from .facts import Cluster
from .findings import Finding
from .node import NodePlan
from .operator import OperatorPlan
from .outcome import Outcome
from .settings import Settings

FORMAT = 1
# Settings that the run takes from its first host.
FLEET_WIDE = (
    *("helm_binary", "kube_context", "kubeconfig", "max_unavailable", "registries", "verify_image", "verify_timeout"),
    *("operator_chart", "operator_namespace", "operator_release", "operator_values", "operator_version"),
    *("image_check", "plan_nodes_file", "registry_mirrors"),
)


def disagreements(settings_by_host: dict[str, dict[str, Any]]) -> list[Finding]:
    found = []
    first, *_others = settings_by_host or [""]
    for name in FLEET_WIDE:
        if odd := [host for host, values in settings_by_host.items() if values[name] != settings_by_host[first][name]]:
            message = f"gpu_{name} is for the whole fleet, but differs from its value for {first}."
            found.append(Finding("bad_setting", message, "Set it once, for the group gpu_nodes.", odd))
    return found


def assemble(
    nodes: list[NodePlan],
    blockers: list[Finding],
    warnings: list[Finding],
    settings: Settings | None = None,
    cluster: Cluster | None = None,
    intent: OperatorPlan | None = None,
    outcome: Outcome | None = None,
) -> dict[str, Any]:
    blockers = blockers + [finding.on(node.name) for node in nodes for finding in node.blockers]
    warnings = warnings + [finding.on(node.name) for node in nodes for finding in node.warnings]
    plan: dict[str, Any] = {"format": FORMAT, "component": "gpu-operator", "values": {}, "cluster": None, "images": []}
    if settings and cluster and intent:
        outcome = outcome or Outcome()
        preview = outcome.preview
        blockers += intent.blockers + outcome.blockers
        warnings += intent.warnings + outcome.warnings
        nodes = [outcome.with_restart(node) for node in nodes + intent.bystanders]
        plan["images"] = [image.entry() for image in outcome.pulls]
        values = preview["values"] if preview else chart_values.merge(intent.computed_values, settings.operator_values)
        plan["values"] = _secrets.hide(values)
        plan["cluster"] = {
            "server": None if cluster["is_saved"] else cluster["server"],
            "nodes_file": settings.plan_nodes_file,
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
