"""Wait until the kubelet proves that a host is the claimed Node."""

from __future__ import annotations

from ..api.client import NODES, Object, node_named
from ..api.errors import ClusterError
from ..api.patient_api import Wait
from ..nodes import machine, progress, projection
from .claimed_node import ClaimedNode

# A kubelet reports as it starts, and a Node without one is not Ready after a minute.
REPORT_SECONDS = 180


def require(node: ClaimedNode, host: dict[str, str], timeout: int) -> None:
    """`host` has its `name` and its ids."""
    wait, own = Wait(node.api.say, min(timeout, REPORT_SECONDS)), node_named(node.name)
    while True:
        node.require_claim()
        found = next(iter(own.read(node.api)), None)
        if found and machine.is_proven(host, projection.project_node(found)):
            return
        if found and _is_silent(host, found):
            break
        if not wait.goes_on("waiting for its kubelet to report", node.api, own):
            break
    if not found:
        fix = f"Restart the kubelet on {host['name']}, so that it registers, and run again."
        raise ClusterError("not_in_cluster", f"The Node {node.name} has been deleted.", fix)
    others = map(projection.project_node, node.api.each(NODES))
    if problem := machine.mismatch(host["name"], host, projection.project_node(found), others):
        raise problem
    if not _is_silent(host, found):
        raise machine.unproven(host["name"], node.name)


def _is_silent(host: dict[str, str], found: Object) -> bool:
    """Our change may be what keeps the kubelet from starting, and only more of it can repair that."""
    node = projection.project_node(found)
    return bool(not node["ready"] and progress.of(found) and machine.looks_alike(host, node))
