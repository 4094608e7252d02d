"""Private. Run a module that downloads packages. Its passwords are added here, so that no task holds them."""

from __future__ import annotations

from typing import Any

from ..plugin_utils._ansible.action import Action
from ..plugin_utils._ansible.lost_host import KeepingHost
from ..plugin_utils._ansible.ticker import ticking
from ..plugin_utils._host.packages import access as package_access
from ..plugin_utils._model.findings import Blocked

NEEDING_ACCESS = ("gpu_network_proxy", "gpu_network_ca_files", "gpu_mirror_lock_file")


class ActionModule(KeepingHost, Action):
    _requires_connection = True

    def act(self, arguments: dict[str, Any]) -> dict[str, Any]:
        host = str(self.variables["inventory_hostname"])
        try:
            # An installation from the node's store needs no network.
            if any(map(self.variables.get, NEEDING_ACCESS)) and not arguments.get("stored"):
                cluster = self.variables.get("__gpu_plan_survey", {}).get("cluster")
                arguments |= package_access.arguments(
                    self.settings()[0], cluster, "mirror" in arguments.get("order", {})
                )
        except Blocked as error:
            return {"failed": True, "msg": f"{host}: {error}"}
        with ticking(self.show, host, str(self._task.name)):
            return self.module(self._task.action.rpartition(".")[2], **arguments)
