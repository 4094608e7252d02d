"""Private. Plan the cluster's part of a removal, show the whole plan, and fail if anything blocks it."""

from __future__ import annotations

from typing import Any

from ..plugin_utils._ansible.action import Action
from ..plugin_utils._model import findings
from ..plugin_utils._model.node_plan import NodePlan
from ..plugin_utils._workflows.remove import fleet


class ActionModule(Action):
    def act(self, arguments: dict[str, Any]) -> dict[str, Any]:
        nodes, survey = [NodePlan.from_data(data) for data in arguments["nodes"]], arguments["survey"]
        problems = findings.from_data(survey.get("problems", []))
        return fleet.run(self, arguments["settings"], nodes, survey.get("cluster"), problems)
