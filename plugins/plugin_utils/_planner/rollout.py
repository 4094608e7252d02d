"""The order in which nodes change: what was cut off, then one canary of each kind, then batches."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import cast

from ...module_utils._kube.gpu_stack.device_plugin import NODE_LABEL
from ...module_utils._kube.gpu_stack.readiness import Expected
from ...module_utils._kube.maintenance.node_service import Order
from ...module_utils._shared.steps import Step, routine, texts, worst
from .._model.document import Batch
from .._model.facts import Cluster, ClusterNode
from .._model.findings import Verdict
from .._model.node_marks import is_unfinished
from .._model.node_plan import MigChange, NodePlan, OwnerChange
from .._platforms import features
from .drain import safety, service, talos

FINISH = routine("verify_unfinished", "verify the change that an earlier run left unfinished")
HARMFUL = ("drain", "reboot")


@dataclass
class Maintenance:
    """One node's time out of service."""

    # For people, on the Node.
    target: str
    is_unfinished: bool = False
    # A runtime's restart checks and undoes itself, and takes no GPU away.
    must_verify: bool = False
    # None for a host that is in no cluster.
    order: Order | None = None
    # The orders for worse disruptions, should the host be planned again.
    deeper: dict[str, Order] = field(default_factory=dict)
    # The GPUs that its Node must offer after a rollback, and after the change. No entry is no check.
    allocatable_before: dict[str, Expected] = field(default_factory=dict)
    allocatable_after: dict[str, Expected] = field(default_factory=dict)
    move: OwnerChange | None = None
    mig: MigChange | None = None


@dataclass
class Roll:
    hosts: list[str] = field(default_factory=list)
    # For the play's serial, which repeats the last.
    sizes: list[int] = field(default_factory=lambda: [1])
    canaries: list[str] = field(default_factory=list)
    maintenance: dict[str, Maintenance] = field(default_factory=dict)

    def batches(self) -> list[Batch]:
        found: list[Batch] = []
        start = 0
        while start < len(self.hosts):
            size = self.sizes[min(len(found), len(self.sizes) - 1)]
            hosts, start = self.hosts[start : start + size], start + size
            found.append({"hosts": hosts, "canary": hosts[0] in self.canaries})
        return found


@dataclass
class Rollout(Verdict):
    at_once: list[str] = field(default_factory=list)
    before_chart: Roll = field(default_factory=Roll)
    after_chart: Roll = field(default_factory=Roll)
    # The Nodes that count against gpu_max_unavailable.
    fleet: list[str] = field(default_factory=list)
    # For gpu_driver on its own: the batch of each host that it disturbs.
    batch_of: dict[str, int] = field(default_factory=dict)

    @property
    def rolls(self) -> tuple[Roll, Roll]:
        return self.before_chart, self.after_chart


def plan(nodes: list[NodePlan], cluster: Cluster | None, limit: int) -> Rollout:
    """Adds the steps and findings of moves, MIG changes and drains to the nodes."""
    result = Rollout()
    for node in nodes:
        if not node.platform:
            _plan_before_chart(result, node, cluster)
        if node.after_chart:
            _plan_after_chart(result.after_chart, node, node.after_chart, cluster)
    before, after = ([node for node in nodes if node.host in roll.maintenance] for roll in result.rolls)
    result.fleet = service.gpu_nodes(nodes, cluster)
    changing = [node.node for node in before + after if node.node] + (talos.plan(nodes, cluster) if cluster else [])
    room, verdict = service.room(limit, cluster, result.fleet, changing)
    result.add(verdict)
    for node in nodes:
        leaves = any(node.host in roll.maintenance for roll in result.rolls) or "order" in node.work["talos"].actions
        node.blockers = node.blockers + safety.identity_blockers(node, cluster, leaves)
    _order(result.before_chart, before, max(room, 1), cluster)
    _order(result.after_chart, after, max(room, 1), cluster)
    return result


def plan_role_alone(nodes: list[NodePlan], limit: int) -> Rollout:
    """Without the cluster there are no slots, but the limit holds within the run."""
    disturbed = [node.host for node in nodes if node.disruption != "none"]
    return Rollout(batch_of={host: place // limit for place, host in enumerate(disturbed)})


def _plan_before_chart(result: Rollout, node: NodePlan, cluster: Cluster | None) -> None:
    move, is_unfinished = node.moves_to("host"), _is_unfinished(node, cluster)
    node.add_steps(move.steps if move else [], first=True)
    # The roll after the chart finishes a node that has nothing else to do.
    is_finishing = is_unfinished and (node.steps or not node.after_chart)
    if node.disruption == "none" and not is_finishing and not _changes_toolkit(node):
        result.at_once += [node.host] if node.steps else []
        return
    planned = Maintenance(f"driver {node.driver['version'] or node.driver['source']}", is_unfinished, move=move)
    disruption, ends_all_pods = node.disruption, bool(node.work["runtime"].actions.get("ends_pods"))
    node.add_steps(_plan_drain(planned, node, disruption, ends_all_pods, cluster), first=True)
    node.add_steps([FINISH] if is_unfinished else [])
    for other in (other for other in HARMFUL if planned.order and worst(other, disruption) != disruption):
        planned.deeper[other] = cast(Order, service.plan(node, other, ends_all_pods, cluster).actions)
    # Until the cluster has been changed, a node must offer what it did before.
    planned.allocatable_after = planned.allocatable_before
    planned.must_verify = (
        is_unfinished or disruption in HARMFUL or bool(planned.allocatable_before and _changes_toolkit(node))
    )
    result.before_chart.maintenance[node.host] = planned


def _plan_after_chart(roll: Roll, node: NodePlan, change: OwnerChange | MigChange, cluster: Cluster | None) -> None:
    planned = Maintenance("; ".join(texts(change.steps)), _is_unfinished(node, cluster), must_verify=True)
    disruption = worst(*(step.disruption for step in change.steps))
    node.add_steps([*_plan_drain(planned, node, disruption, False, cluster), *change.steps])
    if isinstance(change, MigChange):
        planned.mig = change
        planned.allocatable_before = dict.fromkeys(planned.allocatable_before, change.previous_allocatable)
    else:
        planned.move = change
    planned.allocatable_after = {node.name: node.allocatable} if planned.order else {}
    roll.maintenance[node.host] = planned


def _plan_drain(
    planned: Maintenance, node: NodePlan, disruption: str, ends_all_pods: bool, cluster: Cluster | None
) -> list[Step]:
    if not cluster or not (found := safety.live_node(node, cluster)):
        return []
    work = service.plan(node, disruption, ends_all_pods, cluster)
    node.blockers, node.warnings = node.blockers + work.blockers, node.warnings + work.warnings
    planned.order = cast(Order, work.actions) or None
    if _was_served(found, cluster, planned.is_unfinished):
        planned.allocatable_before = {node.name: found["allocatable"] or None}
    return work.steps


def _changes_toolkit(node: NodePlan) -> bool:
    """That disturbs no pod, but a bad one keeps new pods from starting."""
    return bool(node.found_driver and node.work["toolkit"].actions.get("install"))


def _is_unfinished(node: NodePlan, cluster: Cluster | None) -> bool:
    found = safety.live_node(node, cluster)
    return bool(node.work["driver"].actions.get("unverified") or (found and is_unfinished(found)))


def _was_served(node: ClusterNode, cluster: Cluster, is_unfinished: bool) -> bool:
    """Whether our device plugin ran there. On a node in the middle of a change it is paused."""
    has_plugin = cluster["policy"] or cluster["device_plugin"]["installed_version"]
    is_labelled = {"nvidia.com/gpu.deploy.device-plugin", NODE_LABEL} & node["labels"].keys()
    return bool(has_plugin and (node["allocatable"] or (is_unfinished and is_labelled)))


def _kind(node: NodePlan, planned: Maintenance) -> tuple[object, ...]:
    hardware = node.system, node.features.get(features.KERNEL), frozenset(node.gpus)
    parts = frozenset(part for part, work in node.work.items() if work.steps)
    change = planned.mig or (planned.move if planned.move is node.after_chart else None)
    target = (
        tuple(step.identity for step in change.steps) if change else node.driver["version"] or node.driver["source"]
    )
    return hardware, parts, node.driver["kernel_module"], target


def _order(roll: Roll, members: list[NodePlan], room: int, cluster: Cluster | None) -> None:
    # These are out of service already, so they need no room.
    out = [node for node in members if (found := safety.live_node(node, cluster)) and is_unfinished(found)]
    unfinished = [node for node in members if roll.maintenance[node.host].is_unfinished]
    first_of_kind: dict[tuple[object, ...], str] = {}
    for node in out + unfinished + members:
        first_of_kind.setdefault(_kind(node, roll.maintenance[node.host]), node.host)
    ahead = list(dict.fromkeys(node.host for node in out + unfinished))
    roll.canaries = [host for host in first_of_kind.values() if host not in ahead]
    roll.hosts = list(dict.fromkeys([*ahead, *roll.canaries, *(node.host for node in members)]))
    sizes = [len(out), *_in_batches(len(ahead) - len(out), room), *_in_batches(len(roll.canaries), room), room]
    roll.sizes = [size for size in sizes if size]


def _in_batches(count: int, room: int) -> list[int]:
    whole, rest = divmod(count, room)
    return [*[room] * whole, rest]
