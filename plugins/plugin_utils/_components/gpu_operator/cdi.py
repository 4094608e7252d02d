"""Whether the operator may give pods their GPUs through CDI. It is one switch for the whole cluster."""

from __future__ import annotations

import re

from ..._host.runtime import containerd_config as containerd
from ..._model.chart_values import lookup
from ..._model.facts import Cluster
from ..._model.findings import Finding
from ..._model.node_plan import NodePlan
from ..._settings.settings import Settings

ACCEPT = "or accept the change by setting cdi.enabled to false in gpu_operator_values."


def _lacks_cdi(runtime: str) -> bool:
    # A node that is down reports containerd://Unknown.
    return bool(re.match(r"containerd://v?\d+\.\d", runtime)) and containerd.release(runtime) < containerd.CDI_SINCE


def _awaits_toolkit(node: NodePlan) -> bool:
    return bool((move := node.moves_to("operator")) and "toolkit" in move.parts)


def _obstacle(cluster: Cluster, fleet: list[NodePlan], on_host: list[NodePlan]) -> Finding | None:
    if old := [node.name for node in fleet if _lacks_cdi(cluster["nodes"][node.name]["runtime"])]:
        return Finding("cdi_unsupported", "containerd before 1.7 has no CDI.", f"Upgrade containerd, {ACCEPT}", old)
    # The operator then points every node's CDI specs at its own toolkit's hook (object_controls.go, v26.7.0).
    if on_host and any(node.toolkit["source"] == "operator" for node in fleet):
        message = "With the operator's toolkit on other nodes, CDI would call a hook that these nodes lack."
        fix = f"Give all nodes one gpu_driver_source, {ACCEPT}"
        return Finding("cdi_unsupported", message, fix, [node.name for node in on_host])
    # A node that moves the other way has the hook, as the operator's toolkit leaves its programs on the disk.
    if waiting := [node.name for node in fleet if _awaits_toolkit(node)]:
        message = (
            "Until their move, or after a rollback, CDI would call a hook of the operator's that these nodes lack."
        )
        fix = "Set cdi.enabled to false in gpu_operator_values for the move, and take that out afterwards."
        return Finding("cdi_unsupported", message, fix, waiting)
    return None


def decide(settings: Settings, cluster: Cluster, fleet: list[NodePlan]) -> tuple[bool, list[Finding]]:
    """Whether CDI must be off, and blockers."""
    asked = lookup(settings.operator_values, "cdi.enabled")
    on_host = [node for node in fleet if node.toolkit["source"] not in ("operator", None)]
    obstacle = _obstacle(cluster, fleet, on_host)
    if not obstacle:
        # A host that was not read may not have been configured for CDI yet.
        is_unknown = any(not node.system and node.toolkit["source"] in ("host", "preinstalled") for node in on_host)
        return cluster["installed_cdi"] is False and is_unknown and asked is None, []
    if cluster["policy"] and cluster["policy"]["cdi"] and asked is not False:
        message = f"{obstacle.message} Switching CDI off would change how the cluster's pods get GPUs."
        return True, [Finding(obstacle.code, message, obstacle.fix, obstacle.nodes)]
    return True, []
