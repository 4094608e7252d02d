"""Everything that planning and verification need to know about a node."""

from typing import Any, Dict

from .. import paths
from ..packages import choice as packages
from ..packages import ledger
from ..runtime import discovery as runtime
from ..shell import read
from ..system import compilers, kernels, pci, signing
from ..system import host as system
from . import driver, fabric, permissions, storage


def gather() -> Dict[str, Any]:
    machine = system.facts()
    kernel = kernels.facts(machine["environment"], machine["systemd"])
    devices, found = pci.facts(), driver.facts(kernel, machine["systemd"])
    runtimes = runtime.facts(machine["systemd"])
    return {
        **machine,
        **signing.facts(machine["os"]["id"]),
        "gpus": devices["gpus"],
        "fabric": fabric.facts(devices["fabric"], kernel["targets"], found["smi"], machine["systemd"]),
        "kernel": kernel,
        "driver": found,
        **runtimes,
        **storage.facts(runtimes),
        "compilers": compilers.facts(kernel["targets"]),
        **packages.facts(),
        "files": {path: read(path) for path in (*paths.MANAGED_FILES, ledger.PATH)},
        "loose_files": permissions.loose(),
    }
