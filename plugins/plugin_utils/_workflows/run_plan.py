"""What the apply stages need of the fleet's plan."""

from __future__ import annotations

import uuid
from dataclasses import dataclass, field, fields
from statistics import median_low
from typing import Any

from ...module_utils._kube.api.client import Object
from ...module_utils._kube.maintenance.cluster_claim import Claim
from .._components import device_plugin
from .._components.external.live import awaits_release
from .._components.release_spec import Release, ReleaseSpec, gpu_chart
from .._host import kernel_change
from .._host.driver import prebuild
from .._model.document import Document
from .._model.findings import Finding
from .._model.left import Left
from .._model.work import Work
from .._planner import bandwidth
from .._planner.approval.scope import NodeGroup
from .._planner.fleet import FleetPlan, PlannedRelease
from .._planner.reports import summary
from .._planner.rollout import Rollout
from .._settings.settings import Settings

OUTSIDE_WINDOW = Finding(
    "outside_window",
    "gpu_rollout_window is closed, and the cluster's steps would have an operator disturb nodes.",
    "Run again inside it.",
)


@dataclass
class Run:
    # How many nodes may be out of service at once, and the Nodes that count even if they show no GPU.
    limit: int
    fleet: list[str]
    id: str = field(default_factory=lambda: uuid.uuid4().hex)


@dataclass
class ReleaseChange:
    desired: ReleaseSpec
    differs: bool
    chart_version: str | None
    chart_checksum: str | None
    # What to subscribe to, where the operator does not come by Helm.
    olm_target: Any
    resources: dict[str, Object] = field(default_factory=dict)

    @classmethod
    def of(cls, planned: PlannedRelease) -> ReleaseChange:
        spec, review = {it.name: getattr(planned.desired, it.name) for it in fields(ReleaseSpec)}, planned.review
        version, target = review.preview["version"] if review.preview else None, review.olm and review.olm["target"]
        return cls(ReleaseSpec(**spec), bool(review.steps), version, review.chart_checksum, target, review.resources)


@dataclass
class RunPlan:
    run: Run
    rollout: Rollout
    okd: Work
    releases: list[ReleaseChange]
    # The GPU release before the cluster's stage, and after it.
    running_release: Release
    release: Release
    planned_images: dict[str, list[str] | None] | None
    # The records of GPUs to write on Nodes before any change, and the Nodes to count again at the end.
    gpu_records: dict[str, str]
    recount: list[str]
    # For the summary.
    expected: dict[str, summary.Expectation]
    cluster_steps: list[str]
    kernels: dict[str, list[str]]
    action: str
    left: dict[str, Left]
    # The cluster's stage disturbs nodes at a pace that is not ours.
    is_unpaced: bool
    # The median of the nodes' last maintenances, by `effort`.
    took: dict[str, int]
    # The Nodes that measure their bandwidth with each other.
    partners: list[list[str]] = field(default_factory=list)
    # They compile the driver for the others, before any is drained.
    builders: list[str] = field(default_factory=list)
    # Someone else is yet to apply it, so only hosts are verified.
    awaits_release: bool = False
    is_rollback: bool = False
    # What a host that is planned again is held to.
    approved_nodes: list[NodeGroup] = field(default_factory=list)
    cluster_claim: Claim | None = None

    @classmethod
    def of(cls, plan: FleetPlan, document: Document, settings: Settings, limit: int) -> RunPlan:
        nodes, gpu, running = plan.nodes, plan.gpu, gpu_chart(settings, device_plugin.running_component(plan.cluster))
        took = plan.cluster.get("took", []) if plan.cluster else []
        return cls(
            run=Run(limit, plan.rollout.fleet),
            rollout=plan.rollout,
            okd=Work(steps=plan.okd.steps, actions=plan.okd.actions),
            releases=list(map(ReleaseChange.of, plan.releases)),
            running_release=running,
            release=gpu.desired.release if gpu else running,
            planned_images=gpu.review.allowed_nodes if gpu else None,
            gpu_records={node.name: node.gpu_count.node_record for node in nodes if node.gpu_count.node_record},
            recount=[node.name for node in nodes if node.gpu_count.recount],
            expected=summary.expectations(nodes, plan.rollout, _changed_by_cluster(plan)),
            cluster_steps=[it for part in (document["cluster"], *document["releases"]) if part for it in part["steps"]],
            kernels=kernel_change.rebooted(nodes),
            action=plan.action,
            left=plan.left,
            partners=bandwidth.groups(nodes),
            builders=prebuild.builders(nodes, plan.rollout.before_chart.hosts),
            awaits_release=awaits_release(settings, plan.cluster),
            is_unpaced=disturbs_unpaced(plan),
            took={effort: median_low(it[effort] for it in took if effort in it) for effort in set[str]().union(*took)},
        )


def disturbs_unpaced(plan: FleetPlan) -> bool:
    """The GPU Operator restarts its drivers, and OKD reboots its pools, without asking."""
    return bool(plan.okd.steps or (plan.gpu and (plan.gpu.review.restarts or plan.gpu.desired.leaves)))


def _changed_by_cluster(plan: FleetPlan) -> set[str]:
    is_for_all = any(found.desired.plugin_state or found.review.steps for found in plan.releases)
    labelled = {target for found in plan.releases for target in (*found.desired.labels, *found.desired.labels_after)}
    return {node.node for node in plan.nodes if node.node and (is_for_all or f"nodes/{node.node}" in labelled)}
