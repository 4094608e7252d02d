"""Private. Just before a disruption, prove that the host is the Node that was drained, and that it still is drained."""

from __future__ import annotations

from typing import Any

from ..plugin_utils._ansible.lost_host import KeepingHost
from . import _node_service


class ActionModule(KeepingHost, _node_service.ActionModule):
    _requires_connection = True

    def act(self, arguments: dict[str, Any]) -> dict[str, Any]:
        # As Ansible's reboot does it: a module would cost more than the whole check.
        answer = self.command("cat /proc/sys/kernel/random/boot_id")
        host = {"name": self.variables["inventory_hostname"], "boot_id": "".join(answer["stdout"].split()[-1:])}
        return super().act(arguments | {"state": "confirm", "machine": host})
