"""The memory of a GPU that is coupled to a Grace CPU, as in GH200 and GB200.

By default the kernel takes it as a NUMA node, and the kubelet then offers it to pods as the node's memory.
"""

from __future__ import annotations

from ....module_utils._kube.gpu_stack import mig
from ....module_utils._node import paths
from ..._model.facts import NodeFacts
from ..._model.findings import Finding
from ..._model.hardware import parse_device_id
from ..._model.records import Record
from ..._settings.settings import Settings

OPTION = "NVreg_CoherentGPUMemoryMode"
FIRST_BRANCH = 580
# kernel-open/nvidia/detect-self-hosted.h in NVIDIA/open-gpu-kernel-modules.
DEVICE_IDS = {*range(0x2340, 0x2380), *range(0x2940, 0x2980), 0x31A1, *range(0x31C0, 0x3200)}
COUNTED = "The GPUs' memory counts as the node's own, so Kubernetes may give it to any pod."


def _has_such_gpu(gpus: list[str]) -> bool:
    return any(parse_device_id(gpu) in DEVICE_IDS for gpu in gpus)


def is_onlined(facts: NodeFacts, gpus: list[str]) -> bool:
    return _has_such_gpu(gpus) and facts["driver"].get("coherent_memory_mode") != "driver"


def _wants_mig(settings: Settings) -> bool:
    return settings.sharing.mig_profile not in (None, mig.DISABLED)


def _lacks_option(branch: str | None) -> bool:
    return int(branch or FIRST_BRANCH) < FIRST_BRANCH


def module_options(
    facts: NodeFacts, settings: Settings, gpus: list[str], record: Record | None, branch: str | None
) -> dict[str, dict[str, str]]:
    """The user's, and the mode. Only a first install adds it, as a later change would take a reboot."""
    options = settings.driver_module_options
    is_first = not record and not facts["driver"]["loaded"] and not _wants_mig(settings)
    is_kept = f"{OPTION}=driver" in (facts["files"][paths.MODULE_OPTIONS] or "")
    if not (is_first or is_kept) or not _has_such_gpu(gpus) or _lacks_option(branch):
        return options
    return options | {"nvidia": {OPTION: "driver"} | options.get("nvidia", {})}


def warnings(
    facts: NodeFacts, settings: Settings, gpus: list[str], record: Record | None, driver: dict[str, str | None]
) -> list[Finding]:
    """`driver` is the node's, as it is planned."""
    if not _has_such_gpu(gpus):
        return []
    if _lacks_option(driver["branch"]):
        return [Finding("coherent_memory", COUNTED, f"Use driver {FIRST_BRANCH} or later, with {OPTION}=driver.")]
    mode = facts["driver"].get("coherent_memory_mode")
    if driver["source"] == "host":
        where = "for nvidia in gpu_driver_module_options, which takes a reboot"
        mode = module_options(facts, settings, gpus, record, driver["branch"]).get("nvidia", {}).get(OPTION, mode)
    elif driver["source"] == "operator":
        # NVIDIA's driver container sets it.
        where, mode = "through driver.kernelModuleConfig in gpu_operator_values", mode or "driver"
    else:
        where = "for the nvidia module in /etc/modprobe.d, then drain the node and reboot it"
    if mode == "driver" and _wants_mig(settings):
        message = f"The driver has {OPTION}=driver, which NVIDIA does not support together with MIG."
        return [Finding("coherent_memory", message, f"Do without MIG, or set {OPTION} to numa {where}.")]
    if not mode and _wants_mig(settings):
        fix = f"{OPTION}=driver prevents that, but not with MIG. To accept it, set the option to numa {where}."
        return [Finding("coherent_memory", COUNTED, fix)]
    return [] if mode else [Finding("coherent_memory", COUNTED, f"Set {OPTION} to driver {where}.")]
