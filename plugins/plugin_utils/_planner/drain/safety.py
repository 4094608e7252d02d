"""Disruptions that no drain would make safe: of the wrong machine, of the controller, or with no drain at all."""

from __future__ import annotations

from ....module_utils._kube.nodes import controller_place, machine, progress
from ..._model.facts import Cluster, ClusterNode, NodeFacts
from ..._model.findings import Finding
from ..._model.node_plan import NodePlan

# Each has a kubelet inside.
DISTRIBUTIONS = ("k3s", "rke2", "microk8s", "k0s")
ON_CONTROLLER = Finding(
    controller_place.CODE,
    "This playbook runs on that node, and the change would end it halfway.",
    controller_place.FIX,
)


def live_node(node: NodePlan, cluster: Cluster | None) -> ClusterNode | None:
    return cluster["nodes"].get(node.node or "") if cluster else None


def identity_blockers(node: NodePlan, cluster: Cluster | None, has_maintenance: bool) -> list[Finding]:
    found = live_node(node, cluster)
    if not cluster or not found or not node.machine or machine.is_proven(node.machine, found):
        return []
    problem = machine.mismatch(node.host, node.machine, found, cluster["nodes"].values())
    # A run may have been cut off at its reboot. That Node is out of service already, so the proof can wait.
    if not problem and has_maintenance and progress.ANNOTATION not in found["annotations"]:
        problem = machine.unproven(node.host, found["name"])
    return [Finding(problem.code, problem.message, problem.fix)] if problem else []


def _ends_all_pods(node: NodePlan) -> bool:
    return node.disruption == "reboot" or any(
        node.work[part].actions.get("ends_pods") for part in ("runtime", "remove") if part in node.work
    )


def undrained_warnings(node: NodePlan, facts: NodeFacts) -> list[Finding]:
    """For a host that is planned without its cluster."""
    has_joined = facts["kubelet"] or any(kind in facts["other_runtimes"] for kind in DISTRIBUTIONS)
    if not has_joined or not facts["systemd"] or node.disruption not in ("drain", "reboot"):
        return []
    if node.disruption == "reboot":
        harm = f"It {'will' if node.will_reboot else 'may'} be rebooted under its pods"
    else:
        harm = "Its pods will be ended" if _ends_all_pods(node) else "Its pods will lose their GPUs"
    message = f"The host's kubelet has joined a cluster, but this run does not drain it. {harm}."
    fix = "Drain it first with `kubectl drain`, or use the playbooks with gpu_cluster_enabled=true, which drain it."
    return [Finding("not_drained", message, fix)]


def controller_blockers(node: NodePlan) -> list[Finding]:
    """For a host that is planned without its cluster. With one, the survey has found the controller."""
    is_here = controller_place.shares_kernel(node.machine.get("boot_id"))
    return [ON_CONTROLLER] if is_here and ends_controller(node.disruption, _ends_all_pods(node)) else []


def ends_controller(disruption: str, ends_all_pods: bool) -> bool:
    """Of a change to the machine that it runs on. A shell there outlives the runtime's restart."""
    return disruption == "reboot" or (ends_all_pods and controller_place.is_in_pod())
