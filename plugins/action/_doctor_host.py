"""Private. Read one host for the doctor. One that cannot be read is noted, and stays in the play."""

from __future__ import annotations

from typing import Any, cast

from ansible.errors import AnsibleConnectionFailure, AnsibleError

from ..plugin_utils._ansible.action import Action
from ..plugin_utils._ansible.plain import plain
from ..plugin_utils._model import findings
from ..plugin_utils._model.facts import Cluster
from ..plugin_utils._model.findings import Blocked, Finding
from ..plugin_utils._platforms import immutable
from ..plugin_utils._platforms.node_lookup import find_node
from ..plugin_utils._workflows.doctor import hosts

WITHOUT_IT = "Its drivers, kernels, fabric and CDI specs were not checked."


class ActionModule(Action):
    _requires_connection = True

    def act(self, arguments: dict[str, Any]) -> dict[str, Any]:
        host = str(self.variables["inventory_hostname"])
        found: dict[str, Any] = {"host": host, "names": [host], "node_name": None, "in_cluster": True, "read": None}
        try:
            settings = self.settings()[0]
            found["names"] += [str(self.variable("ansible_host"))] if "ansible_host" in self.variables else []
            found |= {"node_name": settings.node_name, "in_cluster": settings.cluster_enabled}
            is_closed = find_node(cast(Cluster, {"nodes": arguments["closed"]}), settings, found["names"])
            if not is_closed and settings.driver_source not in immutable.PLATFORMS:
                found["read"] = hosts.digest(self._facts(), settings)
        except Blocked as error:
            return {"seen": found | {"notes": findings.as_data(finding.on(host) for finding in error.findings)}}
        return {"seen": found | {"notes": []}}

    def _facts(self) -> Any:
        try:
            result = self.module("node_facts")
        except AnsibleConnectionFailure as error:
            # The reason names the host, and would make one note for each.
            self._display.v(f"{self.variables['inventory_hostname']}: {error}")
            raise Blocked(Finding("host_unreachable", f"Cannot log in. {WITHOUT_IT}", "-v shows why.")) from error
        except AnsibleError as error:
            result = {"failed": True, "msg": str(error)}
        if result.get("failed"):
            said = " ".join(str(result.get(key) or "").strip() for key in ("msg", "module_stderr")).strip()
            fix = f"{WITHOUT_IT} Make sure that Ansible can run modules there as root."
            raise Blocked(Finding("host_unreadable", f"Cannot read the host: {said}", fix))
        return plain(result["ansible_facts"]["gpufleet"])
