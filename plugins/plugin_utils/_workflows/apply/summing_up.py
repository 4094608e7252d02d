"""End a stage of the run. After a failure, or the last stage, show what has become of each node."""

from __future__ import annotations

from ..._diagnosis import diagnose
from ..._host import kernel_change
from ..._model.results import Result, failure_text
from ..._planner.approval.slices import Job
from ..._planner.lifecycle import State
from ..._planner.reports import stats
from ..._planner.reports.summary import ROLLS, Expectation, Failure, Summary
from .. import state
from ..runner import Runner


def note_failure(runner: Runner, end: str, is_shared: bool, is_secret: bool) -> Result:
    """`end` is for a failure that does not name its own. A rescue gets the result of a no_log task uncensored."""
    result = state.registered(runner, "ansible_failed_result")
    end, text = result.get("lifecycle_end") or end, failure_text(result)
    is_lost = result.get("is_lost") or end == State.LOST.value
    # What SSH says of a lost host would pass for its own trouble with a repository or a registry. The collection's
    # own messages already say what to do, and a guess from their words would only mislead.
    explained = [] if is_lost else diagnose(_printed(result), may_guess=False)
    end = State.LOST.value if is_lost and end != State.UNTOUCHED.value else end
    return state.pack(Failure(end, "See above." if is_secret else text, explained, is_shared))


def _printed(result: Result) -> str:
    """Not the whole result: it repeats the task's arguments, and may hold facts that only quote old logs."""
    items = [item for item in result.get("results", []) if isinstance(item, dict) and item.get("failed")]
    return "\n".join([str(result.get("stdout") or ""), failure_text(result), *map(_printed, items)])


def run(runner: Runner, ended: str) -> Result:
    plan, in_play = state.run_plan(runner), state.hosts(runner, "ansible_play_hosts")
    lost = (set(state.hosts(runner, "ansible_play_hosts_all")) - set(in_play)) & plan.expected.keys()
    failures = {host: Failure(State.LOST.value) for host in sorted(lost)}
    for host in sorted(f"{host}" for host in runner.variables["groups"].get("__gpu_failed", [])):
        failures[host] = state.unpack(state.registered(runner, "__gpu_failure", host), Failure) or Failure("stopped")
    # A host that is lost cannot stop the run by itself.
    result = {"to_fail": [host for host in in_play if host in failures] or in_play[: bool(failures)]}
    if runner.is_check or not (failures or ended == "verify"):
        return result
    rolled = (host for host, about in plan.expected.items() if set(ROLLS) & set(about.stages))
    outcomes = {host: state.record(runner, host).outcomes for host in rolled}
    done = {
        host: [roll for roll, it in found.items() if it.state == State.DONE.value] for host, found in outcomes.items()
    }
    unreachable, left_out = state.unplanned(runner, set(plan.expected))
    expected = plan.expected | dict.fromkeys(unreachable, Expectation())
    summary = Summary(expected, done, failures | dict.fromkeys(unreachable, Failure("unreachable")), ended)
    runner.show(summary.render(plan.cluster_steps, left_out))
    begun = [host for host, found in outcomes.items() if any(it.has_begun for it in found.values())]
    seen = {host: (state.registered(runner, "__gpu_verify_host", host) or {}).get("kernel") for host in plan.kernels}
    for line in kernel_change.summary(plan.kernels, begun, seen):
        runner.show(line)
    return result | stats.publish(Job.of(runner.variables), "summary", stats.of_summary(summary.states()))
