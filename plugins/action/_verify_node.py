"""Private. Ask a host whether its driver and runtime work."""

from __future__ import annotations

from typing import Any

from ..plugin_utils._action import Action
from ..plugin_utils._plain import plain
from ..plugin_utils._planner import runtime_verify, verify
from ..plugin_utils._planner.node import NodePlan


class ActionModule(Action):
    _requires_connection = True

    def act(self, arguments: dict[str, Any]) -> dict[str, Any]:
        plan = NodePlan.from_data(arguments["plan"])
        result = self.module("node_facts")
        if result.get("failed"):
            return result
        facts = plain(result["ansible_facts"]["gpufleet"])
        problems = list(verify.driver_problems(facts, plan))
        if arguments.get("runtime"):
            problems += runtime_verify.problems(facts, plan, self.settings()[0])
        if problems:
            return {"failed": True, "msg": "\n".join(f"{plan.host}: {problem}" for problem in problems)}
        return {}
