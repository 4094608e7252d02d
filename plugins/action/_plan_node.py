"""Private. Read one host and plan it. Nothing on the host changes."""

from __future__ import annotations

from dataclasses import asdict
from typing import Any

from ansible.errors import AnsibleConnectionFailure

from ..plugin_utils._ansible.action import Action
from ..plugin_utils._ansible.lost_host import KeepingHost
from ..plugin_utils._ansible.plain import plain
from ..plugin_utils._components.move_record import Move
from ..plugin_utils._workflows.plan import host


class ActionModule(KeepingHost, Action):
    _requires_connection = True

    def act(self, arguments: dict[str, Any]) -> dict[str, Any]:
        # Not an argument: to template the whole survey for each host would grow with the square of the fleet.
        survey = self.variables["__gpu_plan_survey"]
        cluster, scope = survey.get("cluster"), arguments["scope"]
        move = (Move.from_data(arguments["move"]), arguments["move_stage"]) if "move" in arguments else None
        request = host.Request(scope, cluster, arguments["going_back"] or None, move, self._approved_nodes(scope))
        try:
            plan, is_verified = host.plan(self, request)
        except AnsibleConnectionFailure as error:
            # A play that has lost all its hosts would end before it says why.
            if not (blocked := host.without_ssh(self, cluster, "cluster" in survey and not cluster, str(error))):
                raise
            plan, is_verified = blocked, False
        return {"plan": asdict(plan) | {"package_requests": {}}, "is_verified": is_verified}

    def _approved_nodes(self, scope: list[str]) -> list[dict[str, Any]]:
        """A first plan is compared as a whole, and an automatic rollback needs no approval."""
        if {"cluster", "verify"} & set(scope) or "__gpu_rolling_failure" in self.variables:
            return []
        return list(plain(self.variables.get("__gpu_plan_fleet", {}).get("approved_nodes", [])))
