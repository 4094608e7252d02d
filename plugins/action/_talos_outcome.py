"""Private. Give one host its share of what _talos_apply did."""

from __future__ import annotations

from typing import Any

from ..plugin_utils._ansible.action import Action


class ActionModule(Action):
    def act(self, arguments: dict[str, Any]) -> dict[str, Any]:
        host, outcome = self.variables["inventory_hostname"], arguments["outcome"]
        if outcome.get("caution"):
            self._display.warning(f"{host}: {outcome['caution']}")
        if outcome["problem"]:
            return {"changed": outcome["changed"], "failed": True, "msg": f"{host}: {outcome['problem']}"}
        steps = "".join(f"+ {step}\n" for step in arguments["steps"])
        return {"changed": outcome["changed"]} | ({"diff": {"prepared": steps}} if self._task.diff else {})
