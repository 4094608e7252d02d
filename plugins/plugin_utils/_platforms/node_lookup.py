"""Which of the cluster's Nodes a host is."""

from __future__ import annotations

from collections.abc import Iterable

from .._model.facts import Cluster, ClusterNode
from .._model.findings import Finding
from .._settings.settings import Settings


def find_node(cluster: Cluster, settings: Settings, names: Iterable[str]) -> ClusterNode | None:
    """By name, then by a short name or an address that only one Node has."""
    if settings.node_name:
        return cluster["nodes"].get(settings.node_name)
    wanted = [name.lower() for name in names if name]
    if exact := next((name for name in wanted if name in cluster["nodes"]), None):
        return cluster["nodes"][exact]
    for name in wanted:
        matches = [
            node
            for node in cluster["nodes"].values()
            if name in (node["name"].split(".")[0], *node["addresses"]) or name.split(".")[0] == node["name"]
        ]
        if len(matches) == 1:
            return matches[0]
    return None


def not_in_cluster(cluster: Cluster, name: str) -> Finding:
    fix = "Join it first, give its Node's name in gpu_node_name, or set gpu_cluster_enabled=false for it."
    return Finding("not_in_cluster", f"The cluster at {cluster['server']} has no Node for {name}.", fix)
