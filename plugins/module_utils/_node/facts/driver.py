"""The NVIDIA driver: what is loaded, what is built, and whether it answers."""

import os
import re
from typing import Any, Dict, List, Optional

from ..dkms import build_log, built_module, loaded_module
from ..driver import holders
from ..shell import last_lines, read, run, which
from ..smi import count_gpus, count_mig_devices
from ..system import initramfs, operating_system, pci

CONFLICTING_MODULES = ("nouveau", "nova_core")
OPERATOR_DRIVER_ROOT = "/run/nvidia/driver"
PERSISTENCE_UNIT = "nvidia-persistenced.service"


def facts(kernel: Dict[str, Any], systemd: bool) -> Dict[str, Any]:
    loaded = loaded_module()
    built = {name: built_module(name) for name in kernel["targets"]}
    smi = _nvidia_smi(loaded is not None)
    return {
        "loaded": loaded,
        "has_uvm": os.path.isdir("/sys/module/nvidia_uvm"),
        "built": built,
        "has_dkms": which("dkms") is not None,
        "programs": holders.programs(),
        "foreign_modules": holders.foreign_modules(),
        "build_log": None if all(built.values()) else build_log(),
        "kernel_log": _kernel_log() if not smi["gpus"] and any(built.values()) else None,
        "smi": smi,
        "from_operator": os.path.exists(OPERATOR_DRIVER_ROOT + "/usr/bin/nvidia-smi"),
        "from_runfile": which("nvidia-uninstall") is not None,
        "conflicting_modules": _conflicts(),
        "coherent_memory_mode": _coherent_memory_mode(),
        **initramfs.facts(kernel["next_boot"]),
        "persistence": operating_system.unit_with_log(PERSISTENCE_UNIT, systemd),
    }


def _conflicts() -> List[str]:
    """One that is bound to no GPU, as when it does not know the chip, is in nobody's way."""
    loaded = [name for name in CONFLICTING_MODULES if os.path.isdir("/sys/module/" + name)]
    # By exclusion, as a PCI driver need not have its module's name.
    harmless = (None, "nvidia", *pci.PASSED_THROUGH)
    return loaded if loaded and any(gpu["bound_to"] not in harmless for gpu in pci.facts()["gpus"]) else []


def _coherent_memory_mode() -> str:
    """Empty unless the module was loaded with that option."""
    mode = re.search(r'(?m)^CoherentGPUMemoryMode: "(.*)"', read("/proc/driver/nvidia/params") or "")
    return mode.group(1) if mode else ""


def _kernel_log() -> Optional[str]:
    return last_lines("\n".join(line for line in run(["dmesg"]).out.splitlines() if "NVRM" in line), 6) or None


def _nvidia_smi(module_loaded: bool) -> Dict[str, Any]:
    path = which("nvidia-smi")
    # Without the module, nvidia-smi would load it, and reading facts must change nothing.
    if not path or not module_loaded:
        return {"path": path, "gpus": 0, "mig_devices": 0, "status": 0, "error": None}
    answer = run([path, "-L"])
    gpus, instances = count_gpus(answer.out), count_mig_devices(answer.out)
    error = last_lines(answer.text) if answer.rc else None
    return {"path": path, "gpus": gpus, "mig_devices": instances, "status": answer.rc, "error": error}
