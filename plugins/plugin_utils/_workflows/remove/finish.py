"""Finish a removal in the cluster, and show what it did to each node."""

from __future__ import annotations

from ....module_utils._kube.maintenance import leases
from ....module_utils._kube.nodes import gpu_recording
from ..._model.findings import Blocked
from ..._model.results import Failed, Result
from ..._planner.lifecycle import State
from ..._planner.remove import report
from .. import state
from ..lookups import Lookups
from ..runner import Runner
from . import fleet


def run(runner: Runner) -> Result:
    plan = fleet.planned(runner)
    removal = plan.removal
    # Also those that were lost, and are no longer in the play.
    names = dict.fromkeys([*removal.departures, *state.hosts(runner, "ansible_play_hosts")])
    records = {host: state.record(runner, host) for host in names}
    outcomes = {host: found.outcomes["remove"] for host, found in records.items() if found.outcomes}
    is_done = all(host in outcomes and outcomes[host].state == State.DONE.value for host in removal.departures)
    cluster = "The release and the cluster's objects are still there." if removal.cluster_steps else ""
    try:
        cluster = (is_done and _clean_cluster(Lookups(runner, runner.settings()[0]), plan)) or cluster
    except Blocked as error:
        cluster, is_done = f"The cluster's removal failed: {error}", False
    nodes, unreachable = [found.plan for found in records.values()], state.unplanned(runner, set(records))[0]
    runner.show(report.summary(nodes, removal, outcomes, cluster, runner.is_check, unreachable))
    if not is_done:
        raise Failed("The removal is not finished; see above. The next run goes on from here.")
    return {}


def _clean_cluster(lookups: Lookups, plan: fleet.RemovalPlan) -> str:
    runner = lookups.runner
    steps = lookups.teardown(carry_out=not runner.is_check)["steps"] if plan.removal.cluster_steps else []
    runner.report({"changed": steps})
    if lookups.settings.remove.confirm and (plan.recorded or plan.deletes_leases):
        with lookups.patient_api(lookups.settings.reboot_timeout) as api:
            runner.report(gpu_recording.write(api, dict.fromkeys(plan.recorded), [], runner.is_check))
            idle = leases.idle(api) if plan.deletes_leases else []
            runner.report({"changed": idle})
            for lease in () if runner.is_check else idle:
                leases.delete(api, lease)
    return f"Done in the cluster: {'; '.join(steps)}." if steps and not runner.is_check else ""
