"""Private. Run a module on the controller without packing it. meta/runtime.yml names those modules."""

from __future__ import annotations

from typing import Any

from ..plugin_utils._ansible.action import Action
from ..plugin_utils._ansible.ticker import Ticking


class ActionModule(Ticking, Action):
    def act(self, arguments: dict[str, Any]) -> dict[str, Any]:
        return self.local_module(self._task.action.rpartition(".")[2], **arguments)
