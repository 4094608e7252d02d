"""Private. Take a node out of service and bring it back, within the limit that all runs share."""

from __future__ import annotations

from dataclasses import asdict
from typing import Any

from ..plugin_utils._ansible import node_states
from ..plugin_utils._ansible.action import Action
from ..plugin_utils._model.findings import Blocked


class ActionModule(Action):
    def act(self, arguments: dict[str, Any]) -> dict[str, Any]:
        if arguments["state"] != "forget" and not (arguments.get("order") or {}).get("node"):
            # The host is in no cluster.
            return {"is_stale": False, "is_unfinished": False, "boot_id": None}
        try:
            settings, _warnings = self.settings()
        except Blocked as error:
            return {"failed": True, "msg": str(error)}
        run = arguments.pop("run", None) or {"id": ""}
        return node_states.move(self, asdict(settings), str(run["id"]), **arguments)
