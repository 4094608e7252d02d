"""Take one node through the lifecycle. Upgrades, patches, Talos, removal and the rest differ only in their Change."""

from __future__ import annotations

from collections.abc import Callable, Collection
from typing import Protocol, cast

from ..._model.findings import Blocked
from ..._model.left import Left, unreachable
from ..._model.results import HostLost
from ..._planner import lifecycle
from ..._planner.lifecycle import Event, Outcome, State
from .service import Service


class Ended(Exception):
    """A failure for which a rollback is needless, or of no use."""

    def __init__(self, message: str, event: Event) -> None:
        super().__init__(message)
        self.event = event


class Unhealthy(Blocked):
    """The node must stay out of service until it is repaired."""


class Change(Protocol):
    """Any exception is a failure."""

    # Why the node stays out of service afterwards.
    stays_out: str | None = None
    # Whether the others can go on without it.
    may_be_left: bool = True

    def review(self, is_stale: bool) -> bool:
        """Whether anything is left to do. `is_stale` says that another run has had the node since the plan."""
        return True

    def prepare(self) -> None:
        return

    def before(self) -> None:
        """The node is drained, and not yet changed."""
        return

    def apply(self) -> None: ...

    def verify(self) -> None: ...

    def roll_back(self) -> bool:
        """Whether there was anything to go back to."""
        return False

    def verify_rollback(self) -> None:
        self.verify()


def run(
    change: Change, service: Service, is_check: bool, outcome: Outcome | None = None, until: Collection[State] = ()
) -> Outcome:
    """From where `outcome` has come to, as far as the next of the states `until`, or to the end."""
    outcome = outcome or Outcome()
    actions = _actions(change, service, outcome)
    if is_check:
        actions |= dict.fromkeys((State.PREPARE, State.VERIFY, State.ROLL_BACK, State.VERIFY_ROLLBACK), lambda: None)
    while not outcome.state:
        try:
            _move(outcome, actions.get(State[outcome.at], lambda: None)() or Event.OK)
        # Also a fault of our own must not strand the node.
        except Exception as error:
            fail(outcome, error, change.may_be_left)
        if State[outcome.at] in until:
            break
    return outcome


def fail(outcome: Outcome, error: Exception, may_be_left: bool = False) -> None:
    """The state that was under way has failed."""
    event = Event.LOST if isinstance(error, HostLost) else error.event if isinstance(error, Ended) else Event.FAILED
    if isinstance(error, Unhealthy):
        event, outcome.left = Event.UNHEALTHY, Left.of(error.findings)
    elif may_be_left and Event.UNFIT in lifecycle.TRANSITIONS[State[outcome.at]]:
        is_lost = event == Event.LOST and State[outcome.at] in (State.REVIEW, State.PREPARE)
        outcome.left = Left.of([unreachable(str(error))] if is_lost else getattr(error, "findings", []))
        event = Event.UNFIT if outcome.left else event
    outcome.reason += ("\nThen, going back: " if outcome.reason else "") + (str(error) or repr(error))
    _move(outcome, event)


def _move(outcome: Outcome, event: Event) -> None:
    state = lifecycle.after(State[outcome.at], event)
    outcome.at, outcome.state = state.name, "" if state in lifecycle.TRANSITIONS else str(state.value)


def _actions(change: Change, service: Service, outcome: Outcome) -> dict[State, Callable[[], Event | None]]:
    """The hooks' states have none. A run that has a hook stops at its state, and Ansible runs it."""
    has_undone = False

    def apply() -> None:
        change.before()
        outcome.has_begun = True
        change.apply()

    def roll_back() -> None:
        nonlocal has_undone
        service.begin_rollback(outcome.reason)
        has_undone = change.roll_back()

    def give_back(event: Event | None = None) -> Event | None:
        service.give_back(outcome.reason)
        return event

    def set_aside() -> None:
        (found,) = cast(Left, outcome.left).findings
        service.set_aside(found.message, found.code)

    return {
        State.CLAIM: service.claim,
        State.REVIEW: lambda: (
            None if change.review(service.found.is_stale) or service.found.is_unfinished else Event.NOTHING
        ),
        State.PREPARE: change.prepare,
        State.DRAIN: service.drain,
        State.CHANGE: apply,
        State.VERIFY: lambda: Event.STAYS_OUT if change.stays_out else change.verify(),
        State.UNCORDON: give_back,
        State.PARK: lambda: service.park(str(change.stays_out)),
        State.SET_ASIDE: set_aside,
        State.SET_ASIDE_UNDONE: set_aside,
        State.ROLL_BACK: roll_back,
        State.VERIFY_ROLLBACK: change.verify_rollback,
        State.RETURN: lambda: give_back(None if has_undone else Event.NOTHING),
        State.HOLD: lambda: service.hold(outcome.reason),
        State.WITHDRAW: lambda: Event.UNFINISHED if service.found.is_unfinished else give_back(),
        State.STEP_BACK: lambda: Event.UNFINISHED if service.found.is_touched else service.give_back(""),
        State.KEEP_OUT: lambda: service.hold(outcome.reason),
    }
