"""What the fleet's plan is made of, and what the roles need of it."""

from __future__ import annotations

import uuid
from dataclasses import asdict, dataclass, field
from typing import Any

from ..._components import device_plugin
from ..._components.intent import OperatorPlan, helm_release
from ..._components.outcome import Outcome
from ..._components.unread import Asked
from ..._model.facts import Cluster
from ..._model.node_plan import NodePlan
from ..._model.work import PlatformWork
from ..._planner.moves import labels as move_labels
from ..._planner.reports import summary
from ..._planner.rollout import Rollout
from ..._settings.settings import Settings
from . import images
from .cluster import PULL_SECRET, ClusterPlanning


@dataclass
class Parts:
    cluster: Cluster | None
    nodes: list[NodePlan]
    intent: OperatorPlan | None = None
    outcome: Outcome | None = None
    okd: PlatformWork = field(default_factory=PlatformWork)
    order: Rollout = field(default_factory=Rollout)

    def plan_cluster(
        self, planning: ClusterPlanning, scope: list[str], approved: dict[str, Asked], can_render: bool
    ) -> None:
        """Raises Blocked, and keeps what it has found until then."""
        cluster, nodes = self.cluster, self.nodes
        if not cluster:
            return
        if "okd" in scope:
            self.okd.include(planning.layer(cluster, nodes))
        if "cluster" in scope:
            self.intent = planning.intent(cluster, nodes, approved)
            self.outcome = planning.foresee(cluster, nodes, self.intent) if can_render else None
            move_labels.hold_back(self.intent, cluster, nodes)
        if {"okd", "cluster"} & set(scope):
            mirrors = images.plan_mirrors(
                planning.settings, cluster, nodes, self.outcome, self.okd.images, will_apply="okd" in scope
            )
            self.okd.include(mirrors)

    def _changed_by_cluster(self) -> set[str]:
        intent, preview = self.intent or OperatorPlan(), self.outcome and self.outcome.preview
        is_for_all = intent.plugin_state or (preview and preview["steps"])
        labelled = intent.labels.keys() | intent.labels_after.keys()
        return {node.node for node in self.nodes if node.node and (is_for_all or f"nodes/{node.node}" in labelled)}

    def for_roles(self, settings: Settings, plan: dict[str, Any]) -> dict[str, Any]:
        nodes, intent, outcome, okd, order = self.nodes, self.intent, self.outcome, self.okd, self.order
        preview, running = outcome.preview if outcome else None, device_plugin.running_component(self.cluster)
        component = intent.component if intent else running
        return {
            "run": {"id": uuid.uuid4().hex},
            "rollout": {key: value for key, value in asdict(order).items() if key not in ("blockers", "warnings")},
            "with_host_steps": order.at_once + order.early.hosts,
            # With the turns and drains that the hosts' own plans lack.
            "talos_work": {node.host: node.work["talos"] for node in nodes if node.work["talos"]["steps"]},
            "expected": summary.expectations(nodes, order, self._changed_by_cluster()),
            "cluster_steps": (plan["cluster"] or {}).get("steps", []),
            "okd": {"steps": okd.steps, **okd.actions},
            "olm": outcome.olm if outcome else None,
            "component": component,
            "release": helm_release(settings, component),
            "running_release": helm_release(settings, running),
            "plugin_state": intent.plugin_state if intent else None,
            "labels": intent.labels if intent else {},
            "labels_after": intent.labels_after if intent else {},
            "pins": intent.pins if intent else {},
            "opt_outs": intent.opt_outs if intent else {},
            "computed_values": intent.computed_values if intent else {},
            "pull_secret": PULL_SECRET,
            "planned_images": outcome.allowed_nodes if outcome else None,
            "chart_version": preview["version"] if preview else None,
            "chart_checksum": outcome.chart_checksum if outcome else None,
            "release_differs": bool(preview and preview["steps"]),
            "has_steps": any(node.steps for node in nodes) or bool(okd.steps or (plan["cluster"] or {}).get("steps")),
        }
