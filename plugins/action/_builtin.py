"""Private. Run one of Ansible's own modules in a node's turn. The only argument's name is the module's."""

from __future__ import annotations

from typing import Any

from ..plugin_utils._ansible.action import Action
from ..plugin_utils._ansible.lost_host import KeepingHost
from ..plugin_utils._ansible.ticker import Ticking


class ActionModule(KeepingHost, Ticking, Action):
    _requires_connection = True

    def act(self, arguments: dict[str, Any]) -> dict[str, Any]:
        ((name, given),) = arguments.items()
        return dict(self._execute_module(f"ansible.legacy.{name}", given, task_vars=self.variables))  # type: ignore[no-untyped-call]
