"""Make the whole plan from the hosts' plans: plan the cluster, check its images, show it all and write plan.json."""

from __future__ import annotations

import json
from dataclasses import dataclass, field
from typing import Any

from ..._components.intent import helm_release
from ..._host import gpu_count, kernel_change
from ..._model.facts import Cluster
from ..._model.findings import Blocked, Finding
from ..._model.node_plan import HOST_PARTS, NodePlan
from ..._planner import access, fleet, rollout
from ..._planner.approval.slices import Job
from ..._planner.mirror import export
from ..._planner.reports import plan as report
from ..._settings.settings import Settings
from .. import report_files
from ..runner import Runner
from . import settings as checked
from .approving import Approving, purpose_of
from .cluster import ClusterPlanning
from .parts import Parts


@dataclass(frozen=True)
class Request:
    scope: list[str]
    settings: list[checked.Checked]
    nodes: list[NodePlan]
    cluster: Cluster | None
    # Met while the cluster was read.
    problems: list[Finding] = field(default_factory=list)
    will_apply: bool = False
    is_rollback: bool = False

    @property
    def is_whole(self) -> bool:
        return set(HOST_PARTS) <= set(self.scope)


@dataclass
class FleetPlan:
    # The content of plan.json.
    document: dict[str, Any]
    parts: Parts
    approving: Approving
    # None if any host's are wrong.
    settings: Settings | None
    fleet_size: int


def run(runner: Runner, request: Request) -> dict[str, Any]:
    """The task's result: what the roles need of the plan, or a `refusal`."""
    planned, hosts = make(runner, request), [host["gpu"] for host in request.settings]
    plan, parts, approving, settings = planned.document, planned.parts, planned.approving, planned.settings
    if request.scope != ["verify"] or plan["blockers"]:
        runner.show(report.render(plan, all(host and host["runtime_default"] for host in hosts)))
    # A role on its own plans only its part, which must not pass for the whole plan.
    files = parts.okd.files | ({"plan.json": json.dumps(plan, indent=2) + "\n"} if request.is_whole else {})
    for name, text in files.items():
        path = report_files.folder(runner, settings) / name
        try:
            report_files.write(path, text)
        except OSError as error:
            return report_files.failure(path, error)
        runner.show(f"The plan is in {path}" if name == "plan.json" else f"Wrote {path}")

    result = approving.published(plan)
    if plan["blockers"] or not settings:
        codes = ", ".join(dict.fromkeys(blocker["code"] for blocker in plan["blockers"]))
        return result | {"refusal": f"Blocked by {codes}; see above. Nothing was changed."}
    if settings.mirror.action == "export":
        intent, outcome = parts.intent, parts.outcome
        release = helm_release(settings, intent.component) if intent and outcome and not outcome.olm else None
        with_packages = any(host and host["mirror"]["packages"] for host in hosts)
        result["export"] = export.needs(plan, parts.nodes, release, settings, with_packages)
    if settings.plan_nodes_file:
        return result
    return {
        **result,
        **parts.for_roles(settings, plan),
        "is_rollback": request.is_rollback,
        "gpu_records": gpu_count.records(parts.nodes),
        "kernels": kernel_change.rebooted(parts.nodes),
        "batch_size": settings.batch_size(planned.fleet_size),
        "approved_nodes": approving.bounds(plan),
        "cluster_claim": approving.claim(plan, parts.cluster),
    }


def make(runner: Runner, request: Request) -> FleetPlan:
    """It only looks things up."""
    parts, hosts = Parts(request.cluster, request.nodes), checked.by_host(request.settings)
    verdict, approving = checked.verdict(runner, request.settings), _approving(runner, request)
    verdict.blockers += request.problems
    settings = runner.settings()[0] if all(host["gpu"] for host in request.settings) else None
    if settings:
        approving.read(settings)
        _plan_cluster(parts, ClusterPlanning(runner, settings, verdict), approving, request)
    cluster, nodes, intent, outcome, okd = parts.cluster, parts.nodes, parts.intent, parts.outcome, parts.okd
    count = approving.fleet_size(len(runner.variables["groups"].get("gpu_nodes") or nodes))
    if settings and (request.is_whole or request.is_rollback) and not settings.plan_nodes_file:
        parts.order = rollout.plan(nodes, cluster, settings.batch_size(count))
    elif settings and request.scope == ["driver"]:
        parts.order = rollout.plan_role_alone(nodes, settings.batch_size(count))
    if settings and cluster and approving.applies and not runner.is_check:
        needs = access.needs(settings, cluster, nodes, intent, outcome, okd)
        rights = ClusterPlanning(runner, settings, verdict).rights(needs)
        verdict.warnings += rights.warnings
        # The plan is complete without those, so it is still compared with the approved one.
        approving.blockers += rights.blockers
    plan = fleet.assemble(
        nodes, verdict.blockers, verdict.warnings, settings, cluster, intent, outcome, okd, parts.order
    )
    plan = approving.seal(plan, settings, hosts, cluster, nodes, intent, count)
    return FleetPlan(plan, parts, approving, settings, count)


def _approving(runner: Runner, request: Request) -> Approving:
    is_mirroring = "__gpu_mirror_is_running" in runner.variables
    purpose = purpose_of(request.scope, request.will_apply, request.is_rollback, runner.is_check, is_mirroring)
    return Approving(Job.of(runner.variables), purpose)


def _plan_cluster(parts: Parts, planning: ClusterPlanning, approving: Approving, request: Request) -> None:
    settings = planning.settings
    try:
        if settings.plan_nodes_file:
            if request.will_apply or not request.is_whole:
                message = "gpu_plan_nodes_file is set, and a plan from saved Nodes cannot be applied or verified."
                raise Blocked(Finding("bad_setting", message, "Run the plan playbook, or unset it."))
            saved, parts.nodes = planning.from_file(settings.plan_nodes_file)
            parts.cluster = saved if settings.cluster_enabled else None
        parts.plan_cluster(planning, request.scope, approving.asked(), can_render=not request.problems)
    except Blocked as error:
        planning.verdict.blockers += error.findings
