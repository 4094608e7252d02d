"""What the planner has decided for a node, and what its claim has found."""

from __future__ import annotations

from typing import NamedTuple, TypedDict

from ..nodes import drain_rules


class _Rare(TypedDict, total=False):
    # Also a node that is out or down is admitted.
    takes_any: bool


class Order(drain_rules.Rules, _Rare):
    node: str
    # Its pods would be harmed, and it is not to be drained.
    must_be_idle: bool
    pause: bool
    # The labels that are not paused.
    keep: list[str]
    operands: list[str]
    is_operators: bool
    machine: dict[str, str]
    ends_controller: bool
    # What the plan saw: the node's ids, its Lease's `turn`, and the latest failure.
    seen: dict[str, str | None]


class Claim(NamedTuple):
    # Another run has had the node since the plan, or has left it half changed.
    is_stale: bool
    is_unfinished: bool
    # Whether an earlier run has come as far as to change the host.
    is_touched: bool = False
    baseline: dict[str, list[str]] | None = None
