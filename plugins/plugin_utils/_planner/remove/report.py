"""A removal's plan and its summary, as text for people."""

from __future__ import annotations

from collections.abc import Iterable, Sequence

from ..._model.findings import Finding, as_data, merged, some
from ..._model.node_plan import NodePlan
from ..lifecycle import Outcome, State
from ..reports.plan import bullets, finding_lines, paragraphs, table, wrap
from .fleet import Removal

COLUMNS = ("NODES", "BEFORE", "AFTER", "LEFT TO DO")
FAILURES = {
    State.UNTOUCHED: "stopped",
    State.FAILED: "partly removed",
    State.HELD: "cordoned",
    State.LOST: "cordoned",
    State.STOPPED: "out of service",
}


def _findings(kind: str, found: Iterable[Finding]) -> list[list[str]]:
    return [finding_lines(kind, finding) for finding in as_data(merged(found))]


def render(nodes: list[NodePlan], cluster_steps: list[str], warnings: list[Finding], blockers: list[Finding]) -> str:
    groups: dict[tuple[str, ...], list[str]] = {}
    for node in nodes:
        if node.steps or not node.blockers:
            groups.setdefault((node.disruption, *node.texts), []).append(node.name)
    sections = [
        [f"{some(names)} (disruption: {disruption})", *bullets(steps)]
        if steps
        else [f"{some(names)}: nothing to remove"]
        for (disruption, *steps), names in groups.items()
    ]
    if cluster_steps:
        sections.append(["The cluster, when no node needs it any more", *bullets(cluster_steps)])
    return paragraphs(sections + _findings("WARNING", warnings) + _findings("BLOCKER", blockers))


def _has(driver: str | None, toolkit: str | None) -> str:
    return ", ".join(f"{name} {found}" for name, found in (("driver", driver), ("toolkit", toolkit)) if found) or "-"


def _row(node: NodePlan, removal: Removal, outcome: Outcome | None, is_check: bool) -> tuple[str, str, str]:
    driver, toolkit, departure = node.found_driver, node.toolkit["version"], removal.departures.get(node.host)
    before = _has(driver, toolkit)
    if departure and (is_check or not outcome):
        return before, "unchanged", "run without --check" if is_check else "run again"
    if outcome and outcome.state != State.DONE.value:
        return before, FAILURES[State(outcome.state)], "correct the failure below, and run again"
    work = node.work["remove"].actions if "remove" in node.work else {}
    # The operator's driver pod unloads its module when it ends.
    is_unloaded = departure and departure.leaves_release and work.get("has_operators_driver")
    gone = work.get("gone", [])
    after = _has(None if is_unloaded or "driver" in gone else driver, None if "toolkit" in gone else toolkit)
    has_leftovers = any(found.code == "left_behind" and node.name in found.nodes for found in removal.warnings)
    return before, after, "see below" if has_leftovers else "nothing"


def summary(
    nodes: list[NodePlan],
    removal: Removal,
    outcomes: dict[str, Outcome],
    cluster: str,
    is_check: bool,
    unreachable: Sequence[str] = (),
) -> str:
    """`outcomes` has each host whose maintenance has begun, and `cluster` says what became of the release."""
    groups: dict[tuple[str, ...], list[str]] = {}
    for node in nodes:
        groups.setdefault(_row(node, removal, outcomes.get(node.host), is_check), []).append(node.name)
    rows = [(some(names, 3), *cells) for cells, names in groups.items()]
    rows += [(some(list(unreachable), 3), "unknown", "unreachable", "run again when it is back")] if unreachable else []
    failures = [[f"FAILED on {host}", *wrap(found.reason)] for host, found in outcomes.items() if found.reason]
    left = [finding for finding in removal.warnings if finding.code in ("left_behind", "release_stays")]
    return paragraphs(
        [table(COLUMNS, rows), *([wrap(cluster)] if cluster else []), *_findings("LEFT", left), *failures]
    )
