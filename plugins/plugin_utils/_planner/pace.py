"""How long a node takes, how long the rest will, and whether the next one still fits into the window."""

from __future__ import annotations

import math
from collections.abc import Iterable
from dataclasses import dataclass

from ...module_utils._kube.maintenance.orders import Claim
from .._model.findings import Finding
from .._model.node_plan import NodePlan
from .._settings import window
from .order import Board, Place

# Until one has been measured.
ASSUMED_SECONDS = 900


@dataclass
class Turn:
    """A node's latest pass through the lifecycle."""

    roll: str
    # Changes of one effort take about as long.
    effort: str
    # When it had its slot.
    began: float = 0
    claim: Claim | None = None
    # For jobs. That says nothing about the next node.
    waited: float = 0
    is_over: bool = False
    # Set once it has been changed and verified.
    seconds: int | None = None


def effort_of(node: NodePlan, disruption: str, burns_in: bool) -> str:
    """A reload is planned as a reboot at worst, but its time says nothing about one."""
    how = "reload" if disruption == node.disruption == "reboot" and not node.will_reboot else disruption
    return f"{'patch' if node.action == 'patch' else 'change'} with {how}" + " and a burn-in" * burns_in


def measured(turns: Iterable[Turn], effort: str, earlier: dict[str, int]) -> list[int]:
    """In this run, or else what was typical of earlier ones."""
    found = [turn.seconds for turn in turns if turn.seconds is not None and turn.effort == effort]
    return found or ([earlier[effort]] if effort in earlier else [])


def in_words(seconds: float) -> str:
    minutes = max(round(seconds / 60), 1)
    return f"{minutes} min" if minutes < 100 else f"{round(minutes / 60)} h"


def progress(places: list[Place], host: str, board: Board, width: int, times: list[int]) -> str:
    """As the host begins. `width` nodes can be at work at once."""
    begun = {*board.over, *board.at_work} - {host}
    left = [place for place in places if place.host not in begun]
    alone = sum(place.goes_alone for place in left)
    # Nodes that wait for a canary can fill no slot.
    kinds = [place.kind for place in left if place.kind not in board.proven and not place.goes_alone]
    canaries = len(set(kinds)) if len(set(kinds)) < len(kinds) else 0
    rounds = alone + math.ceil(canaries / width) + math.ceil((len(left) - alone - canaries) / width)
    estimate = f", about {in_words(rounds * sum(times) / len(times))} left" if times else ""
    return f"node {len(places) - len(left) + 1} of {len(places)}{estimate}"


def slack(hours: str, times: list[int], now: float) -> float:
    """The seconds that a node could lose, and still finish inside the window."""
    return window.seconds_left(hours, now) - max(times, default=ASSUMED_SECONDS)


def too_late(hours: str, times: list[int], now: float) -> Finding:
    message = "gpu_rollout_window is closed."
    if window.seconds_left(hours, now):
        message = (
            f"gpu_rollout_window closes too soon for a node that takes {in_words(max(times, default=ASSUMED_SECONDS))}."
        )
    return Finding("outside_window", message, "Run again in the next one.")
