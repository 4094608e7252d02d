"""Which nodes leave the release, in which order, and whether the release then goes."""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from typing import cast

from ....module_utils._kube.gpu_stack.device_plugin import NODE_LABEL
from ....module_utils._kube.maintenance.orders import Order
from ....module_utils._kube.nodes import node_labels
from ....module_utils._shared.steps import step
from ..._model.facts import Cluster, ClusterNode
from ..._model.findings import Finding, Verdict, some
from ..._model.node_marks import is_unfinished
from ..._model.node_plan import NodePlan
from ..._model.removal_facts import Teardown
from ..._model.work import Work
from ..._platforms import features
from ..drain import safety, service

# A system image is the site's, and what was in it before is not recorded.
BY_HAND = {
    "talos": Finding(
        "left_behind",
        "Talos keeps its NVIDIA extensions and kernel modules.",
        "Take the nvidia modules out of the machine configuration, then upgrade to a schematic without the extensions.",
    ),
    "okd": Finding(
        "left_behind",
        "OKD keeps any OS image, pool and mirror sets that gpu_okd made.",
        "Take the pool's label off the Nodes and wait for their reboots. Then delete the objects that have the "
        "annotation gpufleet.nvidia/layer, and the mirror sets gpufleet-mirrors.",
    ),
}
OLM = Finding(
    "left_behind",
    "The GPU Operator was installed through OLM, and stays.",
    "When no pod uses a GPU, delete its ClusterPolicy, then its Subscription and ClusterServiceVersion.",
)
THEIRS = Finding(
    "left_behind", "Someone else applies the release, so it stays.", "When no pod uses a GPU, have its owner remove it."
)
UNCONFIRMED = Finding(
    "not_confirmed", "The steps above would remove GPU support.", "To carry them out, set gpu_remove_confirm=true."
)


NOT_READY = Finding("node_not_ready", "The Node is not Ready.", "Repair it, or leave it out with --limit.")
LEAVE = step("leave_release", "take the node out of the release, and wait for its operands to end").causing("drain")


@dataclass
class Departure:
    order: Order | None = None
    leaves_release: bool = False


@dataclass
class Removal(Verdict):
    # For each host that has steps, in their order.
    departures: dict[str, Departure] = field(default_factory=dict)
    room: int = 1
    # The Nodes that count against gpu_max_unavailable.
    fleet: list[str] = field(default_factory=list)
    cluster_steps: list[str] = field(default_factory=list)


def plan(nodes: list[NodePlan], cluster: Cluster | None, found: Teardown | None, is_whole: bool, limit: int) -> Removal:
    """Adds the cluster's steps and findings to the nodes. `is_whole` says that all of gpu_nodes is in the run."""
    result = Removal(fleet=service.gpu_nodes(nodes, cluster))
    is_ours = bool(found and "ours" in found["releases"].values())
    # Those that were cut off hold a slot, so they go first.
    for node in sorted(nodes, key=lambda node: not _is_unfinished(node, cluster)):
        node.warnings += [BY_HAND[node.platform]] if node.platform in BY_HAND else []
        departure = _departure(node, cluster, is_ours) if cluster and node.node else Departure()
        node.blockers += safety.identity_blockers(node, cluster, bool(departure.order))
        if node.steps:
            result.departures[node.host] = departure
    changing = [departure.order["node"] for departure in result.departures.values() if departure.order]
    room, verdict = service.room(limit, cluster, result.fleet, changing)
    result.room = max(room, 1)
    result.add(verdict)
    if cluster and found:
        _plan_release(result, nodes, cluster, found, is_whole)
    return result


def _is_unfinished(node: NodePlan, cluster: Cluster | None) -> bool:
    return bool(cluster and node.node and is_unfinished(cluster["nodes"][node.node]))


def _is_out(node: ClusterNode, switch: str) -> bool:
    return node["labels"].get(switch) == "false" or node_labels.REMOVED in node["labels"]


def _departure(node: NodePlan, cluster: Cluster, is_ours: bool) -> Departure:
    found, is_unfinished = cluster["nodes"][node.name], _is_unfinished(node, cluster)
    if node_labels.REMOVED in found["labels"]:
        # A run may have been cut off while the operands were ending.
        is_served = is_unfinished or bool(found["gpu_pods"])
    else:
        is_served = bool(cluster["policy"] or (is_unfinished and cluster["device_plugin"]["is_ours"]))
    # Someone else's release loses a node only if the node loses what the operands run on.
    leaves = (is_served or NODE_LABEL in found["labels"]) and (is_ours or node.disruption != "none")
    if leaves:
        node.add_steps([LEAVE], first=True)
    if node.disruption == "none" and not is_unfinished:
        return Departure()
    if not found["ready"] and not is_unfinished:
        node.blockers.append(NOT_READY)
    ends_all_pods = bool(node.work.get("remove", Work()).actions.get("ends_all_pods"))
    work = service.plan(node, node.disruption, ends_all_pods, cluster)
    node.add_steps(work.steps, first=True)
    # After an upgrade such a pod gets its GPU back. Here it would lose it for good, without an eviction.
    fixed = [finding for finding in work.warnings if finding.code == "drain_daemonset"]
    node.blockers += work.blockers + [replace(finding, fix="Stop them first.") for finding in fixed]
    node.warnings += [finding for finding in work.warnings if finding not in fixed]
    # What the drain pauses, it puts back afterwards.
    return Departure(cast(Order, work.actions | {"keep": [NODE_LABEL]}), leaves)


def _plan_release(result: Removal, nodes: list[NodePlan], cluster: Cluster, found: Teardown, is_whole: bool) -> None:
    if (cluster["olm"] or {}).get("is_installed"):
        result.warnings.append(OLM)
        return
    for release, owner in found["releases"].items():
        if owner != "ours":
            namespace, name = release.split("/")
            message = (
                f"The release {release} stays, as nothing records that this collection was the first to install it."
            )
            fix = f"If it is to go, run: helm uninstall --namespace {namespace} {name}"
            result.warnings.append(Finding("left_behind", message, fix))
    if not found["steps"]:
        return
    in_run = {node.node for node in nodes}
    switch = node_labels.DRA_PLUGIN if cluster["policy"] and cluster["policy"].get("is_dra") else node_labels.OPERANDS
    needing = [
        name
        for name, other in cluster["nodes"].items()
        if name not in in_run
        and (
            other["gpu_pods"]
            or (not _is_out(other, switch) and (features.shows_gpu(other) or NODE_LABEL in other["labels"]))
        )
    ]
    if not is_whole:
        message = "The release and the cluster's objects stay, as this run does not cover all of gpu_nodes."
        result.warnings.append(Finding("release_stays", message, "Run without --limit to remove them."))
    elif needing:
        message = f"The release and the cluster's objects stay, as other GPU nodes need them: {some(needing)}."
        fix = f"Add those to gpu_nodes, or end their GPU pods and label them {switch}=false."
        result.warnings.append(Finding("release_stays", message, fix))
    else:
        result.cluster_steps = found["steps"]
        result.warnings += [Finding("left_behind", text, "Delete it when nobody needs it.") for text in found["left"]]
        if pods := [pod for other in cluster["nodes"].values() for pod in other["gpu_pods"]]:
            message = f"No node will be left for these pods: {some(pods)}."
            fix = "Scale them down first. A disruption budget would stop the removal at their last nodes."
            result.warnings.append(Finding("no_gpus_left", message, fix))
