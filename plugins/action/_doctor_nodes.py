"""Private. Name the Nodes that nobody logs in to: those of Talos and OKD."""

from __future__ import annotations

from typing import Any

from ..plugin_utils._ansible.action import Action
from ..plugin_utils._model.findings import Blocked
from ..plugin_utils._workflows.doctor import source


class ActionModule(Action):
    def act(self, arguments: dict[str, Any]) -> dict[str, Any]:
        try:
            settings = self.settings()[0]
            if not (settings.doctor.file or settings.cluster_enabled):
                return {"closed": {}}
            snapshot = source.read(self, settings, nodes_only=True)[0]
        except Blocked:
            # The report meets the same obstacle, and says so.
            return {"closed": {}}
        closed = (node for name, node in snapshot.nodes.items() if snapshot.platform(name))
        return {"closed": {node["name"]: {"name": node["name"], "addresses": node["addresses"]} for node in closed}}
