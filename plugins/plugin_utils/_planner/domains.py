"""The nodes of one NVLink domain share memory only while their drivers have the same version."""

from __future__ import annotations

from collections.abc import Iterator

from .._host.rdma import imex
from .._model.facts import Cluster
from .._model.findings import Finding, some
from .._model.left import Left
from .._model.node_marks import DRIVER_VERSION_LABEL, is_unfinished, kept_out
from .._model.node_plan import NodePlan


def changing(nodes: list[NodePlan]) -> dict[str, list[NodePlan]]:
    """By domain, the nodes that get another driver."""
    found: dict[str, list[NodePlan]] = {}
    for node in nodes:
        if node.domain and node.found_driver not in (None, node.driver["version"]):
            found.setdefault(node.domain, []).append(node)
    return found


def waiting(nodes: list[NodePlan], busy: dict[str, Left], cluster: Cluster) -> dict[str, Left]:
    """Those that wait for a busy node of their domain. One that is split already is better finished."""
    found: dict[str, Left] = {}
    for domain, members in changing(nodes).items():
        live = [it for it in cluster["nodes"].values() if imex.domain_of(it) == domain]
        is_split = any(is_unfinished(it) and not kept_out(it) for it in live) or any(
            it["labels"].get(DRIVER_VERSION_LABEL) == members[0].driver["version"] for it in live
        )
        if not is_split and (names := [node.name for node in members if node.host in busy]):
            message = f"Its NVLink domain changes its driver as a whole, and waits for {some(names)}."
            fix = f"Run again when they are idle. With gpu_rollout_max_waiting={len(members)}, all empty together."
            others = (node.host for node in members if node.host not in busy and not node.blockers)
            found |= {host: Left("busy", [Finding("domain_busy", message, fix)]) for host in others}
    return found


def first_in_line(line: list[NodePlan], places: int, unplaced: list[NodePlan], busy: dict[str, Left]) -> list[NodePlan]:
    """Which of `line` get the places to empty. An idle node gets one only once its domain's busy ones all have."""
    idle = {host for host, left in busy.items() if left.findings[0].code == "domain_busy"}
    first = [node for node in line if node.host not in idle][:places]
    stuck = {node.domain for node in unplaced if node.host not in idle and node not in first}
    return (first + [node for node in line if node.host in idle and node.domain not in stuck])[:places]


def costs(nodes: list[NodePlan], cluster: Cluster, room: int) -> Iterator[Finding]:
    for domain, members in changing(nodes).items():
        names, version = [node.name for node in members], members[0].driver["version"]
        live = {name: it for name, it in cluster["nodes"].items() if imex.domain_of(it) == domain and name not in names}
        behind = [name for name, it in live.items() if it["labels"].get(DRIVER_VERSION_LABEL) != version]
        if len(members) == 1 and not behind:
            continue
        message = (
            f"These nodes share an NVLink domain, and take {1 + -(-(len(members) - 1) // room)} batches to change. "
            "Until all have, no job can span old and new drivers."
        )
        message += f" The domain stays split, as this run does not change {some(behind)}." if behind else ""
        fix = f"With gpu_max_unavailable={len(members)}, the rest follow their canary at once."
        yield Finding("domain_split", message, "Run it on those too." if behind else fix, names)
