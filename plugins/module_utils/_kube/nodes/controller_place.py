"""Where this process runs. An AWX job is a pod, and may be on a node that it is to change."""

from __future__ import annotations

import os
import socket
from pathlib import Path

from ..api.client import Object

BOOT_ID = Path("/proc/sys/kernel/random/boot_id")
# A pod's name is cut to this length for its host name.
HOSTNAME_LENGTH = 63
CODE = "controller_on_node"
FIX = "Run from another machine (in AWX, give the job's pod a node affinity), or leave this node out with --limit."


def shares_kernel(boot_id: str | None) -> bool:
    """A container has its machine's boot id."""
    try:
        return BOOT_ID.read_text(encoding="ascii").strip() == boot_id
    except OSError:
        return False


def is_in_pod() -> bool:
    """The kubelet sets this variable in every pod."""
    return "KUBERNETES_SERVICE_HOST" in os.environ


def is_own_pod(pod: Object) -> bool:
    """By its name, as AWX's pods have no service account's files."""
    name = pod["metadata"]["name"][:HOSTNAME_LENGTH].rstrip("-.")
    return is_in_pod() and name == socket.gethostname()


def note(nodes: dict[str, Object], pods: list[Object]) -> None:
    """A sandboxed pod has a kernel of its own, so the boot id alone would miss it."""
    with_own_pod = {pod["spec"].get("nodeName") for pod in pods if is_own_pod(pod)}
    for name, node in nodes.items():
        node["runs_controller"] = name in with_own_pod or shares_kernel(node["boot_id"])
