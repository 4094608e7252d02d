"""Nodes whose host was not read: outside --limit, unreachable, or not in the inventory. Each keeps what it has."""

from __future__ import annotations

from dataclasses import dataclass

from .._model.facts import Cluster, ClusterNode
from .._model.node_marks import is_opted_out
from .._model.node_plan import NodePlan
from .._platforms import features, immutable
from .._platforms.node_lookup import find_node, not_in_cluster
from .._settings.settings import Settings
from . import move_record

REASONS = {"planned": "the host was not read", "left out": "not in this run", "stranger": "not in gpu_nodes"}


@dataclass(frozen=True)
class Asked:
    """What the inventory says about a host's driver."""

    source: str = "auto"
    version: str | None = None
    kernel_module: str | None = None
    branch: str | None = None
    # Only an approved plan tells this of a host that is not read.
    replicas: int | None = None

    @classmethod
    def by(cls, settings: Settings) -> Asked:
        return cls(
            settings.driver_source, settings.driver_version, settings.driver_kernel_module, settings.driver_branch
        )


def _is_served(node: ClusterNode, cluster: Cluster, part: str) -> bool:
    policy = cluster["policy"]
    is_enabled = policy is not None and (policy["driver"] if part == "driver" else policy["toolkit"])
    # A node that is down has no running pods, and is still the operator's.
    return part in node["operands"] or (is_enabled and (node["allocatable"] > 0 or not node["ready"]))


def _source(node: ClusterNode, cluster: Cluster, part: str, asked: str | None) -> str | None:
    # Either its change or its rollback needs the operator's driver.
    if move_record.is_moving(node):
        return "operator"
    # One that works on another driver has to be moved, and only a run that reads its host does that.
    is_free = part == "toolkit" or not node["allocatable"]
    if not is_opted_out(node, part) and ((asked == "operator" and is_free) or _is_served(node, cluster, part)):
        return "operator"
    platform = immutable.platform(node, features.expect(cluster, node, {})[0])
    if platform and asked not in (None, "preinstalled"):
        return platform
    if asked in ("host", "preinstalled"):
        return asked
    if node["allocatable"] or is_opted_out(node, part):
        return "preinstalled"
    return "host" if asked else None


def assume(host: str, node: ClusterNode, cluster: Cluster, asked: Asked | None, role: str) -> NodePlan:
    """`asked` is None for a node that the inventory does not know. Nothing may show who supplies such a node."""
    plan = NodePlan(host, node["name"], reason=REASONS[role], role=role)
    plan.sharing["replicas"] = asked.replicas if asked else None
    plan.driver["source"] = _source(node, cluster, "driver", asked.source if asked else None)
    plan.toolkit["source"] = _source(node, cluster, "toolkit", plan.driver["source"])
    plan.is_source_guessed = plan.driver["source"] == "preinstalled" != (asked and asked.source)
    # The version of a node that is yet to move to the host's driver is not meant for the operator's.
    if asked and asked.source != "host" and plan.driver["source"] == "operator":
        plan.driver.update(version=asked.version, kernel_module=asked.kernel_module)
    return plan


def plan_host(host: str, address: str, settings: Settings, cluster: Cluster | None) -> NodePlan:
    """gpu_operator alone does not log in to hosts, and may be run on one that is no Node, such as localhost."""
    if cluster and (node := find_node(cluster, settings, [host, address])):
        return assume(host, node, cluster, Asked.by(settings), "planned")
    blockers = [not_in_cluster(cluster, settings.node_name)] if cluster and settings.node_name else []
    return NodePlan(host, blockers=blockers)
