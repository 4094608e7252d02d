"""The nodes that a run passes by. One node's trouble skips that node, and the others go on."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass

from .findings import Finding

# Each state that summaries and job results name, with the codes that lead to it. Any other blocker stops everyone.
STATES = {
    "out": ("node_out",),
    "unreachable": ("host_unreachable",),
    "unsupported": ("action_unsupported", "reload_impossible"),
    "broken": (
        *("node_not_ready", "node_unproven", "gpu_lost", "no_gpu", "driver_broken", "runtime_down"),
        *("host_unreadable", "talos_unreadable", "disk_full", "not_writable", "packages_broken", "download_failed"),
        *("prebuild_failed", "remedy_refused", "rdma_port_down"),
    ),
    "busy": (
        "node_busy",
        "domain_busy",
        "drain_timeout",
        "drain_bare_pod",
        "drain_emptydir",
        "drain_two_budgets",
        "drain_budget_never",
    ),
    # Only a node's turn finds this, and leaves it cordoned.
    "unhealthy": ("gpu_unhealthy", "gpu_needs_service"),
    "postponed": ("outside_window", "no_room", "not_in_approval", "updates_changed"),
}


@dataclass
class Left:
    state: str
    findings: list[Finding]

    @classmethod
    def of(cls, findings: Iterable[Finding], states: Iterable[str] = tuple(STATES)) -> Left | None:
        """For the first of these states that a finding leads to."""
        given = list(findings)
        found = (cls(state, [it for it in given if it.code in STATES[state]]) for state in states)
        return next((left for left in found if left.findings), None)


def unreachable(said: str) -> Finding:
    return Finding("host_unreachable", said, "Run again when it is back.")
