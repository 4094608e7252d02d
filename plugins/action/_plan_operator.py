"""Private. Work out the chart's values and the labels, from all GPU nodes."""

from __future__ import annotations

from dataclasses import asdict, replace
from typing import Any

from ..plugin_utils._action import Action
from ..plugin_utils._plain import plain
from ..plugin_utils._planner import node, operator
from ..plugin_utils._planner.facts import Cluster
from ..plugin_utils._planner.settings import Settings
from ..plugin_utils._planner.unread import Asked


class ActionModule(Action):
    def act(self, arguments: dict[str, Any]) -> dict[str, Any]:
        settings, _warnings = self.settings()
        in_run = [node.NodePlan.from_data(data) for data in arguments["nodes"]]
        left_out = self._left_out(
            arguments["cluster"], settings, {plan.host for plan in in_run if plan.node or plan.system}
        )
        return {"plan": asdict(operator.plan(settings, arguments["cluster"], in_run, left_out))}

    def _left_out(self, cluster: Cluster, settings: Settings, planned: set[str]) -> dict[str, Asked]:
        sources = {}
        for host in set(self.variables["groups"].get("gpu_nodes", [])) - planned:
            theirs = self.variables["hostvars"][host]
            own_name = replace(settings, node_name=theirs.get("gpu_node_name"))
            if found := node.find_node(cluster, own_name, [host, str(theirs.get("ansible_host", ""))]):
                sources[found["name"]] = Asked(
                    str(theirs.get("gpu_driver_source") or "auto"),
                    *(plain(theirs.get(name)) for name in ("gpu_driver_version", "gpu_driver_kernel_module")),
                )
        return sources
