"""Private. Work out the chart's values and the labels, from all GPU nodes."""

from __future__ import annotations

from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

from ..plugin_utils._action import Action
from ..plugin_utils._plain import plain
from ..plugin_utils._planner import node, operator, settings
from ..plugin_utils._planner.findings import Blocked
from ..plugin_utils._planner.unread import Asked

# All that is needed of a host outside the run.
CONSULTED = ("gpu_node_name", "gpu_driver_source", "gpu_driver_version", "gpu_driver_kernel_module")


class ActionModule(Action):
    def act(self, arguments: dict[str, Any]) -> dict[str, Any]:
        cluster = arguments["cluster"]
        in_run = [node.NodePlan.from_data(data) for data in arguments["nodes"]]
        planned = {plan.host for plan in in_run if plan.node or plan.system}
        left_out, faults = {}, []
        for host in sorted(set(self.variables["groups"].get("gpu_nodes", [])) - planned):
            variables = self.variables["hostvars"][host]
            given = {name: plain(variables[name]) for name in CONSULTED if name in variables}
            try:
                theirs, _warnings = settings.read(list(given), given.get, Path.cwd())
            except Blocked as error:
                faults += [finding.on(host) for finding in error.findings]
                continue
            if found := node.find_node(cluster, theirs, [host, str(variables.get("ansible_host", ""))]):
                left_out[found["name"]] = Asked.by(theirs)
        plan = operator.plan(self.settings()[0], cluster, in_run, left_out)
        return {"plan": asdict(replace(plan, blockers=faults + plan.blockers))}
