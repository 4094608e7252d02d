"""Talos upgrades get their slots and their drains like any other reboot."""

from __future__ import annotations

from ..._model.facts import Cluster
from ..._model.node_marks import is_unfinished
from ..._model.node_plan import NodePlan
from . import service


def plan(nodes: list[NodePlan], cluster: Cluster) -> list[str]:
    """Adds an order to the work of each node that needs one, and returns those Nodes' names."""
    changing = []
    for node in nodes:
        talos, found = node.work["talos"], cluster["nodes"].get(node.node or "")
        if not found or "talosctl" not in talos.actions or (node.disruption == "none" and not is_unfinished(found)):
            continue
        # These two are for gpu_talos on its own, which does not drain.
        node.warnings = [warning for warning in node.warnings if warning.code != "talos_not_drained"]
        node.blockers = [blocker for blocker in node.blockers if blocker.code != "node_busy"]
        if found["is_cordon_ours"]:
            node.warnings = [warning for warning in node.warnings if warning.code != "talos_cordoned"]
        work = service.plan(node, node.disruption, False, cluster)
        node.blockers, node.warnings = node.blockers + work.blockers, node.warnings + work.warnings
        node.add_steps(work.steps, first=True)
        talos.steps = work.steps + talos.steps
        talos.actions |= {"order": work.actions, "is_unfinished": is_unfinished(found)}
        changing.append(found["name"])
    return changing
