"""What would stop a pool's roll-out, or make it do harm."""

from __future__ import annotations

import re
from collections.abc import Iterator

from ....module_utils._kube.openshift.machine_configs import ROLE
from ....module_utils._kube.openshift.pool_state import note
from ....module_utils._kube.openshift.pool_wait import rebuild_advice
from ..._model.facts import Cluster, ClusterNode
from ..._model.findings import Finding, Verdict, some
from ..._model.node_plan import NodePlan
from ..._platforms import coreos
from ..._settings.settings import Settings
from . import owner, pools
from .placement import Placement, names
from .pools import MASTER, WORKER, Pool

# The cluster swaps such a kernel in, and its headers are another package.
OTHER_KERNEL = re.compile(r"[.+]rt\d*(\.|$)|\+64k$")


def _is_updating(node: ClusterNode) -> bool:
    return note(node, "state") not in ("Done", None)


def _left_pools(place: Placement) -> list[Pool]:
    """Those that nodes will move out of."""
    known = place.openshift["pools"]
    left = {pools.current(known, node) for node in place.members} - {place.name}
    return [pool for name, pool in known.items() if name in left]


def of_ownership(place: Placement) -> Iterator[Finding]:
    """These decide whether the pool may have our layer at all."""
    for node in place.members:
        taken = [name for name in pools.matching(place.openshift["pools"], node) if name not in (WORKER, place.name)]
        if taken and place.name != MASTER:
            message = f"These nodes are in the pool {taken[0]}, and cannot also be in {place.name}."
            fix = f"Set gpu_okd_pool={taken[0]} to give that pool the layer, or take the nodes out of it."
            yield Finding("pool_conflict", message, fix, [node["name"]])
    selector = place.pool["node_selector"] or {}
    labels = selector.get("matchLabels", {})
    if stuck := [node["name"] for node in place.joining if not pools.selects(selector, node["labels"] | labels)]:
        message = f"The pool {place.name} selects nodes by more than plain labels, and not these."
        yield Finding("pool_conflict", message, "Label them for it yourself, or set gpu_okd_pool.", stuck)
    if not pools.selects(place.pool["config_selector"], {ROLE: place.name}):
        message = f"The pool {place.name} does not take MachineConfigs with the role {place.name}."
        yield Finding("pool_conflict", message, "Add that role to its machineConfigSelector, or set gpu_okd_pool.")
    others = (name for pool in (place.pool, *_left_pools(place)) for name in pools.other_layers(place.openshift, pool))
    for other in dict.fromkeys(others):
        message = f"{other} gives these nodes an OS image of someone else's, which the layer would replace."
        fix = (
            "Add the generated Containerfile's steps to that image and set gpu_driver_source=preinstalled, "
            f"or delete {other}."
        )
        yield Finding("layer_conflict", message, fix, names(place.wanted))


def of_pin(place: Placement) -> Iterator[Finding]:
    """A MachineConfig goes to every pool that takes its role, as each custom pool does worker's."""
    known = place.openshift["pools"]
    heirs = [name for name, pool in known.items() if pools.selects(pool["config_selector"], {ROLE: place.name})]
    if heirs := [name for name in heirs if name != place.name]:
        message = f"MachineConfigs with the role {place.name} also go to {some(heirs)}, whose nodes would reboot too."
        yield Finding("pool_conflict", message, "Give the GPU nodes a pool of their own with gpu_okd_pool.")


def _of_pool(pool: Pool, may_be_cured: bool) -> Verdict:
    name, verdict = pool["name"], Verdict()
    if pool["paused"]:
        fix = "Set its spec.paused to false, when the updates that it holds back may run."
        verdict.blockers.append(Finding("pool_paused", f"The pool {name} is paused, so it updates no node.", fix))
    if pool["build_failure"] and not may_be_cured:
        message = f"The last build of pool {name}'s image failed: {pool['build_failure']}."
        fix = f"See `oc get machineosbuilds`. Change a setting, or build the same again with `{rebuild_advice(name)}`."
        verdict.blockers.append(Finding("layer_build_failed", message, fix))
    elif pool["degraded"]:
        fix = "The new image may cure it." if may_be_cured else f"Repair it first: oc describe machineconfigpool {name}"
        if not may_be_cured and (pool["os_config"] or {}).get("record"):
            fix += (
                ". The cluster builds nothing for it meanwhile. If the layer is the cause, "
                f"`oc delete machineosconfig {name}` reboots the nodes into the release's image."
            )
        finding = Finding("pool_degraded", f"The pool {name} is degraded: {pool['degraded']}.", fix)
        (verdict.warnings if may_be_cured else verdict.blockers).append(finding)
    return verdict


def of_pools(place: Placement, image_changes: bool, has_work: bool) -> Verdict:
    """A layer of ours can be replaced in a degraded pool, unless that takes a build which the cluster refuses."""
    can_arrive = image_changes and not (place.pool["os_config"] and place.pool["refuses_builds"])
    verdict = _of_pool(place.pool, can_arrive and bool(pools.our_layer(place.openshift, place.pool)))
    if not has_work:
        return Verdict(warnings=verdict.blockers + verdict.warnings)
    for pool in _left_pools(place):
        verdict.add(_of_pool(pool, may_be_cured=False))
    # The pool counts them against maxUnavailable, and is never updated while it has them.
    for node in (node for node in place.members if not _is_updating(node)):
        if not node["ready"] or node["is_cordoned"]:
            state, cure = ("cordoned", "Uncordon them") if node["ready"] else ("not Ready", "Repair them")
            message = f"These nodes are {state}, so the roll-out of pool {place.name} could not end."
            verdict.blockers.append(Finding("node_not_ready", message, f"{cure}.", [node["name"]]))
    return verdict


def of_mirrors(cluster: Cluster, plans: list[NodePlan]) -> list[Finding]:
    """New mirror rules reach a node through its pool. That of a node which gets a layer is judged with the layer."""
    known = (cluster["openshift"] or {}).get("pools", {})
    nodes = [cluster["nodes"][plan.node] for plan in plans if plan.node and plan.disruption != "reboot"]
    held = [(node["name"], name) for node in nodes if (name := pools.current(known, node))]
    return [found.on(node) for node, name in held for found in _of_pool(known[name], may_be_cured=False).blockers]


def of_reboots(place: Placement, nodes: list[ClusterNode], settings: Settings, sources: dict[str, str]) -> Verdict:
    """`nodes` would get a new image. `sources` has the driver sources of this run's nodes."""
    verdict = Verdict()
    if not settings.allow_reboot:
        message = f"A reboot is needed, because pool {place.name} gives these nodes a new OS image."
        verdict.blockers.append(Finding("reboot_needed", message, "Set gpu_allow_reboot=true.", names(nodes)))
    if place.openshift["is_upgrading"]:
        message = f"The cluster is moving to {place.openshift['version']}, which changes the image under the layer."
        verdict.blockers.append(Finding("cluster_upgrading", message, "Run again when the upgrade is complete."))
    has_layer = bool(pools.our_layer(place.openshift, place.pool))
    for node in nodes:
        found = _of_node(place, node, sources.get(node["name"]), has_layer)
        verdict.blockers += [finding.on(node["name"]) for finding in found]
    if extra := [node["name"] for node in nodes if sources.get(node["name"]) != "okd"]:
        without = [node["name"] for node in nodes if owner.lacks_gpu(node)]
        why = "Control-plane nodes can only be in that pool." if place.name == MASTER else "Or take them out of it."
        message = f"These nodes are in pool {place.name} too, so they get the layer and reboot."
        fix = (
            f"Without a GPU it is unused, and the NVIDIA units fail harmlessly. {why}" if without else "Plan for that."
        )
        verdict.warnings.append(Finding("pool_shared", message, fix, extra))
    if place.name == MASTER and len(place.members) == 1:
        message = "This is the only control-plane node, so the API server is away while it reboots."
        verdict.warnings.append(Finding("pool_shared", message, "The run waits for it.", names(nodes)))
    return verdict


def _of_node(place: Placement, node: ClusterNode, source: str | None, has_layer: bool) -> Iterator[Finding]:
    if node["gpu_pods"]:
        message = f"Pool {place.name} would drain the node, and end pods that use GPUs: {some(node['gpu_pods'])}."
        yield Finding("node_busy", message, "Wait for them, or delete them. Do not leave the node cordoned.")
    if source == "operator" or (source != "okd" and "driver" in node["operands"] and not has_layer):
        message = f"The operator supplies these nodes' driver, and pool {place.name} would give them a second one."
        yield Finding("driver_conflict", message, "Give all the nodes of that pool one gpu_driver_source.")
    if not coreos.identify(node):
        message = f"These nodes are in pool {place.name}, but {node['os_image']} takes no OS image."
        yield Finding("pool_conflict", message, "Take them out of it, or set gpu_okd_pool.")
    elif OTHER_KERNEL.search(node["kernel"]):
        message = f"The layer's module is built for the standard kernel, and these nodes run {node['kernel']}."
        yield Finding("unsupported_system", message, "Use kernelType default, or gpu_driver_source=operator.")
