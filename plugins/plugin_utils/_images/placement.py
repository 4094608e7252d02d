"""Which nodes an operand's DaemonSet selects, once the operator has set its nvidia.com/gpu.deploy labels."""

from __future__ import annotations

from collections.abc import Iterable

from . import labels, releases
from .cluster import Cluster, Node, is_on, section, text

# controllers/state_manager.go: gpuStateLabels. A node loses the labels of every workload but its own.
WORKLOADS = {
    "container": {
        "driver",
        "container-toolkit",
        "operator-validator",
        "device-plugin",
        "dcgm",
        "dcgm-exporter",
        "gpu-feature-discovery",
        "mig-manager",
        "node-status-exporter",
    },
    "vm-passthrough": {
        "sandbox-validator",
        "sandbox-device-plugin",
        "kata-sandbox-device-plugin",
        "vfio-manager",
        "kata-manager",
        "cc-manager",
    },
    "vm-vgpu": {"sandbox-validator", "sandbox-device-plugin", "vgpu-manager", "vgpu-device-manager", "cc-manager"},
}


def selected(cluster: Cluster, operand: str, among: Iterable[Node] | None = None) -> list[Node]:
    """`operand` is the end of the deploy label."""
    nodes = cluster.gpu_nodes if among is None else among
    key = labels.DEPLOY + operand
    wanted = {None, "true", ""} if cluster.release in releases.FILLS_EMPTY_DEPLOY_LABELS else {None, "true"}
    if cluster.policy is None:
        # Under a GPUCluster no label opts a node out of everything, and the vGPU manager's is left to the user.
        wanted = {"true"} if operand == "vgpu-manager" else wanted
        return [node for node in nodes if node.labels.get(key) in wanted]

    sandbox = section(cluster.policy, "sandboxWorkloads")
    known = WORKLOADS if is_on(sandbox) else {}
    default = known.get(text(sandbox.get("defaultWorkload")), WORKLOADS["container"])
    return [
        node
        for node in nodes
        if node.labels.get(key) in wanted
        and node.labels.get(labels.OPERANDS) != "false"
        and operand in known.get(node.labels.get(labels.WORKLOAD, ""), default)
        and (operand != "mig-manager" or key in node.labels or _may_have_mig(node))
    ]


def _may_have_mig(node: Node) -> bool:
    """GPU Feature Discovery says so only after the driver runs."""
    return not node.labels.get(labels.VGPU_HOST_DRIVER) and node.labels.get(labels.MIG_CAPABLE, "true") == "true"
