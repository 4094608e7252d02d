"""Private. Read the cluster, join it with the hosts, show the root causes and write doctor.json."""

from __future__ import annotations

from typing import Any

from ..plugin_utils._ansible.action import Action
from ..plugin_utils._workflows.doctor import examination


class ActionModule(Action):
    def act(self, arguments: dict[str, Any]) -> dict[str, Any]:
        return examination.run(self, arguments["hosts"])
