"""One node's turn in a roll-out. Each task takes it a stretch along the lifecycle, so that hooks can run between."""

from __future__ import annotations

import time
from collections.abc import Callable
from dataclasses import replace

from ..._model.findings import Blocked, Finding
from ..._model.node_plan import Hook
from ..._model.results import Failed, HostLost, Result, failure_text
from ..._planner import pace
from ..._planner.lifecycle import Outcome, State
from ..._planner.rollout import Roll
from .. import state
from ..kube import Kube
from ..plan import hooks
from ..run_plan import RunPlan
from ..runner import Runner
from . import actions, changes, maintenance, repair, summing_up, talos, verify
from .gate import Gate
from .line import PATIENCE_SECONDS, Answer, Line
from .linux_host import LinuxHost
from .service import Service, Timeouts

# Where the tasks of playbooks/tasks/turn.yml begin.
TASKS = (State.PREPARE, State.DRAIN, State.CHANGE, State.VERIFY, State.UNCORDON, State.PARK, State.ROLL_BACK)
# Those that get no task of their own.
EMPTY = {
    "provision": {State.PREPARE},
    "rollback": {State.PREPARE},
    "out": {State.PREPARE, State.CHANGE, State.VERIFY},
    "burn_in": {State.CHANGE},
    "back": {State.PREPARE, State.DRAIN, State.CHANGE},
}
# The ends after which the others go on.
LEFT = {State.PASSED_BY.value: "passed by", State.UNHEALTHY.value: "kept out"}
ACTIONS: dict[str, type[actions.Action]] = {
    "reboot": actions.Reboot,
    "patch": actions.Patching,
    "out": actions.Out,
    "back": actions.Back,
    "burn_in": actions.BurningIn,
    "repair": repair.Repair,
}
HOOKS = {it.name.lower(): it for it in (State.BEFORE_DRAIN, State.AFTER_CHANGE, State.BEFORE_UNCORDON)}


def begin(runner: Runner, roll: str) -> Result:
    run = state.run_plan(runner)
    planned: Roll = getattr(run.rollout, roll)
    if runner.host not in planned.maintenance:
        return {}
    in_play, line = set(state.hosts(runner)), Line(runner, roll)
    if state.failures(runner, in_play):
        return {"skipped": True}
    if runner.host in state.left(runner, run):
        line.leave(None)
        return {"skipped": True}
    places = [place for place in planned.places if place.host in in_play]
    looks = (state.registered(runner, "__gpu_turn") or {}).get("looks", 0)
    has_hooks = any(it.hooks for it in planned.maintenance.values())
    answer = line.wait(places, planned.room, has_hooks, PATIENCE_SECONDS * 2**looks)
    if answer == Answer.LOOK_AGAIN:
        return {"goes_on": True, "looks": looks + 1}
    return _Turn(runner, roll, run).begin() if answer == Answer.GO else {"skipped": True}


def go_on(runner: Runner, roll: str, at: list[str]) -> Result:
    """`at` names the states that this task takes the node on from."""
    turn = _Turn(runner, roll)
    # That hook has just passed. One that fails leads to `recover` instead.
    if turn.outcome.at.lower() in HOOKS.keys() & at:
        turn.run()
    return turn.go_on() if turn.outcome.at.lower() in at else turn.result() | {"skipped": True}


def recover(runner: Runner, roll: str, is_secret: bool) -> Result:
    """After any task of the turn has failed. `is_secret` says that it had no_log."""
    # An include that fails leaves no result.
    turn, failed = _Turn(runner, roll), state.registered(runner, "ansible_failed_result") or {"msg": "See above."}
    if not turn.outcome.state and turn.outcome.at != State.ROLL_BACK.name:
        name, said = turn.outcome.at.lower(), "See above." if is_secret else failure_text(failed)
        maintenance.fail(turn.outcome, Failed(f"The hook {name} failed: {said}" if name in HOOKS else said))
    turn.run(to_end=True)
    summing_up.keep_failure(runner, roll, turn.outcome.state, turn.outcome.reason, is_secret)
    # After such an include Ansible may end the run before its summary, and even with success.
    runner.note_hook(runner.host, bool(turn.planned.hooks))
    return turn.result()


class _Turn:
    def __init__(self, runner: Runner, roll: str, plan: RunPlan | None = None) -> None:
        self.line = Line(runner, roll)
        self.line.attend()
        self.runner, self.name, self.settings = runner, roll, runner.settings()[0]
        self.plan, self.record = plan or state.run_plan(runner), state.record(runner)
        self.roll: Roll = getattr(self.plan.rollout, roll)
        self.planned = planned = self.roll.maintenance[runner.host]
        self.outcome = self.record.outcomes.setdefault(roll, Outcome())
        effort = pace.effort_of(self.record.plan, planned.disruption, planned.burns_in)
        turn = state.TURNS.get(runner)
        self.turn = turn if turn and turn.roll == roll else pace.Turn(roll, effort)

        self.kube, order = Kube(runner, self.settings, runner.host), planned.deeper.get(self.record.plan.disruption)
        timeouts = Timeouts.of(self.settings.variables())
        self.service = Service(self.kube, self.plan.run, timeouts, order or planned.order, planned.target)
        self.service.found, self.service.notes = self.turn.claim or self.service.found, self._notes
        self.service.timeouts = self._shortened(timeouts)
        runner.note_hook(runner.host, False)
        self.host = LinuxHost(runner, self.settings, self.record.plan, self.service.confirm)
        given = self.host, self.service, planned, self.plan, roll == "before_chart"
        if self.host.plan.action:
            self.change: maintenance.Change = ACTIONS[self.host.plan.action](*given)
        elif self.host.plan.platform and roll == "before_chart":
            self.change = talos.of(Gate(self.host, self.service, planned, self.plan.running_release))
        else:
            self.change = changes.of(*given)

    def _times(self) -> list[int]:
        return pace.measured(state.TURNS.all(self.runner).values(), self.turn.effort, self.plan.took)

    def _window(self) -> str | None:
        """A node that is out of service already may always be finished. `out` is for trouble that cannot wait."""
        # Only its claim shows how far an earlier run has come.
        is_out = self.service.found.is_touched if self.outcome.at != State.CLAIM.name else self.planned.is_unfinished
        is_exempt = is_out or self.plan.action == "out" or self.runner.is_check
        return None if is_exempt else self.settings.rollout.window

    def _shortened(self, found: Timeouts) -> Timeouts:
        if self.settings.rollout.max_waiting and self.plan.action != "out":
            found = replace(found, jobs=0)
        if hours := self._window():
            found = replace(found, jobs=min(found.jobs, max(int(pace.slack(hours, self._times(), time.time())), 0)))
        # One node has waited in vain for a slot, and the rest need not each wait as long.
        if any(it.code == "no_room" for left in state.LEFT.all(self.runner).values() for it in left.findings):
            found = replace(found, slot=0)
        return found

    def _notes(self) -> dict[str, object]:
        return {"took": {self.turn.effort: self._seconds()}} if self.outcome.has_begun else {}

    def _seconds(self) -> int:
        return round(time.time() - self.turn.began - self.turn.waited)

    def begin(self) -> Result:
        if not (self.host.plan.platform or self.host.plan.action or self.runner.is_check):
            # It takes a second or two, which the first nodes would spend out of service.
            self.runner.pack({call.module for call in self.host.calls()})
        if self._passes(self._require_window):
            width = min(self.roll.room, self.runner.variables.get("ansible_forks") or self.roll.room)
            self.kube.say(pace.progress(self.roll.places, self.runner.host, self.line.board(), width, self._times()))
            self.run(also_until=State.REVIEW)
            self.turn.began = time.time()
        if self.outcome.at == State.REVIEW.name:
            # The claim may have had to wait.
            self._passes(self._require_window, self._require_host)
        return self.go_on() | {"goes_on": not self.outcome.state}

    def _passes(self, *checks: Callable[[], None]) -> bool:
        try:
            for check in checks:
                check()
        except (Blocked, HostLost) as error:
            maintenance.fail(self.outcome, error, self.change.may_be_left)
            return False
        return True

    def _require_window(self) -> None:
        if (hours := self._window()) and pace.slack(hours, self._times(), time.time()) < 0:
            raise Blocked(pace.too_late(hours, self._times(), time.time()))

    def _require_host(self) -> None:
        if not (self.host.plan.platform or self.plan.action == "out" or self.runner.is_check):
            self.runner.boot_id()

    def run(self, to_end: bool = False, also_until: State | None = None) -> None:
        pauses = {*TASKS, *(HOOKS[name] for name in self._hooks() if name in HOOKS), *filter(None, [also_until])}
        pauses -= EMPTY.get(self.plan.action, set())
        is_draining, began = self.outcome.at == State.DRAIN.name, time.time()
        maintenance.run(self.change, self.service, self.runner.is_check, self.outcome, () if to_end else pauses)
        if is_draining and self.settings.drain.wait_for:
            self.turn.waited = max(time.time() - began - self.settings.drain.timeout, 0)
        if self.outcome.at.lower() in HOOKS and not self._passes(lambda: self._require_hook(self.outcome.at.lower())):
            return self.run(to_end) if self.outcome.at != State.ROLL_BACK.name else self._keep()
        return self._keep()

    def _hooks(self) -> dict[str, Hook]:
        """In check mode none runs, as a hook's tasks need not honour it."""
        return {} if self.runner.is_check else self.planned.hooks

    def _require_hook(self, name: str) -> None:
        if hooks.read((planned := self.planned.hooks[name]).path) != planned:
            raise Blocked(Finding("plan_changed", f"{planned.path} has changed since the plan.", "Run again."))

    def _keep(self) -> None:
        if self.outcome.state == State.DONE.value and self.outcome.has_begun and self.turn.seconds is None:
            self.turn.seconds = self._seconds()
            self._await_monitors()
        runner, end = self.runner, self.outcome.state
        self.record.plan, self.turn.claim, self.turn.is_over = self.host.plan, self.service.found, bool(end)
        if end in LEFT and self.outcome.left:
            state.LEFT.put(runner, self.outcome.left)
        elif end and end != State.DONE.value:
            # Before another node can take the canary's place.
            summing_up.keep_failure(runner, self.name, end, self.outcome.reason, runner.is_secret)
        state.keep(runner, self.record)
        state.TURNS.put(runner, self.turn)
        if end:
            self.line.leave(self.planned.kind if self.turn.seconds is not None else None)

    def _await_monitors(self) -> None:
        """A canary is back in service by now. For any other node, the run's last verification does this."""
        board, nodes = self.line.board(), self.planned.allocatable_after
        others = {it.host for it in self.roll.places if it.kind == self.planned.kind} - {*board.over, *board.at_work}
        is_served = nodes and self.planned.must_verify and not (self.change.stays_out or self.runner.is_check)
        if not (is_served and others) or self.planned.kind in board.proven:
            return
        is_before_chart = self.name == "before_chart"
        release = self.plan.running_release if is_before_chart else self.plan.release
        try:
            verify.require_monitors(self.kube, release, nodes, at_least=is_before_chart)
        except Blocked as error:
            self.outcome.state = State.FAILED.value
            self.outcome.reason = f"It was changed, and runs GPU pods. No further node was started.\n{error}"

    def go_on(self) -> Result:
        self.run()
        if self.outcome.state in LEFT:
            self.kube.say(f"{LEFT[self.outcome.state]}. {self.outcome.reason}")
        elif self.outcome.reason:
            return {"failed": True, "msg": self.outcome.reason}
        return self.result()

    def result(self) -> Result:
        """Names the hook that is due, with the variable that it gets."""
        outcome, node = self.outcome, self.host.plan
        is_failure = outcome.state not in ("", State.DONE.value)
        name = "on_failure" if is_failure else outcome.at.lower()
        if name not in self._hooks():
            return {}
        if is_failure:
            try:
                self._require_hook(name)
            except Blocked as error:
                self.runner.report({"warnings": [f"The hook on_failure is not run: {error}"]})
                return {}
        self.runner.note_hook(self.runner.host, True)
        about = {"name": name, "node": node.node, "action": self.plan.action, "change": self.planned.target}
        about |= {"disruption": self.planned.disruption, "result": outcome.state or None, "reason": outcome.reason}
        return {name: self.planned.hooks[name].path, "about": about | {"is_repeat": self.service.found.is_unfinished}}
