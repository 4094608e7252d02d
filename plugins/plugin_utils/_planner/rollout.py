"""The order in which nodes change: what was cut off, then one canary of each kind, then batches."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any

from ...module_utils._kube.gpu_stack.device_plugin import NODE_LABEL
from .._model.facts import Cluster, ClusterNode
from .._model.findings import Verdict
from .._model.node_marks import is_unfinished
from .._model.node_plan import HOST_PARTS, NodePlan
from .._model.work import DISRUPTIONS
from .._platforms import features
from .drain import safety, service, talos

FINISH = "verify the change that an earlier run left unfinished"
HARMFUL = ("drain", "reboot")


@dataclass
class Roll:
    hosts: list[str] = field(default_factory=list)
    # For the play's serial, which repeats the last.
    sizes: list[int] = field(default_factory=lambda: [1])
    canaries: list[str] = field(default_factory=list)
    # For each host, what _gpu_rolling needs.
    turns: dict[str, dict[str, Any]] = field(default_factory=dict)

    def batches(self) -> list[dict[str, Any]]:
        found: list[dict[str, Any]] = []
        start = 0
        while start < len(self.hosts):
            size = self.sizes[min(len(found), len(self.sizes) - 1)]
            hosts, start = self.hosts[start : start + size], start + size
            found.append({"hosts": hosts, "canary": hosts[0] in self.canaries})
        return found


@dataclass
class Rollout(Verdict):
    at_once: list[str] = field(default_factory=list)
    # Before the cluster's change, and after it.
    early: Roll = field(default_factory=Roll)
    late: Roll = field(default_factory=Roll)
    # The Nodes that count against gpu_max_unavailable.
    fleet: list[str] = field(default_factory=list)
    # For gpu_driver on its own: the batch of each host that it disturbs.
    batch_of: dict[str, int] = field(default_factory=dict)


def _worst(*disruptions: str) -> str:
    return max(disruptions, key=DISRUPTIONS.index)


def plan(nodes: list[NodePlan], cluster: Cluster | None, limit: int) -> Rollout:
    """Adds the hooks' and the drains' steps and findings to the nodes."""
    result = Rollout()
    members: dict[str, list[NodePlan]] = {"early": [], "late": []}
    for node in nodes:
        if not node.platform:
            _plan_early(result, members["early"], node, cluster)
        if node.late:
            node.steps = [*node.steps, *_turn(result.late, node, node.late, cluster), *node.late["steps"]]
            node.disruption = _worst(node.disruption, node.late["disruption"])
            members["late"].append(node)
    room = limit
    if cluster:
        shown = (name for name, found in cluster["nodes"].items() if features.shows_gpu(found))
        result.fleet = sorted({*shown, *(node.node for node in nodes if node.node)})
        changing = [node.node for node in members["early"] + members["late"] if node.node] + talos.plan(nodes, cluster)
        if changing:
            room, verdict = service.room(limit, cluster, result.fleet, changing)
            result.add(verdict)
    in_turns = result.early.turns | result.late.turns
    for node in nodes:
        takes_turn = node.host in in_turns or "order" in node.work["talos"]
        node.blockers = node.blockers + safety.identity_blockers(node, cluster, takes_turn)
    _order(result.early, members["early"], max(room, 1), cluster)
    _order(result.late, members["late"], max(room, 1), cluster)
    return result


def plan_role_alone(nodes: list[NodePlan], limit: int) -> Rollout:
    """Without the cluster there are no turns, but the limit holds within the run."""
    disturbed = [node.host for node in nodes if node.disruption != "none"]
    return Rollout(batch_of={host: place // limit for place, host in enumerate(disturbed)})


def _plan_early(result: Rollout, members: list[NodePlan], node: NodePlan, cluster: Cluster | None) -> None:
    hook = node.early or {"steps": [], "disruption": "none"}
    node.steps, node.disruption = [*hook["steps"], *node.steps], _worst(node.disruption, hook["disruption"])
    # The late pass finishes a node that has nothing else to do.
    is_finishing = _is_unfinished(node, cluster) and (node.steps or not node.late)
    if node.disruption == "none" and not is_finishing and not _changes_toolkit(node):
        result.at_once += [node.host] if node.steps else []
        return
    first = _turn(result.early, node, hook | {"disruption": node.disruption}, cluster)
    node.steps = [*first, *node.steps, *([FINISH] if _is_unfinished(node, cluster) else [])]
    members.append(node)


def _changes_toolkit(node: NodePlan) -> bool:
    """That disturbs no pod, but a bad one keeps new pods from starting."""
    return bool(node.found_driver and node.work["toolkit"].get("install"))


def _found(node: NodePlan, cluster: Cluster | None) -> ClusterNode | None:
    return cluster["nodes"][node.node] if cluster and node.node else None


def _is_unfinished(node: NodePlan, cluster: Cluster | None) -> bool:
    found = _found(node, cluster)
    return bool(node.work["driver"].get("unsettled") or (found and is_unfinished(found)))


def _turn(roll: Roll, node: NodePlan, change: dict[str, Any], cluster: Cluster | None) -> list[str]:
    """Returns the steps that take the node out of service."""
    found, disruption, is_late = _found(node, cluster), change["disruption"], change is node.late
    is_unfinished, steps = _is_unfinished(node, cluster), []
    turn = roll.turns[node.host] = {
        "hook": node.late if is_late else node.early,
        "target": "; ".join(change["steps"])
        if is_late
        else f"driver {node.driver['version'] or node.driver['source']}",
        "is_unfinished": is_unfinished,
        # A runtime's restart checks and undoes itself, and takes no GPU away.
        "is_proven": is_late or is_unfinished or disruption in HARMFUL,
        "order": None,
        # The orders for worse disruptions, should the host be planned again in its turn.
        "deeper": {},
        # The Node's allocatable GPUs, before the change and after it. None is any number, and no entry is no check.
        "offered": {},
        "owed": {},
    }
    if cluster and found:
        ends_all_pods = disruption == "reboot" or (not is_late and bool(node.work["runtime"].get("ends_pods")))
        work = service.plan(node, disruption, ends_all_pods, cluster)
        node.blockers, node.warnings = node.blockers + work.blockers, node.warnings + work.warnings
        turn["order"], steps = work.actions, work.steps
        if not is_late:
            worse = [other for other in HARMFUL if _worst(other, disruption) != disruption]
            turn["deeper"] = {other: service.plan(node, other, ends_all_pods, cluster).actions for other in worse}
        # Until the cluster has been changed, a node owes what it offered before.
        before = {node.node: found["allocatable"] or None} if _was_served(found, cluster, is_unfinished) else {}
        turn |= {
            "is_proven": turn["is_proven"] or bool(before and _changes_toolkit(node)),
            "offered": {name: change.get("old_allocatable", count) for name, count in before.items()},
            "owed": {node.node: change.get("allocatable", node.allocatable)} if is_late else before,
        }
    return steps


def _was_served(node: ClusterNode, cluster: Cluster, is_unfinished: bool) -> bool:
    """Whether our device plugin ran there. On a node in the middle of a change it is paused."""
    has_plugin = cluster["policy"] or cluster["device_plugin"]["installed_version"]
    is_labelled = {"nvidia.com/gpu.deploy.device-plugin", NODE_LABEL} & node["labels"].keys()
    return bool(has_plugin and (node["allocatable"] or (is_unfinished and is_labelled)))


def _kind(node: NodePlan, turn: dict[str, Any]) -> tuple[object, ...]:
    hardware = node.system, node.features.get(features.KERNEL), frozenset(node.gpus)
    parts = tuple(bool(node.work[part]["steps"]) for part in HOST_PARTS)
    return hardware, parts, node.driver["kernel_module"], turn["target"]


def _order(roll: Roll, members: list[NodePlan], room: int, cluster: Cluster | None) -> None:
    # These are out of service already, so they need no room.
    out = [node for node in members if (found := _found(node, cluster)) and is_unfinished(found)]
    unfinished = [node for node in members if roll.turns[node.host]["is_unfinished"]]
    first_of_kind: dict[tuple[object, ...], str] = {}
    for node in out + unfinished + members:
        first_of_kind.setdefault(_kind(node, roll.turns[node.host]), node.host)
    ahead = list(dict.fromkeys(node.host for node in out + unfinished))
    roll.canaries = [host for host in first_of_kind.values() if host not in ahead]
    roll.hosts = list(dict.fromkeys([*ahead, *roll.canaries, *(node.host for node in members)]))
    sizes = [len(out), *_in_batches(len(ahead) - len(out), room), *_in_batches(len(roll.canaries), room), room]
    roll.sizes = [size for size in sizes if size]


def _in_batches(count: int, room: int) -> list[int]:
    whole, rest = divmod(count, room)
    return [*[room] * whole, rest]
