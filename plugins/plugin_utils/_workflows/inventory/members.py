"""The members of gpu_nodes with their addresses, and what to tell of the Nodes that are left out."""

from __future__ import annotations

from dataclasses import dataclass, field

from ..._model.findings import Blocked, Finding, some
from . import addresses
from .hosts import Host, Listing


@dataclass
class Members:
    hosts: list[tuple[Host, dict[str, str]]] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)


def choose(listing: Listing, networks: list[addresses.Network], selector: str, is_strict: bool) -> Members:
    members, outside = Members(), []
    for host in listing["hosts"]:
        address = addresses.choose(host["addresses"], networks)
        # Nothing connects to an OKD node.
        if address or not networks or host["platform"] == "okd":
            variables = {"gpu_node_name": host["name"]} | ({"ansible_host": address} if address else {})
            members.hosts.append((host, variables))
        else:
            outside.append(f"{host['name']} ({', '.join(host['addresses']) or 'no address'})")
    if outside:
        message, fix = f"No address of {some(outside)} is in {', '.join(map(str, networks))}.", "Add to networks."
        if is_strict:
            raise Blocked(Finding("bad_setting", message, fix))
        members.warnings.append(f"{message} They are left out of gpu_nodes. {fix}")
    if listing["unseen"]:
        members.warnings.append(
            f"Nothing shows whether {some(listing['unseen'])} have a GPU, as Node Feature Discovery has not labelled "
            "them. They are left out of gpu_nodes. Label the GPU nodes, and name that label in selector."
        )
    elif not listing["hosts"]:
        cause = f"No Linux Node matches the selector {selector}" if selector else "No Node shows an NVIDIA GPU"
        members.warnings.append(f"{cause}, so gpu_nodes is empty. See: kubectl get nodes --show-labels")
    return members
