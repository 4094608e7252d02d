"""What new mirror rules do to the nodes. Every pool rolls them out, whatever the run is limited to."""

from __future__ import annotations

from ....module_utils._kube.openshift.pool_state import note
from ....module_utils._shared.steps import step
from ..._host.okd import pools
from ..._host.okd.placement import names
from ..._model.facts import Cluster, ClusterNode
from ..._model.findings import Finding, some
from ..._model.work import PlatformWork
from ..._settings.settings import Settings

# Before it, any new configuration makes the cluster build a pool's image again (RequiresRebuild came with it).
KEEPS_IMAGE_SINCE = (4, 20)
REBOOTS = "reboot into a new build of their pool's image"
UNDISTURBED = {"mirror_sets_drain": False, "mirror_rebooted_nodes": [], "mirror_idle_nodes": []}


def plan(settings: Settings, cluster: Cluster, release: tuple[int, int], drains: bool) -> PlatformWork:
    work, known = PlatformWork(), (cluster["openshift"] or {}).get("pools", {})
    held = [(node, known[name]) for node in cluster["nodes"].values() if (name := pools.current(known, node))]
    rebooted = [node for node, pool in held if pool["os_config"] and release < KEEPS_IMAGE_SINCE]
    disturbed = list(cluster["nodes"].values()) if drains else rebooted
    work.actions = {
        "mirror_sets_drain": drains,
        "mirror_rebooted_nodes": names(rebooted),
        "mirror_idle_nodes": [node["name"] for node in disturbed if node["allocatable"] or node in rebooted],
    }
    if rebooted:
        work.do(step("reboot_for_mirrors", f"for the mirror rules, {{nodes:6}} {REBOOTS}", nodes=names(rebooted)))
    if rebooted and not settings.allow_reboot:
        message = f"Before 4.20, a new mirror rule makes these nodes {REBOOTS}."
        work.blockers.append(Finding("reboot_needed", message, "Set gpu_allow_reboot=true.", names(rebooted)))
    work.blockers += [_busy(node) for node in disturbed if node["gpu_pods"]]
    # The run does not wait for a pool that is stuck.
    work.blockers += [_absent(node, pool["name"]) for node, pool in held if _is_out(node) and not pool["is_stuck"]]
    return work


def _is_out(node: ClusterNode) -> bool:
    """Not for an update. Its pool skips it, and counts it against maxUnavailable."""
    return note(node, "state") == "Done" and (node["is_cordoned"] or not node["ready"])


def _busy(node: ClusterNode) -> Finding:
    message = f"The mirror rules would drain the node, and end pods that use GPUs: {some(node['gpu_pods'])}."
    fix = "Wait for them, or delete them. Do not leave the node cordoned."
    return Finding("node_busy", message, fix, [node["name"]])


def _absent(node: ClusterNode, pool: str) -> Finding:
    state, cure = ("cordoned", "Uncordon them") if node["ready"] else ("not Ready", "Repair them")
    message = f"These nodes are {state}, so pool {pool} could not roll the mirror rules out."
    return Finding("node_not_ready", message, f"{cure}.", [node["name"]])
