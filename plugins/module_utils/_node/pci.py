"""NVIDIA devices on the PCI bus, from sysfs."""

import glob
import os
from typing import Any, Dict, List

from .shell import read_bytes, read_word

NVIDIA = "0x10de"
GPU_CLASSES = ("0x0300", "0x0302")
NVSWITCH_CLASS = "0x0680"


def facts(devices: str = "/sys/bus/pci/devices", infiniband: str = "/sys/class/infiniband") -> Dict[str, Any]:
    gpus: List[Dict[str, Any]] = []
    nvswitches = 0
    for device in sorted(glob.glob(devices + "/*")):
        # A device with a physfn link is a virtual function of a GPU that is already counted.
        if read_word(device + "/vendor") != NVIDIA or os.path.lexists(device + "/physfn"):
            continue
        device_class = read_word(device + "/class")
        if device_class.startswith(GPU_CLASSES):
            link = device + "/driver"
            gpus.append(
                {
                    "address": os.path.basename(device),
                    "device_id": read_word(device + "/device")[2:],
                    "bound_to": os.path.basename(os.readlink(link)) if os.path.islink(link) else None,
                }
            )
        elif device_class.startswith(NVSWITCH_CLASS):
            nvswitches += 1
    # From B200 on, the switches are not on the PCI bus, and show only as the InfiniBand ports that manage them.
    nvswitches += sum(_manages_switches(vpd) for vpd in glob.glob(infiniband + "/*/device/vpd"))
    return {"gpus": gpus, "nvswitches": nvswitches}


def _manages_switches(vpd: str) -> bool:
    try:
        return b"SW_MNG" in (read_bytes(vpd) or b"")
    except OSError:
        return False
