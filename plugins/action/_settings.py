"""Private. Check a host's gpu_* variables, and return them typed and without secrets."""

from __future__ import annotations

from typing import Any

from ..plugin_utils._ansible.action import Action
from ..plugin_utils._workflows.plan import settings


class ActionModule(Action):
    def act(self, arguments: dict[str, Any]) -> dict[str, Any]:
        return dict(settings.check(self))
