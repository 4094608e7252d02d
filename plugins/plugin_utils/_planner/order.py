"""The order in which nodes change: what was cut off, and then the idle nodes first, each kind after its canary."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from enum import IntEnum, auto

from .._model.document import Batch


class Rank(IntEnum):
    # Out of service already, so it needs no room.
    OUT = auto()
    UNFINISHED = auto()
    # It has waited for its jobs to end, and now stands empty behind its cordon.
    EMPTIED = auto()
    IDLE = auto()
    HAS_PODS = auto()
    # A bad image must not reach etcd first.
    CONTROL_PLANE = auto()
    HAS_JOBS = auto()
    AILING = auto()


@dataclass(frozen=True)
class Place:
    host: str
    rank: Rank
    # One canary speaks for all that have the same.
    kind: str
    goes_alone: bool = False
    # Those of one NVLink domain follow each other.
    domain: str | None = None


@dataclass
class Board:
    """How far a roll has come."""

    # Each with the process of its latest task.
    at_work: dict[str, int] = field(default_factory=dict)
    over: list[str] = field(default_factory=list)
    # The kinds of which a node has been changed and verified.
    proven: list[str] = field(default_factory=list)


def _by_domain(places: list[Place]) -> list[Place]:
    """Each goes when the last of its domain does."""
    ranks = {it.domain: it.rank for it in sorted(places, key=lambda it: it.rank) if it.rank < Rank.AILING}
    return [
        replace(it, rank=ranks[it.domain]) if it.domain and Rank.UNFINISHED < it.rank < Rank.AILING else it
        for it in places
    ]


def line(places: list[Place], room: int) -> tuple[list[Place], list[Batch]]:
    """In order, and as they would go together if all took equally long."""
    ranked = {place.host: place for place in _by_domain(places)}
    batches = _batches(list(ranked.values()), room)
    return [ranked[host] for batch in batches for host in batch["hosts"]], batches


def _batches(places: list[Place], room: int) -> list[Batch]:
    found: list[Batch] = []
    tried: set[str] = set()
    tiers: dict[Rank, list[Place]] = {}
    for place in sorted(places, key=lambda place: (place.rank, place.domain or "")):
        tiers.setdefault(Rank.IDLE if place.rank == Rank.EMPTIED else place.rank, []).append(place)
    for rank, members in tiers.items():
        firsts = {place.kind: place for place in reversed(members) if place.kind not in tried}
        canaries = [place for place in members if firsts.get(place.kind) is place and rank > Rank.UNFINISHED]
        size = len(members) if rank == Rank.OUT else room
        found += _cut(canaries, size, True)
        found += _cut([place for place in members if place not in canaries], size, False)
        tried |= firsts.keys()
    return found


def _cut(places: list[Place], size: int, are_canaries: bool) -> Iterator[Batch]:
    together = [place.host for place in places if not place.goes_alone]
    groups = [together[start : start + size] for start in range(0, len(together), size)]
    for hosts in (*groups, *([place.host] for place in places if place.goes_alone)):
        yield {"hosts": hosts, "canary": are_canaries}


def may_begin(host: str, places: list[Place], room: int, board: Board) -> bool:
    """A host waits only for those at work and those before it, so the line always moves."""
    over = set(board.over)
    at_work = [place for place in places if place.host in board.at_work]
    waiting = [place for place in places if place.host not in over and place.host not in board.at_work]
    own = next(place for place in waiting if place.host == host)
    # If a planned canary is passed by, the next of its kind takes its place.
    on_trial = {place.kind for place in at_work} - set(board.proven)

    def awaits_canary(place: Place) -> bool:
        return place.rank > Rank.UNFINISHED and place.kind in on_trial

    def lets_pass(place: Place) -> bool:
        return awaits_canary(place) and place.rank == own.rank and not (place.domain or own.domain or own.goes_alone)

    if awaits_canary(own) or not all(map(lets_pass, waiting[: waiting.index(own)])):
        return False
    if any(place.goes_alone or own.goes_alone or _comes_first(place, own) for place in at_work):
        return False
    return own.rank == Rank.OUT or len(at_work) < room


def _comes_first(place: Place, other: Place) -> bool:
    """What an earlier run left must pass before anything else is tried."""
    return place.rank <= Rank.UNFINISHED and place.rank < other.rank
