"""Private. Read one host and plan the removal there. Nothing on the host changes."""

from __future__ import annotations

from dataclasses import asdict
from typing import Any

from ..plugin_utils._ansible.action import Action
from ..plugin_utils._ansible.lost_host import KeepingHost
from ..plugin_utils._workflows.remove import host


class ActionModule(KeepingHost, Action):
    _requires_connection = True

    def act(self, arguments: dict[str, Any]) -> dict[str, Any]:
        return {"plan": asdict(host.plan(self, arguments["cluster"] or None))}
