"""One Talos node's change, from taking its turn to giving it back."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from .talos_rollout import REFUSED, Change

# Moves the Node to a state, as _node_service does.
Move = Callable[..., dict[str, Any]]


def run(change: Change, move: Move, await_ready: Callable[[], str | None]) -> None:
    """A stale plan needs no care here, as the change itself reads the node again."""
    taken = move(state="take", target=change.work.get("installer", ""))
    if taken.get("failed"):
        change.problem = taken["msg"]
        return
    is_touched = taken["is_unfinished"]
    change.problem = _problem(move(state="out"))
    if not change.problem:
        change.run()
        is_touched = is_touched or (change.changed and not REFUSED.search(change.problem or ""))
        change.problem = change.problem or await_ready()
    if change.problem and is_touched:
        held = _problem(move(state="hold", reason=change.problem))
        change.problem += f" {held or 'The node stays cordoned until a run has verified it.'}"
    elif change.problem:
        move(state="back", failed=True, reason=change.problem)
    else:
        change.problem, change.changed = _problem(move(state="back")), True


def _problem(result: dict[str, Any]) -> str | None:
    return str(result["msg"]) if result.get("failed") else None
