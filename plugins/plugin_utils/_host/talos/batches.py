"""The order in which Talos nodes change."""

from __future__ import annotations

from ..._model.node_plan import NodePlan


def make(plans: list[NodePlan], size: int) -> list[list[NodePlan]]:
    """Nodes that stay in service go together. Workers reboot first, so that a bad image does not reach etcd."""
    busy = [plan for plan in plans if plan.work["talos"].steps]
    staying = [plan for plan in busy if plan.disruption == "none"]
    leaving = [plan for plan in busy if plan.disruption != "none"]
    workers = [plan for plan in leaving if not plan.work["talos"].actions["is_control_plane"]]
    return [
        *([staying] if staying else []),
        *(workers[start : start + size] for start in range(0, len(workers), size)),
        *([plan] for plan in leaving if plan.work["talos"].actions["is_control_plane"]),
    ]
