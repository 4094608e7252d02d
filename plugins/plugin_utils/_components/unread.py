"""Nodes whose host was not read: outside --limit, unreachable, or not in the inventory. Each keeps what it has."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

from .._model.facts import Cluster, ClusterNode
from .._model.node_marks import DEPLOY_LABELS, is_opted_out
from .._model.node_plan import NodePlan
from .._platforms import features, immutable
from .._platforms.node_lookup import find_node, not_in_cluster
from .._settings.settings import Settings
from . import move_record

LEFT_OUT, STRANGER = "not in this run", "not in gpu_nodes"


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
    # Either its change or its way back needs the operator's driver.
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


def assume(host: str, node: ClusterNode, cluster: Cluster, asked: Asked | None, reason: str) -> NodePlan:
    """`asked` is None for a node that the inventory does not know. Nothing may show who supplies such a node."""
    plan = NodePlan(host, node["name"], reason=reason, sharing={"replicas": asked and asked.replicas})
    plan.driver["source"] = _source(node, cluster, "driver", asked.source if asked else None)
    plan.toolkit["source"] = _source(node, cluster, "toolkit", plan.driver["source"])
    plan.work["driver"]["is_guess"] = plan.driver["source"] == "preinstalled" != (asked and asked.source)
    # The version of a node that is yet to move to the host's driver is not meant for the operator's.
    if asked and asked.source != "host" and plan.driver["source"] == "operator":
        plan.driver.update(version=asked.version, kernel_module=asked.kernel_module)
    return plan


def without_guesses(entries: list[dict[str, Any]], nodes: list[NodePlan]) -> list[dict[str, Any]]:
    """For plan.json. An unread host's own driver is left alone like a preinstalled one, but it may well be ours."""
    guessed = {node.name for node in nodes if node.work["driver"].get("is_guess")}

    def without_guess(entry: dict[str, Any]) -> dict[str, Any]:
        parts = [part for part in DEPLOY_LABELS if entry[part]["source"] == "preinstalled"]
        return entry | {part: entry[part] | {"source": None} for part in parts}

    return [without_guess(entry) if entry["name"] in guessed else entry for entry in entries]


def plan_host(host: str, address: str, settings: Settings, cluster: Cluster | None) -> NodePlan:
    """gpu_operator alone does not log in to hosts, and may be run on one that is no Node, such as localhost."""
    if cluster and (node := find_node(cluster, settings, [host, address])):
        return assume(host, node, cluster, Asked.by(settings), "the host was not read")
    return NodePlan(
        host, blockers=[not_in_cluster(cluster, settings.node_name)] if cluster and settings.node_name else []
    )
