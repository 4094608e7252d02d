"""Which nodes leave service, for what, and in which order."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import cast

from ...module_utils._kube.gpu_stack.device_plugin import NODE_LABEL
from ...module_utils._kube.gpu_stack.readiness import Expected
from ...module_utils._kube.maintenance.orders import Order
from ...module_utils._kube.maintenance.waiting import Queue
from ...module_utils._kube.nodes import progress
from ...module_utils._shared.steps import Step, routine, step, texts, worst
from .._host.driver import prebuild
from .._model.document import Batch
from .._model.facts import Cluster, ClusterNode
from .._model.findings import Verdict
from .._model.left import Left
from .._model.node_marks import DRA_DEPLOY_LABEL, PLUGIN_DEPLOY_LABEL, is_unfinished
from .._model.node_plan import Hook, MigChange, NodePlan, OwnerChange
from .._platforms import features
from . import actions, burn_in, domains, order, passing
from .drain import safety, service, talos
from .order import Rank

FINISH = routine("verify_unfinished", "verify the change that an earlier run left unfinished")
HARMFUL = ("drain", "reboot")
# `out` is the first half of a maintenance, and `back` the second.
WITHOUT_HOOKS = {"out": ("after_change", "before_uncordon"), "back": ("before_drain", "after_change")}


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
    hooks: dict[str, Hook] = field(default_factory=dict)
    disruption: str = "none"
    # Nodes of one kind share a canary.
    kind: str = ""
    burns_in: bool = False

    @property
    def evicts(self) -> bool:
        return bool(self.order and self.order["evict"] != "none")


@dataclass
class Roll:
    places: list[order.Place] = field(default_factory=list)
    # How many may be at work at once.
    room: int = 1
    # For the plan's readers. The roll itself fills each slot as it frees.
    batches: list[Batch] = field(default_factory=list)
    maintenance: dict[str, Maintenance] = field(default_factory=dict)

    @property
    def hosts(self) -> list[str]:
        return [place.host for place in self.places]


@dataclass
class Rollout(Verdict):
    at_once: list[str] = field(default_factory=list)
    before_chart: Roll = field(default_factory=Roll)
    after_chart: Roll = field(default_factory=Roll)
    # The Nodes that count against gpu_max_unavailable.
    fleet: list[str] = field(default_factory=list)
    # They keep their steps, so that an approval holds for the run that finds them idle.
    busy: dict[str, Left] = field(default_factory=dict)
    queue: Queue = field(default_factory=Queue)
    # For gpu_driver on its own: the batch of each host that it disturbs.
    batch_of: dict[str, int] = field(default_factory=dict)

    @property
    def rolls(self) -> tuple[Roll, Roll]:
        return self.before_chart, self.after_chart

    def of(self, host: str) -> list[Maintenance]:
        return [roll.maintenance[host] for roll in self.rolls if host in roll.maintenance]


def plan(
    nodes: list[NodePlan],
    cluster: Cluster | None,
    limit: int,
    action: str = "provision",
    most_waiting: int | None = None,
    unfit: list[NodePlan] | None = None,
) -> Rollout:
    """Adds the steps and findings of moves, MIG changes, drains and hooks to the nodes."""
    result = Rollout(fleet=service.gpu_nodes(nodes + (unfit or []), cluster))
    for node in nodes:
        _plan_node(result, node, cluster)
    if action != "out":
        _pass_busy(result, nodes, passing.Waiting(action, most_waiting, cluster))
    changing = [node.node for node in nodes if node.node and result.of(node.host)]
    room, verdict = service.room(limit, cluster, result.fleet, changing, for_good=action == "out")
    result.add(verdict)
    if cluster:
        result.warnings += domains.costs([node for node in nodes if result.of(node.host)], cluster, max(room, 1))
    for roll in result.rolls:
        places = [_place(node, roll.maintenance[node.host], cluster) for node in nodes if node.host in roll.maintenance]
        roll.room = max(room, 1)
        roll.places, roll.batches = order.line(places, roll.room)
    return result


def plan_role_alone(nodes: list[NodePlan], limit: int) -> Rollout:
    """Without the cluster there are no slots, but the limit holds within the run."""
    disturbed = [node.host for node in nodes if node.disruption != "none"]
    return Rollout(batch_of={host: place // limit for place, host in enumerate(disturbed)})


def _plan_node(result: Rollout, node: NodePlan, cluster: Cluster | None) -> None:
    if node.action:
        before = _plan_action(node, cluster)
    elif node.platform:
        before = _plan_talos(node, cluster)
    else:
        before = _plan_before_chart(node, cluster)
    if not before and node.steps and node.platform != "okd":
        result.at_once.append(node.host)
    after = _plan_after_chart(node, node.after_chart, cluster) if node.after_chart and not node.action else None
    hooks = {name: it for name, it in node.hooks.items() if name not in WITHOUT_HOOKS.get(str(node.action), ())}
    for roll, planned in zip(result.rolls, (before, after), strict=True):
        if planned:
            planned.hooks, planned.kind = hooks, _kind(node, planned)
            roll.maintenance[node.host] = planned
    if last := after or before:
        _plan_burn_in(node, last, cluster)
        node.add_steps([_hook_step(name, hook) for name, hook in hooks.items()])
    node.blockers = node.blockers + safety.identity_blockers(node, cluster, bool(before or after))


def _plan_burn_in(node: NodePlan, planned: Maintenance, cluster: Cluster | None) -> None:
    """A change that leaves the GPUs to their pods needs none."""
    is_drained = planned.disruption in HARMFUL or planned.is_unfinished
    if not node.must_burn_in or not is_drained or node.action == "out" or not node.node:
        return
    is_served = bool(planned.allocatable_after or planned.allocatable_before)
    if why := burn_in.obstacle(node, safety.live_node(node, cluster), is_served):
        node.warnings = [*node.warnings, burn_in.skipped(why)]
        return
    planned.burns_in = True
    node.add_steps([burn_in.STEP] * (node.action != "burn_in"))


def _hook_step(name: str, hook: Hook) -> Step:
    """Approval goes by its content, as each AWX job has the project in another folder."""
    return step("run_hook", "run the hook {name}: {path}", name=name, sha256=hook.sha256).noting(path=hook.path)


def _plan_action(node: NodePlan, cluster: Cluster | None) -> Maintenance | None:
    found = safety.live_node(node, cluster)
    is_left_over = bool(found and is_unfinished(found)) and node.action not in actions.OF_NODE
    if not (node.steps or is_left_over):
        return None
    planned = Maintenance(str(node.action), is_left_over or node.action == "back", must_verify=True)
    node.add_steps(_plan_drain(planned, node, node.disruption, node.action == "out", cluster), first=True)
    node.add_steps([FINISH] if is_left_over else [])
    planned.allocatable_after = planned.allocatable_before
    if node.action in ("back", "burn_in", "repair"):
        planned.allocatable_after = dict.fromkeys(planned.allocatable_before, node.allocatable)
    return planned


def _plan_talos(node: NodePlan, cluster: Cluster | None) -> Maintenance | None:
    found, work = safety.live_node(node, cluster), node.work["talos"]
    planned = Maintenance(work.actions.get("installer", ""), bool(found and is_unfinished(found)))
    if "talosctl" not in work.actions or (node.disruption == "none" and not planned.is_unfinished):
        return None
    talos.leave_to_drain(node, found)
    node.add_steps(_plan_drain(planned, node, node.disruption, False, cluster), first=True)
    return planned


def _plan_before_chart(node: NodePlan, cluster: Cluster | None) -> Maintenance | None:
    move, is_unfinished = node.moves_to("host"), _is_unfinished(node, cluster)
    node.add_steps(move.steps if move else [], first=True)
    # The roll after the chart finishes a node that has nothing else to do.
    is_finishing = is_unfinished and (node.steps or not node.after_chart)
    if node.disruption == "none" and not is_finishing and not _changes_toolkit(node):
        return None
    planned = Maintenance(f"driver {node.driver['version'] or node.driver['source']}", is_unfinished, move=move)
    disruption, ends_all_pods = node.disruption, bool(node.work["runtime"].actions.get("ends_pods"))
    node.add_steps(_plan_drain(planned, node, disruption, ends_all_pods, cluster), first=True)
    node.steps.sort(key=lambda it: it.kind != prebuild.KIND)
    node.add_steps([FINISH] if is_unfinished else [])
    for other in (other for other in HARMFUL if planned.order and worst(other, disruption) != disruption):
        planned.deeper[other] = cast(Order, service.plan(node, other, ends_all_pods, cluster).actions)
    # Until the cluster has been changed, a node must offer what it did before.
    planned.allocatable_after = planned.allocatable_before
    planned.must_verify = (
        is_unfinished or disruption in HARMFUL or bool(planned.allocatable_before and _changes_toolkit(node))
    )
    return planned


def _plan_after_chart(node: NodePlan, change: OwnerChange | MigChange, cluster: Cluster | None) -> Maintenance:
    planned = Maintenance("; ".join(texts(change.steps)), _is_unfinished(node, cluster), must_verify=True)
    disruption = worst(*(step.disruption for step in change.steps))
    node.add_steps([*_plan_drain(planned, node, disruption, False, cluster), *change.steps])
    if isinstance(change, MigChange):
        planned.mig = change
        planned.allocatable_before = dict.fromkeys(planned.allocatable_before, change.previous_allocatable)
    else:
        planned.move = change
    planned.allocatable_after = {node.name: node.allocatable} if planned.order else {}
    return planned


def _plan_drain(
    planned: Maintenance, node: NodePlan, disruption: str, ends_all_pods: bool, cluster: Cluster | None
) -> list[Step]:
    planned.disruption = disruption
    if not cluster or not (found := safety.live_node(node, cluster)):
        return []
    work = service.plan(node, disruption, ends_all_pods, cluster)
    node.blockers, node.warnings = node.blockers + work.blockers, node.warnings + work.warnings
    planned.order = cast(Order, work.actions) or None
    # The device plugin offers no GPU that it has found unhealthy.
    if _was_served(found, cluster, planned.is_unfinished or node.action == "repair") and node.allocatable != 0:
        planned.allocatable_before = {node.name: found["allocatable"] or None}
    return work.steps


def _pass_busy(result: Rollout, nodes: list[NodePlan], waiting: passing.Waiting) -> None:
    for node in nodes:
        found, planned = safety.live_node(node, waiting.cluster), result.of(node.host)
        if found and planned and not is_unfinished(found):
            waiting.note(node, passing.jobs(node, found, any(it.evicts for it in planned)))
        elif found and planned and _phase(found) in progress.UNTOUCHED and (left := Left.of(node.blockers, ["busy"])):
            # A run was killed in its drain. This one must take it too, if only to give it back.
            node.blockers = [blocker for blocker in node.blockers if blocker not in left.findings]
    # With no other node in the run and no later run in view, their trouble blocks the plan.
    if waiting.limit is None and len(waiting.busy) == len(nodes) and all(node.blockers for node in nodes):
        return
    if waiting.cluster:
        waiting.busy |= domains.waiting(nodes, waiting.busy, waiting.cluster)
    for node in (node for node in nodes if node.host in waiting.busy):
        node.blockers = []
        for roll in result.rolls:
            roll.maintenance.pop(node.host, None)
    result.busy, result.queue = waiting.busy, waiting.queue(nodes, [it.host for it in nodes if result.of(it.host)])


def _phase(found: ClusterNode) -> str:
    return progress.noted(found["annotations"], progress.ANNOTATION, "phase")


def _changes_toolkit(node: NodePlan) -> bool:
    """That disturbs no pod, but a bad one keeps new pods from starting."""
    return bool(node.found_driver and node.work["toolkit"].actions.get("install"))


def _is_unfinished(node: NodePlan, cluster: Cluster | None) -> bool:
    found = safety.live_node(node, cluster)
    return bool(any(work.actions.get("unverified") for work in node.work.values()) or (found and is_unfinished(found)))


def _was_served(node: ClusterNode, cluster: Cluster, is_unfinished: bool) -> bool:
    """Whether our device plugin ran there. On a node in the middle of a change it is paused."""
    has_plugin = (
        cluster["policy"] or cluster["device_plugin"]["installed_version"] or "device-plugin" in node["operands"]
    )
    is_labelled = any(
        node["labels"].get(label) == "true" for label in (PLUGIN_DEPLOY_LABEL, DRA_DEPLOY_LABEL, NODE_LABEL)
    )
    return bool(has_plugin and (node["allocatable"] or (is_unfinished and is_labelled)))


def _kind(node: NodePlan, planned: Maintenance) -> str:
    hardware = node.system, node.features.get(features.KERNEL), sorted(set(node.gpus))
    parts = [part for part, work in node.work.items() if work.steps]
    change = planned.mig or (planned.move if planned.move is node.after_chart else None)
    target = [step.identity for step in change.steps] if change else node.driver["version"] or node.driver["source"]
    return repr((hardware, parts, node.driver["kernel_module"], target))


def _is_unhealthy(node: NodePlan) -> bool:
    """It may stay out, and would then keep its slot from the others."""
    if node.action == "repair":
        return not node.work[actions.PART].actions.get("remedies")
    return bool(node.health and node.health.faults)


def _place(node: NodePlan, planned: Maintenance, cluster: Cluster | None) -> order.Place:
    found, has_etcd = safety.live_node(node, cluster), bool((node.talos or {}).get("control_plane"))
    ranks = {
        Rank.OUT: found and is_unfinished(found),
        Rank.UNFINISHED: planned.is_unfinished,
        Rank.AILING: node.is_ailing or _is_unhealthy(node),
        Rank.HAS_JOBS: passing.jobs(node, found, planned.evicts),
        Rank.CONTROL_PLANE: has_etcd,
        Rank.HAS_PODS: found and found["gpu_pods"],
        Rank.EMPTIED: passing.is_waiting(found),
    }
    return order.Place(
        node.host, next((rank for rank in ranks if ranks[rank]), Rank.IDLE), planned.kind, has_etcd, node.domain
    )
