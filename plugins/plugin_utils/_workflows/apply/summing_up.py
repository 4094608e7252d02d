"""End a stage of the run. After a failure, or the last stage, show what has become of each node."""

from __future__ import annotations

from ..._diagnosis import diagnose
from ..._host import kernel_change
from ..._model.left import Left
from ..._model.results import Result, failure_text
from ..._planner.approval.slices import Job
from ..._planner.lifecycle import State
from ..._planner.reports import stats, summary
from ..._planner.reports.summary import ROLLS, STAGES, Expectation, Failure, Summary
from .. import state
from ..runner import Runner


def note_failure(runner: Runner, during: str, end: str, is_shared: bool, is_secret: bool) -> Result:
    """A rescue gets the result of a no_log task uncensored."""
    # Of a task that ran once for all, only one host has the result.
    result = state.registered(runner, "ansible_failed_result") or {}
    is_shared = is_shared or not result
    if not state.FAILURES.get(runner):
        is_lost = bool(result.get("is_lost"))
        end = State.LOST.value if is_lost and end != State.UNTOUCHED.value else end
        text, explained = (
            "See above." if is_secret else failure_text(result),
            [] if is_lost else _explain(_printed(result)),
        )
        state.FAILURES.put(runner, Failure(end, text, explained, is_shared, during))
    return {}


def keep_failure(runner: Runner, stage: str, end: str, reason: str, is_secret: bool) -> None:
    # What SSH says of a lost host would pass for its own trouble with a repository or a registry.
    explained = [] if end == State.LOST.value else _explain(reason)
    state.FAILURES.put(runner, Failure(end, "See above." if is_secret else reason, explained, stage=stage))


def _explain(text: str) -> list[dict[str, str]]:
    """The collection's own messages already say what to do, and a guess from their words would only mislead."""
    return diagnose(text, may_guess=False)


def _printed(result: Result) -> str:
    """Not the whole result: it repeats the task's arguments, and may hold facts that only quote old logs."""
    items = [item for item in result.get("results", []) if isinstance(item, dict) and item.get("failed")]
    return "\n".join([str(result.get("stdout") or ""), failure_text(result), *map(_printed, items)])


def run(runner: Runner, ended: str) -> Result:
    plan, in_play = state.run_plan(runner), state.hosts(runner, "ansible_play_hosts")
    failures, left = state.failures(runner), state.left(runner, plan)
    # A hook that has left its host unreachable would give the exit code of a run that is partly done.
    for host in (host for host, turn in state.TURNS.all(runner).items() if turn.is_over):
        runner.note_hook(host, False)
    if ended == "in_service" and not failures:
        failures = _of_all_downloads(plan.rollout.before_chart.hosts, left)
    # A host that is lost cannot stop the run by itself.
    to_fail = [host for host in in_play if host in failures] or in_play[: bool(failures)]
    if ended == "verify" and not failures:
        to_fail = [host for host in in_play if host in left and _fails_verification(runner, host, left[host])]
    names_left = ended == "verify" and not runner.settings()[0].rollout.partial_ok
    result = {"to_fail": to_fail, "to_leave": summary.farewells(left) if names_left and not to_fail else {}}
    if runner.is_check or not (failures or ended == "verify"):
        return result
    rolled = (host for host, about in plan.expected.items() if set(ROLLS) & set(about.stages))
    outcomes = {host: state.record(runner, host).outcomes for host in rolled}
    ends = (State.DONE.value, State.UNHEALTHY.value)
    done = {host: [roll for roll, it in found.items() if it.state in ends] for host, found in outcomes.items()}
    dropped, left_out = state.unplanned(runner, {*left, *plan.expected})
    left = {host: it for host, it in left.items() if host not in failures or failures[host].is_shared} | dict.fromkeys(
        dropped, Left("unreachable", [])
    )
    expected = dict.fromkeys(left, Expectation()) | plan.expected
    stage = min((found.stage for found in failures.values()), key=STAGES.index, default=ended)
    found = Summary(dict(sorted(expected.items(), key=lambda it: it[0] in left)), done, failures, stage, left)
    runner.show(found.render(plan.cluster_steps, left_out))
    begun = [host for host, by_roll in outcomes.items() if any(it.has_begun for it in by_roll.values())]
    seen = {host: (state.registered(runner, "__gpu_verify_host", host) or {}).get("kernel") for host in plan.kernels}
    for line in kernel_change.summary(plan.kernels, begun if plan.action != "patch" else [], seen):
        runner.show(line)
    if plan.action == "reboot" and (left or failures):
        runner.show("To reboot only the hosts that are left, add gpu_maintain_only_needed=true.")
    return result | stats.publish(
        Job.of(runner.variables), "summary", stats.of_summary(found.states(), bool(failures or to_fail))
    )


def _fails_verification(runner: Runner, host: str, left: Left) -> bool:
    own = state.settings_of(runner, host)
    return left.state == "unhealthy" and own["gpu_health_check"] == "strict"


def _of_all_downloads(hosts: list[str], left: dict[str, Left]) -> dict[str, Failure]:
    """If no host could download its packages, the trouble is with the change."""
    said = {
        host: it.message for host in hosts if host in left for it in left[host].findings if it.code == "download_failed"
    }
    failures = {host: Failure("untouched", text, _explain(text), stage="in_service") for host, text in said.items()}
    return failures if len(said) == len(hosts) else {}


def leave(runner: Runner, why: str) -> Result:
    """The only way to have ansible-playbook exit with another code than for success or failure."""
    return {"unreachable": True, "msg": why}
