"""The pools that this run's nodes get their layer from, and all the nodes that those pools would touch."""

from __future__ import annotations

from dataclasses import dataclass

from ....module_utils._kube.openshift import pool_state
from ..._model.facts import Cluster, ClusterNode
from ..._platforms.features import CONTROL_PLANE
from . import pools
from .pools import MASTER, OpenShift, Pool


@dataclass(frozen=True)
class Placement:
    openshift: OpenShift
    pool: Pool
    # This run's nodes.
    wanted: list[ClusterNode]
    # Those that its selector matches already, in this run or not.
    present: list[ClusterNode]

    @property
    def name(self) -> str:
        return str(self.pool["name"])

    @property
    def is_new(self) -> bool:
        return self.name not in self.openshift["pools"]

    @property
    def joining(self) -> list[ClusterNode]:
        inside = set(names(self.present))
        return [node for node in self.wanted if node["name"] not in inside]

    @property
    def members(self) -> list[ClusterNode]:
        return self.present + self.joining

    @property
    def behind(self) -> list[ClusterNode]:
        """Those that the cluster is still to update, as after a run that was cut off."""
        target = self.pool["target"] and pool_state.Target(**self.pool["target"])
        return [node for node in self.present if not (target and pool_state.is_on(node, target))]

    def disturbed(self, image_changes: bool) -> list[ClusterNode]:
        return self.members if image_changes else self.joining


def names(nodes: list[ClusterNode]) -> list[str]:
    return [node["name"] for node in nodes]


def is_control_plane(node: ClusterNode) -> bool:
    return any(label in node["labels"] for label in CONTROL_PLANE)


def pool_for(node: ClusterNode, openshift: OpenShift | None, for_workers: str) -> str:
    """Control-plane nodes ignore custom pools. A node that has a layer of ours keeps its pool."""
    if is_control_plane(node):
        return MASTER
    now = pools.current(openshift["pools"], node) if openshift else None
    return now if now and pools.is_layered(openshift, node) else for_workers


def place(name: str, wanted: list[ClusterNode], cluster: Cluster, openshift: OpenShift) -> Placement:
    pool = openshift["pools"].get(name) or pools.new_pool(name)
    future = openshift["pools"] | {name: pool}
    linux = (node for node in cluster["nodes"].values() if node["labels"].get("kubernetes.io/os") != "windows")

    def is_inside(node: ClusterNode) -> bool:
        # One that two custom pools match is counted, so that it is reported.
        found = pools.matching(future, node)
        return name in found and (found[0] == name or not {name, found[0]} & {MASTER, pools.WORKER})

    return Placement(openshift, pool, wanted, list(filter(is_inside, linux)))
