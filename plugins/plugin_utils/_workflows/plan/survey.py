"""Read the cluster once, before the hosts."""

from __future__ import annotations

from ..._model.findings import Blocked
from ..._model.results import Result
from ..._planner import extensions
from .. import state
from ..lookups import Lookups
from ..runner import Runner

NEEDING_CLUSTER = {"cluster", "verify", "talos", "okd", "remove"}


def run(runner: Runner, parts: str) -> Result:
    scope, found = extensions.scope_of(parts), state.Survey()
    hosts = [host["gpu"] for host in state.all_settings(runner)] if NEEDING_CLUSTER & set(scope) else []
    found.has_bad_settings = not all(hosts)
    if found.has_bad_settings or not any(
        host and host["gpu_cluster_enabled"] and not host["gpu_plan_nodes_file"] for host in hosts
    ):
        return state.pack(found)
    lookups = Lookups(runner, runner.settings()[0])
    # The two are tried apart, so that neither problem hides the other.
    try:
        found.seen = lookups.survey(with_network=any(host and host["gpu_network_proxy"] for host in hosts))
    except Blocked as error:
        found.problems += error.findings
    try:
        # Where OLM or someone else may do the job, it is for the chart's preview to miss Helm.
        if "cluster" in scope and not (lookups.settings.is_external or (found.cluster and found.cluster["olm"])):
            lookups.require_helm()
    except Blocked as error:
        found.problems += error.findings
    return state.pack(found.stored(runner.scratch))
