"""Everything that planning and verification need to know about a node."""

import os
from typing import Any, Dict

from . import apt_state, containerd, driver, kernels, paths, pci, system
from .shell import read, which

# There while the operator's toolkit pod runs.
OPERATOR_TOOLKIT = "/run/nvidia/toolkit/toolkit.pid"


def gather() -> Dict[str, Any]:
    machine = system.facts()
    kernel = kernels.facts(machine["environment"], machine["systemd"])
    return {
        **machine,
        **pci.facts(),
        "kernel": kernel,
        "driver": driver.facts(kernel, machine["systemd"]),
        "toolkit": {
            "runtime_binary": which("nvidia-container-runtime"),
            "from_operator": os.path.exists(OPERATOR_TOOLKIT),
        },
        "containerd": containerd.facts(machine["systemd"]),
        "apt": apt_state.facts(),
        "files": {path: read(path) for path in paths.MANAGED_FILES},
    }
