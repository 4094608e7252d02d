"""Private. Show what a removal did to each node, and fail if it is not finished."""

from __future__ import annotations

from typing import Any

from ..plugin_utils._ansible.action import Action
from ..plugin_utils._ansible.plain import plain
from ..plugin_utils._model import findings
from ..plugin_utils._model.node_plan import NodePlan
from ..plugin_utils._planner.remove import report
from ..plugin_utils._workflows.apply import unplanned


class ActionModule(Action):
    def act(self, arguments: dict[str, Any]) -> dict[str, Any]:
        plan, is_check = arguments["plan"], self.is_check
        nodes, outcomes = [], {}
        # Also those that were lost during their turn, and are no longer in the play.
        for host in dict.fromkeys([*plan["hosts"], *self.variables["ansible_play_hosts"]]):
            variables = self.variables["hostvars"][host]
            node = NodePlan.from_data(plain(variables["__gpu_remove_node"]["plan"]))
            node.steps = ["its turn"] if host in plan["turns"] else []
            node.warnings = [found for found in findings.from_data(plan["cautions"]) if node.name in found.nodes]
            nodes.append(node)
            if "__gpu_remove_outcome" in variables:
                outcomes[host] = plain(variables["__gpu_remove_outcome"])
        cluster = report.cluster_outcome(plan["cluster_steps"], arguments["cluster"], is_check)
        unreachable, _left_out = unplanned.hosts(self.variables, {node.host for node in nodes})
        leaving = [host for host, turn in plan["turns"].items() if turn["leaves"]]
        cautions = findings.from_data(plan["cautions"])
        self.show(report.summary(nodes, outcomes, cluster, cautions, is_check, unreachable, leaving))
        is_done = all(outcomes.get(host, {}).get("state") == "removed" for host in plan["hosts"])
        if is_done and not arguments["cluster"].get("failed"):
            return {}
        return {"failed": True, "msg": "The removal is not finished; see above. The next run goes on from here."}
