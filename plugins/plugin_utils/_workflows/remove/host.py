"""Read one host and plan the removal there. Nothing on the host changes."""

from __future__ import annotations

from dataclasses import asdict

from ..._host import kernel_change
from ..._host.driver import ownership
from ..._host.toolkit import plan as toolkit
from ..._model.facts import Cluster
from ..._model.findings import Blocked
from ..._model.node_plan import NodePlan
from ..._planner.drain import safety
from ..._planner.remove import host
from ..._platforms import immutable
from ..._platforms.node_lookup import find_node, not_in_cluster
from ..._settings.settings import Settings
from ..plan.host import names, read_facts
from ..runner import Runner


def plan(runner: Runner, cluster: Cluster | None) -> NodePlan:
    found = NodePlan(str(runner.variables["inventory_hostname"]))
    try:
        settings, _warnings = runner.settings()
        found.drain, found.allow_reboot = asdict(settings.drain), settings.allow_reboot
        _fill(found, runner, settings, cluster if settings.cluster_enabled else None)
    except Blocked as error:
        found.blockers += error.findings
    return found


def _fill(plan: NodePlan, runner: Runner, settings: Settings, cluster: Cluster | None) -> None:
    found = find_node(cluster, settings, names(runner)) if cluster else None
    plan.platform = immutable.platform_of_host(settings, [], cluster, found)
    if not plan.platform:
        facts, state = read_facts(runner), runner.read_host("_removal_facts")["state"]
        found = find_node(cluster, settings, [facts["hostname"], *names(runner)]) if cluster else None
        plan.kernels = kernel_change.kernels(facts)
        module = ownership.module_on_host(facts)
        plan.found_driver = module["version"] if module else None
        plan.toolkit["version"] = toolkit.installed_version(facts)
        plan.include("remove", lambda: host.plan(facts, state, settings))
        plan.machine = facts["ids"]
        if not cluster:
            plan.warnings += safety.undrained_warnings(plan, facts)
            plan.blockers += safety.controller_blockers(plan)
    plan.node = found["name"] if found else None
    # Its pods could not be drained.
    if cluster and not found and plan.steps:
        raise Blocked(not_in_cluster(cluster, settings.node_name or "the host"))
