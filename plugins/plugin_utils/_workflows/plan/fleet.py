"""Make the whole plan from the hosts' plans: plan the cluster, check its images, show it all and write plan.json."""

from __future__ import annotations

import json
from collections.abc import Callable
from dataclasses import dataclass

from ..._model.document import Document
from ..._model.findings import Blocked, Finding, Verdict
from ..._model.results import Result
from ..._planner import access, extensions, rollout
from ..._planner.approval.slices import Job
from ..._planner.fleet import FleetPlan
from ..._planner.mirror import export
from ..._planner.reports import plan as report
from ..._settings.settings import Settings
from .. import report_files, state
from ..lookups import Lookups
from ..run_plan import RunPlan
from ..runner import Runner
from . import settings as checked
from .approving import Approving, purpose_of
from .cluster import ClusterPlanning

LookupsOf = Callable[[Runner, Settings], Lookups]


@dataclass
class Made:
    plan: FleetPlan
    document: Document
    approving: Approving
    # How many nodes may be out of service at once.
    limit: int


def run(runner: Runner, parts: str, will_apply: bool, is_rollback: bool, lookups_of: LookupsOf = Lookups) -> Result:
    """The task's result: what the later tasks need of the plan, or a `refusal`."""
    made, hosts = (
        make(runner, parts, will_apply, is_rollback, lookups_of),
        [it["gpu"] for it in state.all_settings(runner)],
    )
    plan, document, settings = made.plan, made.document, made.plan.settings
    if parts != "verify" or document["blockers"]:
        runner.show(report.render(document, all(host and host["gpu_runtime_default"] for host in hosts)))
    # A role on its own plans only its part, which must not pass for the whole plan.
    files = plan.okd.files | ({"plan.json": json.dumps(document, indent=2) + "\n"} if parts == "all" else {})
    for name, text in files.items():
        path = report_files.folder(runner, settings) / name
        try:
            report_files.write(path, text)
        except OSError as error:
            return report_files.failure(path, error)
        runner.show(f"The plan is in {path}" if name == "plan.json" else f"Wrote {path}")
    result = made.approving.published(document)
    if document["blockers"] or not settings:
        codes = ", ".join(dict.fromkeys(blocker["code"] for blocker in document["blockers"]))
        return result | {"refusal": f"Blocked by {codes}; see above. Nothing was changed."}
    if settings.mirror.action == "export":
        release = vars(plan.gpu.desired.release) if plan.gpu and not plan.gpu.review.olm else None
        with_packages = any(host and host["gpu_mirror_packages"] for host in hosts)
        result["export"] = export.needs(document, plan.nodes, release, settings, with_packages)
    return result if settings.plan_nodes_file else result | _for_tasks(made, settings, is_rollback)


def _for_tasks(made: Made, settings: Settings, is_rollback: bool) -> Result:
    """Beside the typed plan, the little that plays and conditions go by."""
    plan, order = made.plan, made.plan.rollout
    found = RunPlan.of(plan, made.document, settings, made.limit)
    found.is_rollback, found.approved_nodes = is_rollback, made.approving.bounds(made.document)
    found.cluster_claim = made.approving.claim(made.document, plan.cluster)
    unrecorded = [node.host for node in plan.nodes if node.gpu_count.host_record or node.gpu_count.node_record]
    return {
        **state.pack(found),
        "run": found.run.id,
        "hosts": {
            "with_steps": [node.host for node in plan.nodes if node.steps],
            "in_service": list(dict.fromkeys(order.at_once + order.before_chart.hosts + unrecorded)),
            "at_once": order.at_once,
            "before_chart": order.before_chart.hosts,
            "talos": list(found.talos),
            "after_chart": order.after_chart.hosts,
        },
        "serial": {"before_chart": order.before_chart.sizes, "after_chart": order.after_chart.sizes},
        "batch_size": made.limit,
        "batch_of": order.batch_of,
        "has_okd_steps": bool(plan.okd.steps),
        "has_steps": any(node.steps for node in plan.nodes) or bool(plan.okd.steps or found.cluster_steps),
    }


def make(runner: Runner, parts: str, will_apply: bool, is_rollback: bool, lookups_of: LookupsOf) -> Made:
    """It only looks things up."""
    scope, hosts, survey = extensions.scope_of(parts), state.all_settings(runner), state.survey(runner)
    purpose = purpose_of(scope, will_apply, is_rollback, runner.is_check, "__gpu_mirror_is_running" in runner.variables)
    approving, plan = Approving(Job.of(runner.variables), purpose), FleetPlan(nodes=state.first_plans(runner))
    plan.add(checked.verdict(runner, hosts))
    plan.cluster, plan.blockers = survey.cluster, plan.blockers + survey.problems
    if not all(host["gpu"] for host in hosts):
        return Made(plan, approving.seal(plan, {}, 0), approving, 1)
    settings = plan.settings = runner.settings()[0]
    lookups = lookups_of(runner, settings)
    approving.read(settings)
    try:
        planning = ClusterPlanning(runner, settings, lookups, plan)
        if settings.plan_nodes_file:
            if will_apply or parts != "all":
                message = "gpu_plan_nodes_file is set, and a plan from saved Nodes cannot be applied or verified."
                raise Blocked(Finding("bad_setting", message, "Run the plan playbook, or unset it."))
            saved, plan.nodes = planning.from_file(settings.plan_nodes_file)
            plan.cluster = saved if settings.cluster_enabled else None
        planning.plan(plan, scope, approving.asked(), can_render=not survey.problems)
    except Blocked as error:
        plan.blockers += error.findings
    count = approving.fleet_size(len(runner.variables["groups"].get("gpu_nodes") or plan.nodes))
    limit = settings.batch_size(count)
    if parts in ("all", "rollback") and not settings.plan_nodes_file:
        plan.rollout = rollout.plan(plan.nodes, plan.cluster, limit)
    elif parts == "driver":
        plan.rollout = rollout.plan_role_alone(plan.nodes, limit)
    if plan.cluster and approving.applies and not runner.is_check and (needs := access.needs(plan, plan.cluster)):
        # The plan is complete without the rights, so it is still compared with the approved one.
        try:
            rights = access.verdict(lookups.lacking_rights(needs))
        except Blocked as error:
            rights = Verdict(error.findings)
        plan.warnings, approving.blockers = plan.warnings + rights.warnings, approving.blockers + rights.blockers
    return Made(plan, approving.seal(plan, checked.by_host(hosts), count), approving, limit)
