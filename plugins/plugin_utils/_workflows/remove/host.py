"""Read one host and plan the removal there. Nothing on the host changes."""

from __future__ import annotations

from functools import partial

from ..._components import by_node
from ..._host import kernel_change
from ..._host.concern import Host
from ..._host.concerns import CONCERNS
from ..._host.driver import ownership
from ..._host.toolkit import plan as toolkit
from ..._model.facts import Cluster
from ..._model.findings import Blocked
from ..._model.node_plan import NodePlan
from ..._model.results import Result
from ..._model.work import Work
from ..._planner.drain import safety
from ..._planner.remove import host
from ..._platforms import immutable
from ..._platforms.node_lookup import find_node, not_in_cluster
from ..._settings.settings import Settings
from .. import state
from ..plan.host import names, note_settings, read_if_possible
from ..runner import Runner


def run(runner: Runner) -> Result:
    survey, own = state.survey(runner), state.settings_of(runner)
    # Without the cluster's word, Talos and OKD nodes cannot be told from the others.
    if not own or own["gpu_plan_nodes_file"] or survey.problems or survey.has_bad_settings:
        return {"skipped": True}
    return state.pack(plan(runner, survey.cluster))


def plan(runner: Runner, cluster: Cluster | None) -> NodePlan:
    found = NodePlan(runner.host)
    try:
        settings, _warnings = runner.settings()
        note_settings(found, settings)
        _fill(found, runner, settings, cluster if settings.cluster_enabled else None)
    except Blocked as error:
        found.blockers += error.findings
    return found


def _fill(plan: NodePlan, runner: Runner, settings: Settings, cluster: Cluster | None) -> None:
    found = find_node(cluster, settings, names(runner)) if cluster else None
    plan.platform = immutable.platform_of_host(settings, [], cluster, found)
    facts = None if plan.platform else read_if_possible(runner, settings, cluster, found)
    if not facts:
        plan.platform = plan.platform or by_node.CLOUD
    else:
        added = runner.read_host("_removal_facts")["state"]
        found = find_node(cluster, settings, [facts["hostname"], *names(runner)]) if cluster else None
        plan.kernels = kernel_change.kernels(facts)
        module = ownership.module_on_host(facts)
        plan.found_driver = module["version"] if module else None
        plan.toolkit["version"] = toolkit.installed_version(facts)
        for concern in reversed(CONCERNS):
            plan.include(concern.name, Work.of(partial(concern.remove, Host(settings, facts, plan))))
        plan.include("remove", Work.of(lambda: host.plan(facts, added, settings)))
        plan.machine = facts["ids"]
        if not cluster:
            plan.warnings += safety.undrained_warnings(plan, facts)
            plan.blockers += safety.controller_blockers(plan)
    plan.node = found["name"] if found else None
    # Its pods could not be drained.
    if cluster and not found and plan.steps:
        raise Blocked(not_in_cluster(cluster, settings.node_name or "the host"))
