"""Everything that planning and verification need to know about a node."""

from typing import Any, Dict

from . import driver, kernels, packages, paths, pci, runtime, system
from .shell import read


def gather() -> Dict[str, Any]:
    machine = system.facts()
    kernel = kernels.facts(machine["environment"], machine["systemd"])
    return {
        **machine,
        **pci.facts(),
        "kernel": kernel,
        "driver": driver.facts(kernel, machine["systemd"]),
        **runtime.facts(machine["systemd"]),
        **packages.facts(),
        "files": {path: read(path) for path in paths.MANAGED_FILES},
    }
