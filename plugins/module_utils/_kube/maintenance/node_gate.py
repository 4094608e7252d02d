"""Checks around one node's disruption. A long run outlives its plan, so they ask the cluster again."""

from __future__ import annotations

import time

from ..api.client import Api, Object, node_named
from ..api.errors import ClusterError
from ..api.outage import Outage
from ..api.patient_api import Wait
from ..nodes import drain_rules, projection


def require_idle(api: Api, name: str) -> None:
    pods = drain_rules.with_gpus(api, drain_rules.on_node(api, name))
    if busy := [drain_rules.pod_name(pod) for pod in pods if not drain_rules.is_sample(pod)]:
        message = f"{name} was not rebooted or disturbed, as pods have started to use its GPUs: {', '.join(busy[:5])}."
        raise ClusterError("node_busy", message, f"Wait for them or run `kubectl drain {name}`, then run again.")


def wait_until_ready(
    api: Api,
    name: str,
    timeout: int,
    old_boot_id: str | None,
    boot_id: str | None,
    logs: str = "`journalctl -u kubelet` there",
) -> None:
    """A Node stays Ready for a while after its kubelet has gone, so a reboot must also show in its boot id."""
    wait, outage, selection = Wait(patience=timeout), Outage(api), node_named(name)
    while True:
        try:
            found = selection.read(api)
            outage.end()
            if not (said := _why_not_ready(found[0], old_boot_id, boot_id) if found else "the Node is gone"):
                return
        except ClusterError as error:
            # The node may carry the API server itself.
            if not outage.explains(error, time.monotonic()):
                raise
            said = error.message
        if not wait.goes_on("", api, None if outage.has_begun else selection):
            message = f"{name} was not Ready within {timeout} seconds: {said.rstrip('.')}."
            raise ClusterError("node_not_ready", message, f"See {logs}. No further node was started.")


def _why_not_ready(found: Object, old_boot_id: str | None, boot_id: str | None) -> str | None:
    node = projection.project_node(found)
    if node["boot_id"] and (node["boot_id"] == old_boot_id or boot_id not in (None, node["boot_id"])):
        return "its kubelet has not reported since the reboot"
    said = (entry.get("message", "") for entry in found["status"].get("conditions", []) if entry["type"] == "Ready")
    return None if node["ready"] else "; ".join(said) or "its kubelet gives no reason"
