"""Make the whole plan from the hosts' plans: plan the cluster, check its images, show it all and write plan.json."""

from __future__ import annotations

import json
import time
from collections.abc import Callable
from dataclasses import dataclass

from ..._model.document import Document
from ..._model.findings import Blocked, Finding, Verdict, some
from ..._model.left import Left
from ..._model.node_plan import NodePlan
from ..._model.results import Result
from ..._model.work import PlatformWork
from ..._planner import access, bandwidth, burn_in, extensions, passing, repair, rollout
from ..._planner.approval.slices import Job
from ..._planner.fleet import FleetPlan
from ..._planner.mirror import export
from ..._planner.reports import manifests, summary
from ..._planner.reports import plan as report
from ..._settings import window
from ..._settings.settings import Settings
from .. import report_files, state
from ..lookups import Lookups
from ..run_plan import OUTSIDE_WINDOW, RunPlan, disturbs_unpaced
from ..runner import Runner
from . import hooks, images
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
    if parts != "verify" or document["blockers"] or document["passed_by"]:
        general = {node.name: [found.general for found in node.steps] for node in plan.all_nodes()}
        runner.show(report.render(document, all(host and host["gpu_runtime_default"] for host in hosts), general))
        for hint in dict.fromkeys(hint for node in plan.nodes for hint in node.hints):
            runner.show(f"{some([node.name for node in plan.nodes if hint in node.hints], 3)}: {hint}")
    # A role on its own plans only its part, which must not pass for the whole plan.
    files = plan.okd.files | (
        {"plan.json": json.dumps(document, indent=2) + "\n"} if parts in ("all", "maintain") else {}
    )
    files |= manifests.files(plan, settings) if settings and plan.releases else {}
    for name, text in files.items():
        path = report_files.folder(runner, settings) / name
        try:
            report_files.write(path, text)
        except OSError as error:
            return report_files.failure(path, error)
        runner.show(f"The plan is in {path}" if name == "plan.json" else f"Wrote {path}")
    result = made.approving.published(document, runner.is_check)
    if document["blockers"] or not settings:
        codes = ", ".join(dict.fromkeys(blocker["code"] for blocker in document["blockers"]))
        return result | {"refusal": f"Blocked by {codes}; see above. Nothing was changed."}
    if (
        settings.plan_fail_on_drift
        and parts == "all"
        and made.approving.purpose == "plan"
        and (drift := report.drift(document))
    ):
        return result | {"refusal": f"gpu_plan_fail_on_drift is set, and {drift}. Nothing was changed."}
    if settings.mirror.action == "export":
        with_packages = any(host and host["gpu_mirror_packages"] for host in hosts)
        result["export"] = export.needs(document, plan, settings, with_packages)
    if settings.plan_nodes_file:
        return result
    result |= _for_tasks(made, settings, is_rollback)
    verified = (state.registered(runner, "__gpu_plan_node", host).get("is_verified") for host in state.hosts(runner))
    return result | {"are_hosts_verified": not result["has_steps"] and all(verified)}


def _for_tasks(made: Made, settings: Settings, is_rollback: bool) -> Result:
    """Beside the typed plan, the little that plays and conditions go by."""
    plan, order = made.plan, made.plan.rollout
    found = RunPlan.of(plan, made.document, settings, made.limit)
    found.is_rollback, found.approved_nodes = is_rollback, made.approving.bounds(made.document)
    found.cluster_claim = made.approving.claim(made.document, plan.cluster)
    unrecorded = [node.host for node in plan.nodes if node.gpu_count.host_record or node.gpu_count.node_record]
    queued = order.queue.joining + order.queue.leaving
    return {
        **state.pack(found),
        "run": found.run.id,
        "hosts": {
            "with_steps": [node.host for node in plan.nodes if node.steps],
            "at_once": order.at_once,
            "before_chart": order.before_chart.hosts,
            "talos": [node.host for node in plan.nodes if node.work["talos"].steps],
            "first": [node.host for node in plan.nodes[:1]],
            "left": list(plan.left),
            "after_chart": order.after_chart.hosts,
        },
        "action": plan.action,
        "hooks": _common_hooks(plan.nodes),
        "has_preparation": bool(order.at_once or order.before_chart.hosts or order.busy or unrecorded or queued),
        "to_leave": {} if settings.rollout.partial_ok else summary.farewells(plan.left),
        "batch_size": made.limit,
        "batch_of": order.batch_of,
        "has_okd_steps": bool(plan.okd.steps),
        "has_steps": any(node.steps for node in plan.nodes) or bool(plan.okd.steps or found.cluster_steps),
    }


def _common_hooks(nodes: list[NodePlan]) -> dict[str, str]:
    paths = {(name, hook.path) for node in nodes for name, hook in node.hooks.items()}
    return {name: path for name, path in paths if sum(other == name for other, _path in paths) == 1}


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
    plan.action = "rollback" if is_rollback else str(settings.maintain.action) if parts == "maintain" else "provision"
    rolls_out = extensions.rolls_out(parts) and not settings.plan_nodes_file and purpose != "other"
    plan.blockers += hooks.faults(runner, checked.by_host(hosts)) if rolls_out else []
    unfit = _pass_unfit(plan, parts, approving)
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
    plan.add(manifests.judge(plan, settings))
    count = approving.fleet_size(len(runner.variables["groups"].get("gpu_nodes") or plan.nodes))
    limit = settings.batch_size(count)
    if plan.action == "repair":
        plan.blockers += repair.breaker(plan.nodes + unfit, settings.most_unhealthy(count))
    if rolls_out:
        plan.rollout = rollout.plan(plan.nodes, plan.cluster, limit, plan.action, settings.most_waiting(count), unfit)
        if plan.cluster:
            bandwidth.plan(plan.nodes, plan.cluster)
        if (hours := settings.rollout.window) and not window.seconds_left(hours, time.time()):
            _note_closed_window(plan, approving.applies and not runner.is_check)
    elif parts in ("driver", "rdma"):
        plan.rollout = rollout.plan_role_alone(plan.nodes, limit)
    _check_burn_in_images(plan, lookups)
    if plan.cluster and approving.applies and not runner.is_check and (needs := access.needs(plan, plan.cluster)):
        # The plan is complete without the rights, so it is still compared with the approved one.
        try:
            rights = access.verdict(lookups.lacking_rights(needs))
        except Blocked as error:
            rights = Verdict(error.findings)
        plan.warnings, approving.blockers = plan.warnings + rights.warnings, approving.blockers + rights.blockers
    return Made(plan, approving.seal(plan, checked.by_host(hosts), count), approving, limit)


def _check_burn_in_images(plan: FleetPlan, lookups: Lookups) -> None:
    settings = lookups.settings
    is_exported = settings.mirror.action == "export" and (settings.mirror.burn_in or settings.burn_in.required)
    # A busy node counts, so that an approval holds for the run that finds it idle.
    names = [it.node for it in plan.nodes if it.node and (is_exported or burn_in.is_in(it))]
    if not (plan.cluster and names):
        return
    try:
        uses = burn_in.uses(settings, names) + bandwidth.uses(settings, plan.nodes, names)
        found = images.vet(lookups, plan.cluster, uses)
    except Blocked as error:
        found = PlatformWork(error.findings)
    plan.add(found)
    plan.images = found.images


def _pass_unfit(plan: FleetPlan, parts: str, approving: Approving) -> list[NodePlan]:
    """Takes them out of the plan. An export must cover every node, and a check every one that is not `out`."""
    if parts == "verify":
        plan.unfit = {node.host: left for node in plan.nodes if (left := Left.of(node.blockers, ["out"]))}
    elif extensions.rolls_out(parts) and approving.purpose != "other":
        plan.unfit = passing.unfit(plan.nodes, plan.cluster, approving.unfit())
    unfit = [node for node in plan.nodes if node.host in plan.unfit]
    plan.nodes = [node for node in plan.nodes if node.host not in plan.unfit]
    return unfit


def _note_closed_window(plan: FleetPlan, applies: bool) -> None:
    if applies and disturbs_unpaced(plan):
        plan.blockers.append(OUTSIDE_WINDOW)
    elif any(roll.maintenance for roll in plan.rollout.rolls):
        message = "gpu_rollout_window is closed now, and no node begins while it is."
        plan.warnings.append(Finding("outside_window", message, "Apply the plan inside it."))
