"""Private. Plan the cluster, check its images, show the whole plan, write plan.json, and refuse if it is blocked."""

from __future__ import annotations

from typing import Any

from ..plugin_utils._ansible.action import Action
from ..plugin_utils._model import findings
from ..plugin_utils._model.node_plan import NodePlan
from ..plugin_utils._workflows.plan import fleet


class ActionModule(Action):
    def act(self, arguments: dict[str, Any]) -> dict[str, Any]:
        request = fleet.Request(
            scope=arguments["scope"],
            settings=arguments["settings"],
            nodes=[NodePlan.from_data(data) for data in arguments["nodes"]],
            cluster=arguments["survey"].get("cluster"),
            problems=findings.from_data(arguments["survey"].get("problems", [])),
            will_apply=arguments["will_apply"],
            is_rollback=arguments["rollback"],
        )
        return fleet.run(self, request)
