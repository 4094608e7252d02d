"""Nodes that offer fewer GPUs than they have, and why."""

from __future__ import annotations

import re
from collections.abc import Iterator

from ....module_utils._kube.gpu_stack import mig
from ....module_utils._kube.nodes import progress, projection, stack_pods
from ....module_utils._kube.nodes.gpu_record import COUNT, PRODUCT
from ..._components.gpu_operator import taints
from ..._images import labels
from ..._model.facts import ClusterNode
from ..._platforms import features, hosting
from . import claims, placement
from .causes import Cause, Certainty, Layer
from .reading import Reading, recognise
from .snapshot import Pod, Snapshot

# GPU Feature Discovery's.
REPLICAS = "nvidia.com/gpu.replicas"
PLUGIN = f"{labels.DEPLOY}device-plugin"
PARTS = {
    "nfd-worker": ("nfd_missing", "NFD's worker"),
    "dra-driver": ("dra_driver_missing", "The DRA driver"),
    "device-plugin": ("device_plugin_missing", "A device plugin"),
}


def causes(snapshot: Snapshot, on_bus: dict[str, int]) -> Iterator[Cause]:
    """`on_bus` has the number of GPUs of each Node whose host was read."""
    names = [name for name in snapshot.nodes if name in snapshot.gpu_nodes or on_bus.get(name)]
    if snapshot.nodes and not names:
        yield _no_gpu_node(snapshot)
    troubled = {pod.node for pod in snapshot.pods if pod.component and not pod.is_well} & snapshot.nodes.keys()
    for name in dict.fromkeys([*names, *sorted(troubled)]):
        if not snapshot.nodes[name]["ready"]:
            yield from _not_ready(snapshot, name, is_gpu_node=name in names)
    for name in names:
        node = snapshot.nodes[name]
        yield from _unfinished(snapshot, node)
        yield from claims.doubled(snapshot, node)
        if on_bus.get(name) == 0 or not snapshot.has_status(name):
            continue
        if claims.serves(snapshot, node):
            yield from claims.shortage(snapshot, node, on_bus.get(name))
        elif not _is_set_apart(snapshot, node):
            yield from _shortage(snapshot, node, on_bus.get(name))


def _no_gpu_node(snapshot: Snapshot) -> Cause:
    has_nfd = any(label.startswith(labels.NFD) for node in snapshot.nodes.values() for label in node["labels"])
    signs = f"has the label {labels.GPU_FOUND[0]}, or offers {projection.GPU}"
    evidence = [f"None of the {len(snapshot.nodes)} Nodes {signs}"]
    part = "nfd-worker" if snapshot.has_operator else "dra-driver" if snapshot.uses_dra else "device-plugin"
    if (snapshot.has_operator or not has_nfd) and (why := placement.everywhere(snapshot, part)):
        code, title = PARTS[part]
        message = f"{title} is installed, and selects no node. {why.message}"
        return Cause(code, message, f"If a GPU node has joined: {why.fix}", Layer.NO_PLUGIN, evidence=evidence)
    if (plugins := snapshot.of("device-plugin")) and not has_nfd:
        # Without NFD, only the plugin itself could show which nodes have a GPU.
        known = _plugins_error(snapshot, plugins)
        message = f"A device plugin is installed, and no node offers a GPU. {known.cause if known else ''}".strip()
        fix = (
            known.fix if known else "Read its log on a GPU node. Its pod needs the host's driver and NVIDIA's runtime."
        )
        return Cause("gpus_missing", message, fix, Layer.SUPPLY, evidence=evidence + ([known.line] if known else []))
    if snapshot.has_operator and not has_nfd:
        message = "No Node has NFD's labels, so the operator sees no GPU. It then deploys nothing, and reports ready."
        fix = "Install Node Feature Discovery, or turn the chart's on with nfd.enabled."
        return Cause("nfd_missing", message, fix, Layer.NO_PLUGIN, evidence=evidence)
    fix = "See whether `lspci -d 10de:` lists one on the node, and whether the node has joined."
    if not has_nfd and snapshot.sees_stack:
        fix += " If so, nothing runs that would show it: run site.yml."
    return Cause("no_gpu", "No Node shows an NVIDIA GPU.", fix, Layer.NO_PLUGIN, evidence=evidence)


def _plugins_error(snapshot: Snapshot, plugins: list[Pod]) -> Reading | None:
    return next(filter(None, (recognise(snapshot.log(pod, name)) for pod in plugins for name in pod.images)), None)


def _not_ready(snapshot: Snapshot, name: str, is_gpu_node: bool) -> Iterator[Cause]:
    for found in snapshot.node_objects[name]["status"]["conditions"]:
        if found["type"] == "Ready":
            said = f"{found.get('reason', '')} {found.get('message', '')}".strip()
            since = f" since {found['lastTransitionTime']}" if "lastTransitionTime" in found else ""
            known = recognise(said)
            known = known if known and known.code != "node_not_ready" else None
            yield Cause(
                "node_not_ready",
                f"The node is not Ready, so nothing can start there. {known.cause if known else ''}".strip(),
                known.fix if known else "Read the kubelet's and the runtime's logs on the node, with journalctl.",
                Layer.NODE,
                [name],
                [f"{name} is not Ready{since}{f': {said}' if said else ''}"],
                Certainty.UNRECOGNISED,
                needs_effect=not is_gpu_node,
            )


def _unfinished(snapshot: Snapshot, node: ClusterNode) -> Iterator[Cause]:
    """Changes that stopped halfway. Each leaves labels that keep the stack's pods away."""
    name = node["name"]
    found = snapshot.node_objects[name]["metadata"]["labels"]
    paused = sorted(label for label, value in found.items() if label.startswith(labels.DEPLOY) and "paused" in value)
    evidence = [f"{name} has {label}={found[label]}" for label in paused[:3]]
    upgrade, mig_state = found.get(projection.UPGRADE_STATE, ""), found.get(mig.STATE, "success")
    state = ""
    if out := progress.kept_out(name, node["annotations"]):
        code, message, fix, sign = "change_unfinished", out.message, out.fix, f"the annotation {progress.OUT}"
    elif progress.ANNOTATION in node["annotations"]:
        code, message = "change_unfinished", "A change by this collection is under way, or was cut off."
        fix, sign = "If no run is at work, run the same playbook again.", f"the annotation {progress.ANNOTATION}"
    elif mig_state != "success":
        code, message = "mig_unfinished", f"The MIG manager has not applied the profile {found.get(mig.PROFILE)}."
        fix = (
            "Read the log of nvidia-mig-manager, and stop what holds the GPUs. It tries again only when the label "
            f"{mig.PROFILE} changes or its pod restarts. To switch MIG on can need a reboot."
        )
        sign, state = f"{mig.STATE}={mig_state}", mig_state
    elif upgrade not in projection.AT_REST:
        code, message = "driver_upgrade_unfinished", f"The operator's driver upgrade is in the state {upgrade}."
        fix = (
            "If it stays there, read the log of the driver pod's k8s-driver-manager, and end the pods that hold the "
            f"GPUs. To try again, set the label {projection.UPGRADE_STATE} to upgrade-required."
        )
        sign, state = f"{projection.UPGRADE_STATE}={upgrade}", upgrade
    elif paused:
        code, message = "operands_paused", "A MIG change or a driver upgrade paused the operator's pods, and has ended."
        fix, sign = "If neither is at work, set those labels back to true.", f"{len(paused)} paused labels"
    else:
        return
    is_harmful = paused or not node["allocatable"] or "failed" in state
    layer = Layer.VALIDATION if is_harmful else Layer.LATENT
    yield Cause(code, message, fix, layer, [name], [f"{name} has {sign}", *evidence], Certainty.UNRECOGNISED)


def _is_set_apart(snapshot: Snapshot, node: ClusterNode) -> bool:
    """Whether its GPUs are meant for virtual machines, for another vendor's plugin, or for nothing."""
    found, counts = node["labels"], snapshot.node_objects[node["name"]]["status"]["allocatable"]
    has_sandboxes = snapshot.policy_says("sandboxWorkloads", "enabled") == "true"
    usual = snapshot.policy_says("sandboxWorkloads", "defaultWorkload") if has_sandboxes else None
    others = (name for name, count in counts.items() if count != "0" and not projection.GPU_RESOURCE.fullmatch(name))
    has_other_resource = any(re.match(r"nvidia\.com/(?!.*(sriov|rdma|hostdev))|.*gpu", name) for name in others)
    is_off = "false" in (found.get(labels.OPERANDS), found.get(PLUGIN), snapshot.policy_says("devicePlugin", "enabled"))
    is_for_guests = (found.get(labels.WORKLOAD) or usual or "").startswith("vm-")
    if has_other_resource and not node["allocatable"]:
        return True
    is_off = is_off and not hosting.runs_plugin(node)
    return not snapshot.on(node["name"], "device-plugin") and (is_off or is_for_guests)


def _number(text: str | None) -> int:
    return int(text) if text and re.fullmatch(r"[0-9]{1,9}", text) else 0


def _shortage(snapshot: Snapshot, node: ClusterNode, on_bus: int | None) -> Iterator[Cause]:
    name, found, allocatable = node["name"], node["labels"], node["allocatable"]
    plugins = snapshot.on(name, "device-plugin")
    owners = sorted({f"{pod.name.partition('/')[0]}/{pod.owner}" for pod in plugins if pod.is_well})
    # platforms.py reports a second one beside the platform's.
    is_platforms = hosting.runs_plugin(node)
    if len(owners) > 1 and not is_platforms:
        message = "Two device plugins run on the same nodes, and take the kubelet's socket from each other."
        evidence = [f"{name} runs {' and '.join(owners)}"]
        yield Cause("device_plugin_duplicate", message, "Uninstall one of them.", Layer.LATENT, [name], evidence)
    is_unserved = not (allocatable or plugins or is_platforms)
    if is_unserved and (snapshot.sees_stack or placement.misfit(snapshot, name, "device-plugin")):
        yield _no_plugin(snapshot, node)
        return
    capacity = {"allocatable": snapshot.node_objects[name]["status"]["capacity"]}
    registered = projection.project_node({"metadata": {"name": name}, "status": capacity})["allocatable"]
    is_partitioned = (
        found.get(mig.PROFILE, mig.DISABLED) != mig.DISABLED
        or "MIG" in found.get(PRODUCT, "")
        or any("/mig-" in resource for resource in node["resources"])
    )
    replicas = 1 if is_partitioned else _number(found.get(REPLICAS)) or 1
    witnesses = {
        "the PCI bus shows": on_bus or 0,
        f"the label {COUNT} says": 0 if is_partitioned else _number(found.get(COUNT)),
    }
    if allocatable and allocatable >= max(registered, replicas * max(witnesses.values())):
        return
    said = [f"{witness} {count}" for witness, count in (witnesses | {"its capacity is": registered}).items() if count]
    said += [f"each is shared {replicas} times"] * (replicas > 1)
    evidence = [", but ".join([f"{name} has {allocatable} GPUs allocatable", *filter(None, [", and ".join(said)])])]
    known = _plugins_error(snapshot, plugins)
    if allocatable < registered:
        why = "The device plugin has marked the others unhealthy, as it does after an Xid error, or has stopped."
        fix = "See the Xid lines in dmesg. Then restart the plugin's pod, which never takes a GPU back by itself."
        if is_partitioned or replicas > 1:
            fix += " After a change of MIG or sharing, wait five minutes first: the old capacity stays for that long."
    elif not plugins and is_platforms:
        why = f"{hosting.of(node).name} brings its own device plugin, which has not found the others."
        fix = "See in the node's console or logs whether its driver has loaded, and whether that plugin is switched on."
    elif not plugins and not snapshot.sees_stack:
        why = "The GPU stack's pods were not read, so the cause is unknown."
        fix = "Run the doctor with the pods of all namespaces."
    else:
        why = "The device plugin has not found the others."
        fix = "Compare `nvidia-smi -L` with `lspci -d 10de:` on the node, and read the plugin's log."
    if known:
        why, fix, evidence = known.cause, known.fix, [*evidence, known.line]
    yield Cause("gpus_missing", f"Fewer GPUs are allocatable than present. {why}", fix, Layer.SUPPLY, [name], evidence)


def _no_plugin(snapshot: Snapshot, node: ClusterNode) -> Cause:
    name = node["name"]
    blocking = [
        f"{taint['key']}:{taint['effect']}"
        for taint in node["taints"]
        if taint["effect"] != "PreferNoSchedule" and not taint["key"].startswith((*taints.PASSING, projection.GPU))
    ]
    is_installed = snapshot.has_operator or snapshot.has_part("device-plugin")
    runs_a_part = snapshot.on(name, *(part for part in stack_pods.NAMES if part != "nfd-worker"))
    is_ignored = snapshot.has_operator and not features.has_pci_label(node)
    part = "nfd-worker" if is_ignored else "device-plugin"
    if why := placement.misfit(snapshot, name, part):
        code = "node_tainted" if why.is_taint else PARTS[part][0]
        message, fix = f"{PARTS[part][1]} is installed, and has no pod on these nodes. {why.message}", why.fix
    elif is_installed and blocking and not runs_a_part and not snapshot.daemon_sets.get(part):
        code, message = "node_tainted", f"The taint {', '.join(blocking)} keeps the GPU stack's pods away."
        fix = "Tolerate it in daemonsets.tolerations and node-feature-discovery.worker.tolerations."
        fix = fix if snapshot.has_operator else "Tolerate it in the device plugin's tolerations."
    elif is_ignored:
        code = "nfd_missing"
        message = f"The operator ignores these nodes, as NFD has not given them {labels.GPU_FOUND[0]}."
        fix = "Run NFD's worker there, with the PCI classes 02 and 03, and vendor in its deviceLabelFields."
    elif snapshot.daemon_sets.get(part):
        code, message = (
            "device_plugin_missing",
            "A device plugin's DaemonSet selects these nodes, and has no pod there.",
        )
        fix = "See its events, with `kubectl describe daemonset`."
    elif is_installed:
        code, message = "device_plugin_missing", "No device plugin runs on these nodes."
        fix = "See whether its DaemonSet exists and selects them."
        fix += " If there is none, read the operator's log." * snapshot.has_operator
    elif snapshot.has_all_namespaces and snapshot.has_read("DaemonSet"):
        code, message = "device_plugin_missing", "Neither the GPU Operator nor a device plugin is installed."
        fix = "Run site.yml."
    else:
        code, message = "device_plugin_missing", "No pod of the GPU Operator or of a device plugin was found."
        fix = "See with `kubectl get daemonsets -A` whether a plugin exists that selects no node. If not, run site.yml."
    evidence = [f"{name} has a GPU, no device plugin, and none allocatable"]
    return Cause(code, message, fix, Layer.NO_PLUGIN, [name], evidence)
