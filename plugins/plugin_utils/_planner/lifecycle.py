"""The one lifecycle of a node in maintenance, whatever its change. docs/design.md draws it."""

from __future__ import annotations

from dataclasses import dataclass
from enum import Enum, auto


class State(Enum):
    CLAIM = auto()
    # Plan again if another run has had the node meanwhile, and see whether anything is left to do.
    REVIEW = auto()
    DRAIN = auto()
    CHANGE = auto()
    VERIFY = auto()
    UNCORDON = auto()
    # The change has failed.
    ROLL_BACK = auto()
    VERIFY_ROLLBACK = auto()
    RETURN = auto()
    HOLD = auto()
    # This run has not changed the node. An earlier one may have left it half changed.
    WITHDRAW = auto()
    KEEP_OUT = auto()
    # The ends. Summaries and job results name them.
    DONE = "done"
    UNTOUCHED = "untouched"
    RETURNED = "returned"
    FAILED = "failed"
    HELD = "held"
    STOPPED = "stopped"
    LOST = "lost"


class Event(Enum):
    OK = auto()
    # There was nothing to change, or nothing to undo.
    NOTHING = auto()
    UNFINISHED = auto()
    # The others are failures. One that a state does not list counts as FAILED.
    FAILED = auto()
    # The host's connection broke.
    LOST = auto()
    # The change was refused before it began.
    REFUSED = auto()
    # No rollback can help.
    BROKEN = auto()


# A step may still be running on a lost host, and a rollback would race with it.
_OF_A_CHANGE = {
    Event.FAILED: State.ROLL_BACK,
    Event.LOST: State.LOST,
    Event.REFUSED: State.WITHDRAW,
    Event.BROKEN: State.HOLD,
}
TRANSITIONS: dict[State, dict[Event, State]] = {
    State.CLAIM: {Event.OK: State.REVIEW, Event.FAILED: State.UNTOUCHED},
    State.REVIEW: {Event.OK: State.DRAIN, Event.NOTHING: State.UNCORDON, Event.FAILED: State.WITHDRAW},
    State.DRAIN: {Event.OK: State.CHANGE, Event.FAILED: State.WITHDRAW},
    State.CHANGE: {Event.OK: State.VERIFY, **_OF_A_CHANGE},
    State.VERIFY: {Event.OK: State.UNCORDON, **_OF_A_CHANGE},
    State.UNCORDON: {Event.OK: State.DONE, Event.FAILED: State.STOPPED},
    State.ROLL_BACK: {Event.OK: State.VERIFY_ROLLBACK, Event.FAILED: State.HOLD},
    State.VERIFY_ROLLBACK: {Event.OK: State.RETURN, Event.FAILED: State.HOLD},
    State.RETURN: {Event.OK: State.RETURNED, Event.NOTHING: State.FAILED, Event.FAILED: State.HOLD},
    # The drain's cordon stays, even if the cluster does not take the note.
    State.HOLD: {Event.OK: State.HELD, Event.FAILED: State.HELD},
    State.WITHDRAW: {Event.OK: State.UNTOUCHED, Event.UNFINISHED: State.KEEP_OUT, Event.FAILED: State.STOPPED},
    State.KEEP_OUT: {Event.OK: State.HELD, Event.FAILED: State.STOPPED},
}


@dataclass
class Outcome:
    # The value of the State in which it ended.
    state: str
    # Each failure on the way.
    reason: str = ""
    # Whether the node's change was begun.
    has_begun: bool = False


def after(state: State, event: Event) -> State:
    return TRANSITIONS[state].get(event) or TRANSITIONS[state][Event.FAILED]
