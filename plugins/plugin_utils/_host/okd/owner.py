"""Who supplies the driver of an OKD node. `auto` never takes a driver from its owner."""

from __future__ import annotations

import re

from ..._model.facts import Cluster, ClusterNode
from ..._model.findings import Finding
from ..._model.node_marks import DEPLOY_LABELS, is_opted_out
from ..._model.owner import Owner
from ..._platforms import features, nfd
from ..driver import ownership
from . import pools


def lacks_gpu(node: ClusterNode) -> bool:
    """Only where NFD has looked."""
    found = [name for name in node["labels"] if name.startswith(nfd.PREFIX)]
    return bool(found) and not features.shows_gpu(node) and not any(re.search(r"[-_]10de[._]", name) for name in found)


def decide(asked: str, node: ClusterNode, cluster: Cluster) -> Owner:
    is_layered = pools.is_layered(cluster["openshift"], node)
    # The operator starts a driver pod on every new node, and it leaves again when it finds the layer's.
    by_operator = "driver" in node["operands"] and not is_layered
    is_found = node["labels"].get(DEPLOY_LABELS["driver"]) == "pre-installed"
    has_other = not by_operator and not is_layered and (is_found or node["allocatable"] > 0)
    if asked == "auto":
        if by_operator:
            return Owner("operator", "the operator already runs its driver here")
        if has_other:
            return Owner("preinstalled", "a working driver that this collection did not install is here")
        return Owner("okd", "this collection layers the driver" if is_layered else "no driver is in the OS image")
    source, objection = "okd" if asked == "host" else asked, None
    if source == "operator" and is_layered:
        message = "gpu_driver_source is operator, but the node's pool has a layer with a driver."
        fix = "Take the node out of that pool, or set gpu_driver_source=auto."
        objection = Finding("driver_conflict", message, fix)
    elif source == "operator" and has_other and is_opted_out(node, "driver"):
        objection = ownership.TAKEN_FROM_HOST
    # A driver pod that has never given the node a GPU may be replaced, when the user says so.
    elif source != "operator" and by_operator and node["allocatable"]:
        objection = ownership.taken_from_operator(asked)
    return Owner(source, f"gpu_driver_source is {asked}", objection)
