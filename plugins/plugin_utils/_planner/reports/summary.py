"""What a run has come to on each node: before, after, and what is left to do."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from ..._model.findings import some
from ..._model.left import Left
from ..._model.node_plan import NodePlan
from ..fleet import passed_by
from ..rollout import Rollout
from .plan import bullets, finding_lines, table, wrap

STAGES = ("in_service", "before_chart", "okd", "cluster", "after_chart", "verify")
ROLLS = ("before_chart", "after_chart")
COLUMNS = ("NODES", "BEFORE", "AFTER", "RESULT", "LEFT TO DO")
AGAIN = "correct the cause, and run again"
# For each way in which a node can fail: whether it has its old driver for certain, the result, and what is left.
FAILURES = {
    "untouched": (True, "not changed", AGAIN),
    "returned": (True, "failed, and went back", "choose another version, or correct the cause"),
    "failed": (False, "failed, in service", AGAIN),
    "failed_unhealthy": (False, "FAILED, UNHEALTHY, KEPT OUT", "repair it, and bring it back"),
    "held": (False, "FAILED, OUT OF SERVICE", "repair it, and run again; that uncordons it"),
    "stopped": (False, "failed", AGAIN),
    "lost": (False, "lost", "run again when it is back; until then it may stay cordoned"),
}
# For each state of a node that was passed by: the result, and what is left.
PASSED_BY = {
    "busy": ("busy, not changed", "run again when its jobs have ended"),
    "emptying": ("busy, cordoned until it is empty", "run again when its jobs have ended"),
    "broken": ("broken, not changed", "repair it, and run again"),
    "unreachable": ("unreachable, not changed", "run again when it is back"),
    "out": ("out, not changed", "bring it back, and run again"),
    "unhealthy": ("unhealthy, kept out", "see below"),
    "postponed": ("postponed, not changed", "run again"),
    "unsupported": ("unsupported, not changed", "see below"),
}
# The node could be neither given back nor held, as when the cluster refuses the credentials.
CUT_SHORT = f"{AGAIN}; until then it may stay cordoned"


@dataclass
class Expectation:
    before: str = "unknown"
    after: str = "unknown"
    stages: list[str] = field(default_factory=list)
    # Not a host that is taken out, or that `back` has no business with.
    is_verified: bool = True
    left_to_do: str = "nothing"


@dataclass
class Failure:
    # A key of FAILURES.
    state: str
    reason: str = ""
    # What `diagnose` makes of it.
    explained: list[dict[str, str]] = field(default_factory=list)
    # One task ran for all hosts, and its failure may be any one node's.
    is_shared: bool = False
    stage: str = "verify"


class Row(NamedTuple):
    # A key of FAILURES or PASSED_BY, "changed", "unchanged", or "waiting" if the run stopped.
    state: str
    before: str
    after: str
    result: str
    left: str


def farewells(left: dict[str, Left]) -> dict[str, str]:
    return {
        host: f"{_heading(it.state).capitalize()}: {PASSED_BY[it.state][0]}. See above." for host, it in left.items()
    }


def _heading(state: str) -> str:
    return "NOT RETURNED" if state == "unhealthy" else "PASSED BY"


def expectations(nodes: list[NodePlan], rollout: Rollout, by_cluster: Collection[str] = ()) -> dict[str, Expectation]:
    """`by_cluster` has the Nodes whose labels or NVIDIA pods the cluster's stage changes."""

    def expectation(node: NodePlan) -> Expectation:
        taken = {
            "in_service": node.host in at_once,
            "before_chart": node.host in rollout.before_chart.maintenance,
            "okd": node.platform == "okd" and bool(node.steps and not node.after_chart and not node.action),
            "cluster": node.node in by_cluster,
            "after_chart": node.host in rollout.after_chart.maintenance,
        }
        after = "-" if node.is_source_guessed else node.driver["version"] or node.driver["source"] or "-"
        before = node.found_driver or ("none" if node.steps and not (node.platform or node.action) else after)
        found = Expectation(before, after, [stage for stage in STAGES if taken.get(stage)])
        if node.action == "out" or (node.action == "back" and not node.steps):
            found.is_verified = False
        if node.action == "out":
            found.left_to_do = "repair it, and bring it back"
        elif node.pending_reboot and not node.will_reboot:
            found.left_to_do = "a reboot is pending"
        return found

    at_once = set(rollout.at_once)
    return {node.host: expectation(node) for node in nodes}


@dataclass
class Summary:
    expected: dict[str, Expectation]
    # The rolls that each host has come through.
    done: dict[str, list[str]]
    failures: dict[str, Failure]
    # The one that has just ended.
    stage: str
    left: dict[str, Left] = field(default_factory=dict)

    def states(self) -> dict[str, str]:
        return {host: self._row(host).state for host in self.expected}

    def render(self, cluster_steps: Sequence[str] = (), left_out: Sequence[str] = ()) -> str:
        """`left_out` has the hosts outside --limit."""
        groups: dict[tuple[str, ...], list[str]] = {}
        for host in self.expected:
            groups.setdefault(self._row(host)[1:], []).append(host)
        lines = table(COLUMNS, [(some(hosts, 3), *cells) for cells, hosts in groups.items()])
        lines += ["", f"Not in this run: {some(list(left_out))}"] if left_out else []
        if cluster_steps:
            lines += ["", f"The cluster: {self._of_cluster()}", *bullets(cluster_steps)]
        for host, failure in self.failures.items():
            if failure.state not in ("stopped", "lost") and failure.reason:
                lines += ["", f"{host}: {FAILURES[failure.state][1]}", *wrap(failure.reason[:1500])]
        lines += [
            line for found in passed_by(self.left) for line in ("", *finding_lines(_heading(found["state"]), found))
        ]
        lines += self._explanations()
        if self.left and not self.failures:
            lines += ["", f"Done, but for {some(list(self.left))}."]
        return "\nSummary\n" + "\n".join(lines) + "\n"

    def _has_reached(self, stage: str) -> bool:
        return STAGES.index(self.stage) >= STAGES.index(stage)

    def _row(self, host: str) -> Row:
        expected, done, stage = self.expected[host], self.done.get(host, []), self.stage
        before, after, stages = expected.before, expected.after, expected.stages
        # In a roll each host has its own maintenance. Any other stage is over for all hosts that did not fail in it.
        over = [found for found in stages if found in done or (found not in ROLLS and self._has_reached(found))]
        has_moved = bool(over) and over[0] == stages[0]
        if host not in self.left and (failure := self.failures.get(host)):
            has_old_driver, result, left = FAILURES[failure.state]
            if failure.state == "stopped" and stage in ROLLS:
                left = CUT_SHORT
            if failure.is_shared and failure.state == "stopped":
                result = "not verified" if stage == "verify" else "not finished"
            is_known = has_old_driver or stage in ("cluster", "verify") or before == after
            now = after if has_moved and stage != stages[0] else before if is_known else "unknown"
            return Row(failure.state, before, now, result, left)
        if passed := self.left.get(host):
            return Row(passed.state, before, after if set(done) & set(ROLLS) else before, *PASSED_BY[passed.state])
        if over != stages:
            result = "not finished" if over else "not changed"
            return Row("waiting", before, after if has_moved else before, result, "run again")
        result = "changed" if stages else "unchanged"
        if stage == "verify":
            return Row(
                result, before, after, f"{result}, verified" if expected.is_verified else result, expected.left_to_do
            )
        return Row("waiting", before, after, result, "run again")

    def _of_cluster(self) -> str:
        if self.stage == "cluster" and any(failure.state == "stopped" for failure in self.failures.values()):
            return "failed, and may be partly changed"
        return "done" if self._has_reached("cluster") else "not done"

    def _explanations(self) -> list[str]:
        """Each cause once, with the hosts that met it."""
        hosts_of: dict[tuple[str, str, str], list[str]] = {}
        for host, failure in self.failures.items():
            for found in failure.explained:
                hosts = hosts_of.setdefault((found["code"], found["cause"], found["fix"]), [])
                if host not in hosts and not failure.is_shared:
                    hosts.append(host)
        lines = []
        for (code, cause, fix), hosts in hosts_of.items():
            where = f" on {some(hosts, 3)}" if hosts else ""
            lines += ["", f"Why it failed{where} ({code})", *wrap(f"{cause}\nFix: {fix}")]
        return lines
