"""Take one node through the lifecycle. Upgrades, moves, MIG, Talos and removal differ only in their Change."""

from __future__ import annotations

from collections.abc import Callable
from typing import Protocol

from ..._model.results import HostLost
from ..._planner import lifecycle
from ..._planner.lifecycle import Event, Outcome, State
from .service import Service


class Ended(Exception):
    """A failure for which a rollback is needless, or of no use."""

    def __init__(self, message: str, event: Event) -> None:
        super().__init__(message)
        self.event = event


class Change(Protocol):
    """Any exception is a failure."""

    def review(self, is_stale: bool) -> bool:
        """Whether anything is left to do. `is_stale` says that another run has had the node since the plan."""
        return True

    def apply(self) -> None: ...

    def verify(self) -> None: ...

    def roll_back(self) -> bool:
        """Whether there was anything to go back to."""
        return False

    def verify_rollback(self) -> None:
        self.verify()


def run(change: Change, service: Service, is_check: bool) -> Outcome:
    outcome, has_undone = Outcome(""), False

    def apply() -> None:
        outcome.has_begun = True
        change.apply()

    def roll_back() -> None:
        nonlocal has_undone
        service.begin_rollback(outcome.reason)
        has_undone = change.roll_back()

    def give_back(event: Event | None = None) -> Event | None:
        service.give_back(outcome.reason)
        return event

    actions: dict[State, Callable[[], Event | None]] = {
        State.CLAIM: service.claim,
        State.REVIEW: lambda: (
            None if change.review(service.found.is_stale) or service.found.is_unfinished else Event.NOTHING
        ),
        State.DRAIN: service.drain,
        State.CHANGE: apply,
        State.VERIFY: change.verify,
        State.UNCORDON: give_back,
        State.ROLL_BACK: roll_back,
        State.VERIFY_ROLLBACK: change.verify_rollback,
        State.RETURN: lambda: give_back(None if has_undone else Event.NOTHING),
        State.HOLD: lambda: service.hold(outcome.reason),
        State.WITHDRAW: lambda: Event.UNFINISHED if service.found.is_unfinished else give_back(),
        State.KEEP_OUT: lambda: service.hold(outcome.reason),
    }
    if is_check:
        actions |= dict.fromkeys((State.VERIFY, State.ROLL_BACK, State.VERIFY_ROLLBACK), lambda: None)
    state = State.CLAIM
    while state in actions:
        try:
            event = actions[state]() or Event.OK
        # Also a fault of our own must not strand the node.
        except Exception as error:
            event = (
                Event.LOST if isinstance(error, HostLost) else error.event if isinstance(error, Ended) else Event.FAILED
            )
            outcome.reason += ("\nThen, going back: " if outcome.reason else "") + (str(error) or repr(error))
        state = lifecycle.after(state, event)
    outcome.state = state.value
    return outcome
