"""Which nodes a plan passes by, and which of the busy ones wait for a later run."""

from __future__ import annotations

from collections.abc import Collection
from dataclasses import dataclass, field

from ...module_utils._kube.maintenance.waiting import Queue
from ...module_utils._kube.nodes import drain_rules, progress, projection
from ...module_utils._shared.steps import routine
from .._model.facts import Cluster, ClusterNode
from .._model.findings import Finding, some
from .._model.left import STATES, Left
from .._model.node_marks import is_unfinished
from .._model.node_plan import NodePlan
from . import domains
from .drain import safety

NOT_APPROVED = Finding(
    "not_in_approval", "The approved plan passed it by, and so has no steps for it.", "Plan and approve again."
)
JOIN = routine("await_later_run", "for now only cordon the node, so that a later run finds it empty")
LEAVE = routine("end_waiting", "uncordon the node, which no longer waits for a later run")


def unfit(nodes: list[NodePlan], cluster: Cluster | None, unapproved: Collection[str]) -> dict[str, Left]:
    """Those that the rest is planned without. If that would be all, none: their trouble then blocks the plan."""
    found = {node.host: left for node in nodes if (left := _unfit(node, cluster, node.host in unapproved))}
    return found if len(found) < len(nodes) else {}


def _unfit(node: NodePlan, cluster: Cluster | None, is_unapproved: bool) -> Left | None:
    trouble = [*node.blockers, *filter(None, [node.gpu_count.loss if node.steps else None])]
    trouble += node.lapses if node.steps else []
    trouble += safety.identity_blockers(node, cluster, node.disruption != "none")
    states = [it for it in STATES if it != "busy" and not (it == "broken" and _stops_all(node, cluster))]
    return Left.of([*trouble, *[NOT_APPROVED] * is_unapproved], states)


def _stops_all(node: NodePlan, cluster: Cluster | None) -> bool:
    """An OKD node changes with its pool, in the plan or not. A Talos image that has failed must reach no other."""
    found = safety.live_node(node, cluster)
    has_failed = bool(found and is_unfinished(found)) and any(it.code == "driver_broken" for it in node.blockers)
    return not node.action and (node.platform == "okd" or (node.platform == "talos" and has_failed))


def jobs(node: NodePlan, found: ClusterNode | None, evicts: bool) -> list[str]:
    """The pods that its drain would wait for."""
    if not (found and node.drain and evicts):
        return []
    rules: drain_rules.Rules = {"evict": "all", "wait_for": node.drain["wait_for"], "waived": [], "is_lenient": False}
    return [pod["name"] for pod in found["notable_pods"] if drain_rules.is_awaited(pod, rules)]


def _would_empty(node: NodePlan, found: ClusterNode, left: Left) -> bool:
    """If it were cordoned. That never ends a Deployment's pod."""
    awaited = jobs(node, found, evicts=True)
    lasting = [pod for pod in found["notable_pods"] if not (pod.get("can_finish") or pod["name"] in awaited)]
    codes = {finding.code for finding in left.findings}
    return not found["is_cordoned"] and not any(codes.intersection(pod["obstacles"]) for pod in lasting)


def is_waiting(found: ClusterNode | None) -> bool:
    return bool(found and projection.is_waiting(dict(found)))


@dataclass
class Waiting:
    action: str
    # None unless gpu_rollout_max_waiting is set. Then a run waits for jobs itself.
    limit: int | None
    cluster: Cluster | None
    busy: dict[str, Left] = field(default_factory=dict)

    def note(self, node: NodePlan, awaited: list[str]) -> None:
        """Whether the node is busy. Not one that has another blocker, or that cannot be left as it is."""
        found, trouble = safety.live_node(node, self.cluster), list(node.blockers)
        if awaited and (self.limit is not None or is_waiting(found)):
            trouble.append(Finding("node_busy", f"Its jobs still run: {some(awaited)}.", "Run again when they end."))
        # The release changes for all nodes at once, and counts on the move.
        if (left := Left.of(trouble, ["busy"])) and left.findings == trouble and not node.moves_to("host"):
            self.busy[node.host] = left

    def queue(self, nodes: list[NodePlan], changing: Collection[str]) -> Queue:
        """Adds the steps. Those that wait already keep their places."""
        known = self.cluster["nodes"] if self.cluster else {}
        waiting = {name for name, found in known.items() if is_waiting(found)}
        places = len(waiting) if self.limit is None else self.limit
        busy = {node.name: node for node in nodes if node.host in self.busy and node.node}
        ours = [node for node in nodes if self._waits_for(known.get(node.name)) == self.action]
        done = [node for node in ours if node.name not in busy and node.host not in changing]
        staying = [node for node in ours if node.name in busy and node.name in waiting]
        new = [it for it in busy.values() if self.limit and _would_empty(it, known[it.name], self.busy[it.host])]
        # These wait for another action, are not in this run, or keep their places until their change.
        others = waiting - {node.name for node in done + staying}
        unplaced = [node for node in busy.values() if node.name not in others]
        chosen = domains.first_in_line(staying + new, max(places - len(others), 0), unplaced, self.busy)
        joining = [node for node in chosen if node.name not in waiting]
        leaving = done + [node for node in staying if node not in chosen]
        for planned, members in ((JOIN, joining), (LEAVE, leaving)):
            for node in members:
                node.add_steps([planned], first=True)
        for node in chosen + [node for node in busy.values() if node.name in others]:
            self.busy[node.host].state = "emptying"
        return Queue(self.action, places, [node.name for node in joining], [node.name for node in leaving])

    @staticmethod
    def _waits_for(found: ClusterNode | None) -> str | None:
        return progress.noted(found["annotations"], progress.WAITING, "action") if found else None
