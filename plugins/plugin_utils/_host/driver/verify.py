"""What is wrong with a node that should be finished."""

from __future__ import annotations

from collections.abc import Iterator

from ..._model.facts import Module, NodeFacts
from . import fabric
from .fault import Fault

# nvidia-smi exits with NVML's own code, NVML_ERROR_LIB_RM_VERSION_MISMATCH.
VERSION_MISMATCH = 18


def _describe(module: Module) -> str:
    return f"{module['version']} ({module['kernel_module']})"


def driver_faults(facts: NodeFacts, source: str | None, gpus: int) -> Iterator[Fault]:
    driver, kernel, smi = facts["driver"], facts["kernel"], facts["driver"]["smi"]
    is_ours = source == "host"
    fix = "Run site.yml again." if is_ours else "Repair the preinstalled driver."
    see_dmesg = "See the NVRM lines in dmesg."
    if source == "operator":
        if driver["conflicting_modules"] and kernel["can_load_modules"]:
            message = f"{driver['conflicting_modules'][0]} is still loaded."
            yield Fault("nouveau_loaded", message, "Find what loads it at boot.")
        return
    required = kernel["targets"] if is_ours else set(kernel["targets"]) & {kernel["running"]}
    if lacking := [name for name in required if not driver["built"][name]]:
        message = f"No NVIDIA module is installed for kernel {' or '.join(lacking)}."
        yield Fault("module_missing", message, fix, (driver["build_log"],))
    if not smi["path"]:
        yield Fault("smi_missing", "nvidia-smi is not installed, and the operator finds a host driver by it.", fix)
    loaded, installed, daemon = driver["loaded"], driver["built"].get(kernel["running"]), driver["persistence"]
    if not loaded:
        if kernel["can_load_modules"] and not lacking:
            cause = f": {driver['conflicting_modules'][0]} holds the GPUs" if driver["conflicting_modules"] else ""
            code = "nouveau_loaded" if cause else "module_not_loaded"
            message = f"The NVIDIA module is not loaded{cause}."
            yield Fault(code, message, "See why with: modprobe nvidia", (driver["kernel_log"],))
    elif installed and loaded != installed:
        message = f"Driver {_describe(loaded)} is loaded, but {_describe(installed)} is installed."
        yield Fault("driver_mismatch", message, "Reboot the node.")
    elif smi["path"] and not smi["gpus"] and smi["status"] != VERSION_MISMATCH:
        message = f"Driver {_describe(loaded)} is loaded, but no usable GPU answers."
        yield Fault("gpu_not_answering", message, see_dmesg, (smi["error"], driver["kernel_log"]))
    elif smi["error"]:
        code = "driver_mismatch" if smi["status"] == VERSION_MISMATCH else "gpu_not_answering"
        yield Fault(code, "nvidia-smi fails.", see_dmesg, (smi["error"],))
    elif smi["path"] and smi["gpus"] != gpus:
        yield Fault("gpu_not_answering", f"The driver sees {smi['gpus']} of {gpus} GPUs.", see_dmesg)
    elif is_ours and not daemon["active"] and not daemon["enablement"].startswith("masked"):
        yield Fault("persistence_down", "nvidia-persistenced is not running.", fix, (daemon["log"],))
    else:
        yield from fabric.faults(facts["fabric"])
