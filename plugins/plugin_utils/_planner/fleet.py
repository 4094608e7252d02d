"""Put the nodes' and the cluster's plans together, as plan.json."""

from __future__ import annotations

from typing import Any

from ...module_utils._shared import secrets
from .._components.intent import OPERATOR, OperatorPlan
from .._components.outcome import Outcome
from .._host import gpu_count, kernel_change
from .._model import findings
from .._model.facts import Cluster
from .._model.findings import Finding
from .._model.node_plan import NodePlan
from .._model.work import PlatformWork
from .._settings.settings import Settings
from . import access, network_notes, sample_driver
from .rollout import Rollout

FORMAT = 1
PUBLIC = (
    *("name", "host", "system", "gpus", "driver", "found_driver", "toolkit"),
    *("reason", "steps", "disruption", "talos"),
)
# Settings that the run takes from its first host.
FLEET_WIDE = (
    *("helm_binary", "kube_context", "kubeconfig", "max_unavailable", "registries", "verify_image", "verify_timeout"),
    *("operator_chart", "operator_namespace", "operator_release", "operator_values", "operator_version"),
    *("image_check", "plan_approved", "plan_nodes_file", "plan_require_approval", "registry_mirrors"),
    *(f"device_plugin_{name}" for name in ("chart", "namespace", "release", "values", "version")),
)


def _fleet_wide(values: dict[str, Any]) -> dict[str, Any]:
    grouped = {f"{group}_{name}": value for group in ("network", "okd", "olm") for name, value in values[group].items()}
    grouped |= {f"mirror_{name}": values["mirror"][name] for name in ("lock_file", "registry")}
    return {name: values[name] for name in FLEET_WIDE} | grouped


def disagreements(settings_by_host: dict[str, dict[str, Any]]) -> list[Finding]:
    found = []
    by_host = {host: _fleet_wide(values) for host, values in settings_by_host.items()}
    first, *_others = by_host or [""]
    for name, value in by_host.get(first, {}).items():
        if odd := [host for host, values in by_host.items() if values[name] != value]:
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
    okd: PlatformWork | None = None,
    rollout: Rollout | None = None,
) -> dict[str, Any]:
    okd, rollout = okd or PlatformWork(), rollout or Rollout()
    blockers = (
        blockers
        + okd.blockers
        + rollout.blockers
        + [finding.on(node.name) for node in nodes for finding in node.blockers]
    )
    warnings = (
        warnings
        + okd.warnings
        + rollout.warnings
        + [finding.on(node.name) for node in nodes for finding in node.warnings]
    )
    warnings += network_notes.warnings(settings, cluster, nodes) if settings else []
    checks = gpu_count.judge(nodes)
    if settings:
        checks.add(sample_driver.judge(settings.verify_image, nodes, outcome.preview if outcome else None))
    blockers += checks.blockers
    warnings += checks.warnings + kernel_change.warnings(nodes)
    plan: dict[str, Any] = {"format": FORMAT, "component": OPERATOR, "values": {}, "cluster": None, "images": []}
    if settings and cluster and intent:
        outcome = outcome or Outcome()
        preview = outcome.preview
        blockers += intent.blockers + outcome.blockers
        warnings += intent.warnings + outcome.warnings
        nodes = [outcome.with_restart(node) for node in nodes + intent.bystanders]
        plan["component"] = intent.component
        plan["images"] = [image.entry() for image in outcome.pulls]
        values = preview["values"] if preview else intent.values(settings)
        plan["values"] = secrets.hide(values)
        plan["cluster"] = {
            "server": None if cluster["is_saved"] else cluster["server"],
            "nodes_file": settings.plan_nodes_file,
            "version": cluster["version"],
            "chart_version": preview["version"] if preview else intent.chart_version,
            "chart_sha256": preview.get("sha256") if preview else None,
            "steps": intent.steps + (preview["steps"] if preview else []),
            "runtime_class": preview["runtime_class"] if preview else None,
        }
    images = [*plan["images"], *okd.images, *(image for node in nodes for image in node.images)]
    return plan | {
        "images": list({image["ref"]: image for image in images}.values()),
        "okd": {"steps": okd.steps, "files": sorted(okd.files)} if okd.steps or okd.files else None,
        "connection": access.connection(cluster),
        "batches": rollout.early.batches() + rollout.late.batches(),
        "nodes": [_entry(node) for node in nodes],
        "blockers": findings.as_data(findings.merged(blockers)),
        "warnings": findings.as_data(findings.merged(warnings)),
    }


def _entry(node: NodePlan) -> dict[str, Any]:
    return {key: getattr(node, key) for key in PUBLIC}
