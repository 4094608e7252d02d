"""Whether a host is the machine behind a Node. Names prove nothing: a host can have any."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import Any

from ..api.errors import ClusterError

# The ids that outlast a reboot. Clones can share them, so they can tell two machines apart but not prove one.
LASTING_IDS = {"machine_id": "machine id", "system_uuid": "system UUID"}
# A host's ids, or a Node as projection.project_node() gives it.
Ids = Mapping[str, Any]


def is_proven(host: Ids, node: Ids) -> bool:
    """The kernel makes the boot id up at each boot, so no two machines have the same."""
    return bool(host.get("boot_id")) and host["boot_id"] == node["boot_id"]


def _compared(one: Ids, other: Ids) -> dict[str, bool]:
    known = (key for key in LASTING_IDS if one.get(key) and other.get(key))
    return {LASTING_IDS[key]: one[key].lower() == other[key].lower() for key in known}


def differing_ids(one: Ids, other: Ids) -> list[str]:
    return [name for name, is_equal in _compared(one, other).items() if not is_equal]


def looks_alike(host: Ids, node: Ids) -> bool:
    return set(_compared(host, node).values()) == {True}


def mismatch(name: str, host: Ids, node: Ids, all_nodes: Iterable[Ids]) -> ClusterError | None:
    """Evidence that the host of this name is another machine than the Node's."""
    if is_proven(host, node):
        return None
    if own := next((other["name"] for other in all_nodes if is_proven(host, other)), None):
        message = f"The host {name} was taken for the Node {node['name']}, but its boot id is that of the Node {own}."
        fix = (
            "Correct its host name, its address in the inventory, or gpu_node_name. "
            f"If its kubelet is told to register as {own}, set gpu_node_name={own} for it."
        )
        return ClusterError("wrong_node", message, fix)
    if ids := differing_ids(host, node):
        message = f"The host {name} is not the Node {node['name']}: they differ in boot id and {' and '.join(ids)}."
        fix = "Check that gpu_kubeconfig names its cluster. Then correct its host name, its address, or gpu_node_name."
        return ClusterError("wrong_node", message, fix)
    return None


def unproven(name: str, node: str) -> ClusterError:
    message = f"The Node {node} does not report the boot id of the host {name}, so it may be another machine."
    fix = (
        "If the host has just rebooted, run again when its kubelet has reported. "
        "If it is a clone of that Node's machine, give it a name of its own."
    )
    return ClusterError("node_unproven", message, fix)
