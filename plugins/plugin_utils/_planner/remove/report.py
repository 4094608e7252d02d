"""A removal's plan and its summary, as text for people."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import Any

from ..._model.findings import Finding, merged, some
from ..._model.node_plan import NodePlan
from ..reports.plan import table, wrap

COLUMNS = ("NODES", "BEFORE", "AFTER", "LEFT TO DO")


def _findings(kind: str, found: Iterable[Finding]) -> list[list[str]]:
    return [
        [
            f"{kind} {finding.code}" + (f" on {some(finding.nodes)}" if finding.nodes else ""),
            *wrap(finding.message),
            *wrap(finding.fix and f"Fix: {finding.fix}"),
        ]
        for finding in merged(found)
    ]


def _text(sections: list[list[str]]) -> str:
    return "\n" + "\n\n".join("\n".join(lines) for lines in sections) + "\n"


def render(nodes: list[NodePlan], cluster_steps: list[str], warnings: list[Finding], blockers: list[Finding]) -> str:
    groups: dict[tuple[str, ...], list[str]] = {}
    for node in nodes:
        if node.steps or not node.blockers:
            groups.setdefault((node.disruption, *node.steps), []).append(node.name)
    sections = [
        [f"{some(names)} (disruption: {disruption})", *(f"  - {step}" for step in steps)]
        if steps
        else [f"{some(names)}: nothing to remove"]
        for (disruption, *steps), names in groups.items()
    ]
    if cluster_steps:
        sections.append(["The cluster, when no node needs it any more", *(f"  - {step}" for step in cluster_steps)])
    return _text(sections + _findings("WARNING", warnings) + _findings("BLOCKER", blockers))


def _has(driver: str | None, toolkit: str | None) -> str:
    return ", ".join(f"{name} {found}" for name, found in (("driver", driver), ("toolkit", toolkit)) if found) or "-"


def _row(node: NodePlan, outcome: dict[str, str] | None, is_check: bool, leaves: bool) -> tuple[str, ...]:
    before = _has(node.found_driver, node.toolkit["version"])
    if node.steps and (is_check or not outcome):
        return before, "unchanged", "run without --check" if is_check else "run again"
    if outcome and outcome["state"] != "removed":
        return before, outcome["state"], "correct the failure below, and run again"
    work = node.work.get("remove", {})
    # The operator's driver pod unloads its module when it ends.
    gone = [*work.get("gone", []), *(["driver"] if leaves and work.get("has_operators_driver") else [])]
    after = _has(
        None if "driver" in gone else node.found_driver, None if "toolkit" in gone else node.toolkit["version"]
    )
    return before, after, "see below" if any(found.code == "left_behind" for found in node.warnings) else "nothing"


def summary(
    nodes: list[NodePlan],
    outcomes: dict[str, dict[str, str]],
    cluster: str,
    warnings: list[Finding],
    is_check: bool,
    unreachable: Sequence[str] = (),
    leaving: Sequence[str] = (),
) -> str:
    """`outcomes` has the `state` and the `reason` of each host whose turn has come. `leaving` leave the release."""
    groups: dict[tuple[str, ...], list[str]] = {}
    for node in nodes:
        groups.setdefault(_row(node, outcomes.get(node.host), is_check, node.host in leaving), []).append(node.name)
    rows = [(some(names, 3), *cells) for cells, names in groups.items()]
    rows += [(some(list(unreachable), 3), "unknown", "unreachable", "run again when it is back")] if unreachable else []
    failures = [[f"FAILED on {host}", *wrap(found["reason"])] for host, found in outcomes.items() if found["reason"]]
    left = [finding for finding in warnings if finding.code in ("left_behind", "release_stays")]
    return _text([table(COLUMNS, rows), *([wrap(cluster)] if cluster else []), *_findings("LEFT", left), *failures])


def cluster_outcome(steps: list[str], result: dict[str, Any], is_check: bool) -> str:
    if not steps:
        return ""
    if result.get("failed"):
        return f"The cluster's removal failed: {result.get('msg')}"
    if is_check or "teardown" not in result:
        return "The release and the cluster's objects are still there."
    return f"Done in the cluster: {'; '.join(result['teardown']['steps'])}."
