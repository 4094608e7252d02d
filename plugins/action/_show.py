"""Private. Print lines as they are; debug would quote them."""

from __future__ import annotations

from typing import Any

from ..plugin_utils._ansible.action import Action


class ActionModule(Action):
    def act(self, arguments: dict[str, Any]) -> dict[str, Any]:
        self.show("\n".join(["", *arguments["lines"], ""]))
        return {}
