"""The node's container runtime, and the toolkit's programs."""

import os
from typing import Any, Dict

from . import containerd
from .shell import which

# There while the operator's toolkit pod runs.
OPERATOR_TOOLKIT = "/run/nvidia/toolkit/toolkit.pid"


def facts(systemd: bool) -> Dict[str, Any]:
    return {
        "toolkit": {
            "runtime_binary": which("nvidia-container-runtime"),
            "from_operator": os.path.exists(OPERATOR_TOOLKIT),
        },
        "containerd": containerd.facts(systemd),
    }
