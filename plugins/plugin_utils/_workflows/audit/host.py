"""Read and plan one host for the audit. One that cannot be read is noted, and stays in the play."""

from __future__ import annotations

from ....module_utils._kube.nodes import progress
from ..._audit.node import Seen
from ..._components.device_plugin import running_component
from ..._components.release_spec import gpu_chart
from ..._health import ports
from ..._health.node import Examined, examine
from ..._host.rdma import ports as expected_ports
from ..._model.findings import Blocked
from ..._model.results import HostLost, Result
from ..._planner import extensions, health
from ..._platforms import immutable
from ..._platforms.node_lookup import find_node
from ..._settings.settings import Settings
from .. import health_pods, state
from ..kube import Kube
from ..plan import host, talos
from ..runner import Runner

BY_POD = "A pod reads them on a Node that is Ready, unless gpu_health_check is skip."


def run(runner: Runner) -> Result:
    survey, seen = state.survey(runner, for_one_host=True), Seen(runner.host, runner.host)
    if survey.has_bad_settings:
        return {"skipped": True}
    try:
        _look(runner, runner.settings()[0], survey, seen)
    except HostLost as error:
        seen.unseen["Cannot log in."] = "Run again with -v, which shows why."
        return {**state.pack(seen), "msg": str(error)}
    except Blocked as error:
        seen.unseen |= {found.message: found.fix for found in error.findings}
    return {**state.pack(seen)}


def _look(runner: Runner, settings: Settings, survey: state.Survey, seen: Seen) -> None:
    cluster, scope = survey.cluster if settings.cluster_enabled else None, extensions.scope_of("all")
    node = find_node(cluster, settings, host.names(runner)) if cluster else None
    if cluster and node:
        seen.note_node(node, cluster)
        # Someone may be at work there, and nvidia-smi would hinder a reset.
        if progress.OUT in node["annotations"]:
            seen.out = progress.noted(node["annotations"], progress.OUT, "reason")
            return
    facts, platform = None, immutable.platform_of_host(settings, scope, cluster, node)
    if not platform and (facts := host.read_if_possible(runner, settings, cluster, node, health=True)):
        if cluster and not node and (node := find_node(cluster, settings, [facts["hostname"]])):
            seen.note_node(node, cluster)
        seen.note_facts(facts)
    found = examine(facts) if facts else Examined(unread=health.NO_LOGIN, fix=BY_POD)
    is_hidden = found.unread and (not facts or facts["driver"]["from_operator"])
    if is_hidden and node and node["ready"] and settings.health_check != "skip":
        release = gpu_chart(settings, running_component(cluster))
        found = health_pods.read(Kube(runner, settings, runner.host), release, [node["name"]])[node["name"]]
    found.compare(health.past_of(node).links)
    seen.note_health(found)
    if facts:
        lost = expected_ports.to_report(facts, settings)
        seen.findings += ports.of_host(facts, settings.rdma.enabled, settings.must_offer_rdma, lost, node)
    # Who supplies what depends on the cluster, so a plan without it could be wrong.
    if cluster or not settings.cluster_enabled:
        seen.note_plan(plan := host.plan(runner, host.Request(scope, cluster, facts=facts))[0])
        if plan.talos and plan.rdma and (adapters := talos.adapters(plan)):
            seen.ports = ports.listed(adapters)
