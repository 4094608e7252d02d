"""What a run has come to on each node: before, after, and what is left to do."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from typing import Any

from ..._model.findings import some
from ..._model.node_plan import NodePlan
from ..rollout import Rollout
from .plan import table, wrap

STAGES = ("hosts", "early", "talos", "okd", "cluster", "late", "verify")
COLUMNS = ("NODES", "BEFORE", "AFTER", "RESULT", "LEFT TO DO")
AGAIN = "correct the cause, and run again"
# For each way in which a turn can end: whether the node has its old driver for certain, the result, and what is left.
FAILURES = {
    "untouched": (True, "not changed", AGAIN),
    "returned": (True, "failed, and went back", "choose another version, or correct the cause"),
    "failed": (False, "failed, in service", AGAIN),
    "held": (False, "FAILED, OUT OF SERVICE", "repair it, and run again; that uncordons it"),
    "stopped": (False, "failed", AGAIN),
    "lost": (False, "lost", "run again when it is back; until then it may stay cordoned"),
    # Already when the run was planned.
    "unreachable": (False, "unreachable, not changed", "run again when it is back"),
}
# A turn that could neither give its node back nor hold it, as when the cluster refuses the credentials.
CUT_SHORT = f"{AGAIN}; until then it may stay cordoned"
UNREAD = {"before": "unknown", "after": "unknown", "stages": []}


def expectations(
    nodes: list[NodePlan], rollout: Rollout, by_cluster: Collection[str] = ()
) -> dict[str, dict[str, Any]]:
    """`by_cluster` has the Nodes whose labels or NVIDIA pods the cluster's stage changes."""

    def stages(node: NodePlan) -> list[str]:
        taken = {"hosts": node.host in at_once, "early": node.host in rollout.early.turns}
        taken |= {
            str(node.platform): bool(node.steps and not node.late),
            "late": bool(node.late),
            "cluster": node.node in by_cluster,
        }
        return [stage for stage in STAGES if taken.get(stage)]

    at_once = set(rollout.at_once)
    return {
        node.host: {
            "before": node.found_driver or ("none" if node.steps and not node.platform else _driver(node)),
            "after": _driver(node),
            "stages": stages(node),
        }
        for node in nodes
    }


def with_unreachable(
    expected: dict[str, dict[str, Any]], failures: dict[str, dict[str, Any]], hosts: list[str]
) -> tuple[dict[str, dict[str, Any]], dict[str, dict[str, Any]]]:
    """Both, with the hosts that were never planned."""
    return expected | dict.fromkeys(hosts, UNREAD), failures | {
        host: {"state": "unreachable", "reason": ""} for host in hosts
    }


def _driver(node: NodePlan) -> str:
    return node.driver["version"] or node.driver["source"] or "-"


def _row(expected: dict[str, Any], done: list[str], failure: dict[str, Any] | None, stage: str) -> tuple[str, ...]:
    before, after, stages = expected["before"], expected["after"], expected["stages"]
    # In a roll each host has its own turn. Any other stage is over for all hosts that did not fail in it.
    over = [found for found in stages if found in done or (found not in ("early", "late") and _reached(stage, found))]
    has_moved = bool(over) and over[0] == stages[0]
    if failure:
        has_old_driver, result, left = FAILURES[failure["state"]]
        if failure["state"] == "stopped" and stage in ("early", "late", "talos"):
            left = CUT_SHORT
        # One task ran for all hosts, and its failure may be any one node's.
        if failure.get("is_shared") and failure["state"] == "stopped":
            result = "not verified" if stage == "verify" else "not finished"
        is_known = has_old_driver or stage in ("cluster", "verify") or before == after
        now = after if has_moved and stage != stages[0] else before if is_known else "unknown"
        return before, now, result, left
    if over != stages:
        return before, after if has_moved else before, "not finished" if over else "not changed", "run again"
    result = "changed" if stages else "unchanged"
    return before, after, *((f"{result}, verified", "nothing") if stage == "verify" else (result, "run again"))


def states(
    expected: dict[str, dict[str, Any]], done: dict[str, list[str]], failures: dict[str, dict[str, Any]], stage: str
) -> dict[str, str]:
    """Each host's result in one word: a key of FAILURES, "changed", "unchanged", or "waiting" if the run stopped."""

    def state(host: str) -> str:
        if host in failures:
            return str(failures[host]["state"])
        *_drivers, result, left = _row(expected[host], done.get(host, []), None, stage)
        return result.partition(",")[0] if left == "nothing" else "waiting"

    return {host: state(host) for host in expected}


def _reached(stage: str, other: str) -> bool:
    return STAGES.index(stage) >= STAGES.index(other)


def _explanations(failures: dict[str, dict[str, Any]]) -> list[str]:
    """Each cause once, with the hosts that met it. A task that ran once for all hosts is no one host's."""
    hosts_of: dict[tuple[str, str, str], list[str]] = {}
    for host, failure in failures.items():
        for found in failure.get("explained", []):
            hosts = hosts_of.setdefault((found["code"], found["cause"], found["fix"]), [])
            if host not in hosts and not failure.get("is_shared"):
                hosts.append(host)
    lines = []
    for (code, cause, fix), hosts in hosts_of.items():
        lines += [
            "",
            f"Why it failed{f' on {some(hosts, 3)}' if hosts else ''} ({code})",
            *wrap(f"{cause}\nFix: {fix}"),
        ]
    return lines


def _cluster(steps: Sequence[str], failures: dict[str, dict[str, Any]], stage: str) -> list[str]:
    if stage == "cluster" and any(failure["state"] == "stopped" for failure in failures.values()):
        result = "failed, and may be partly changed"
    else:
        result = "done" if _reached(stage, "cluster") else "not done"
    return ["", f"The cluster: {result}", *(f"  - {step}" for step in steps)] if steps else []


def render(
    expected: dict[str, dict[str, Any]],
    done: dict[str, list[str]],
    failures: dict[str, dict[str, Any]],
    stage: str,
    cluster_steps: Sequence[str] = (),
    left_out: Sequence[str] = (),
) -> str:
    """`done` has the rolls that each host has come through, and `left_out` the hosts outside --limit."""
    groups: dict[tuple[str, ...], list[str]] = {}
    for host, about in expected.items():
        groups.setdefault(_row(about, done.get(host, []), failures.get(host), stage), []).append(host)
    lines = table(COLUMNS, [(some(hosts, 3), *cells) for cells, hosts in groups.items()])
    lines += ["", f"Not in this run: {some(list(left_out))}"] if left_out else []
    lines += _cluster(cluster_steps, failures, stage)
    for host, failure in failures.items():
        if failure["state"] != "stopped" and failure["reason"]:
            lines += ["", f"{host}: {FAILURES[failure['state']][1]}", *wrap(failure["reason"][:1500])]
    return "\nSummary\n" + "\n".join(lines + _explanations(failures)) + "\n"
