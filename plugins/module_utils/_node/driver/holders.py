"""What keeps the driver's modules loaded."""

import glob
import os
import re
from typing import Any, Dict, List

from ..shell import read, read_word

# Each before those that it uses.
MODULES = ("nvidia_drm", "nvidia_modeset", "nvidia_peermem", "nvidia_fs", "gdrdrv", "nvidia_uvm", "nvidia")
# They have the GPUs open. In the order in which they start.
DAEMONS = ("nvidia-persistenced", "nvidia-fabricmanager", "nvidia-imex", "nvidia-dcgm", "nvsm")


def loaded_modules() -> List[str]:
    return [name for name in MODULES if os.path.isdir("/sys/module/" + name)]


def foreign_modules() -> List[str]:
    """Those that use the driver, and are not part of it. nvidia_drm counts while it drives a console or a display."""
    using = {os.path.basename(link) for name in MODULES for link in glob.glob(f"/sys/module/{name}/holders/*")}
    has_display = read_word("/sys/module/nvidia_drm/refcnt") not in ("", "0")
    return sorted(using - set(MODULES)) + ["nvidia_drm"] * has_display


def programs() -> List[Dict[str, Any]]:
    """Those that have a GPU open, each with its unit or as part of a pod."""
    found = set()
    for process in glob.glob("/proc/[0-9]*") if os.path.isdir("/sys/module/nvidia") else []:
        try:
            if any(_target(f"{process}/fd/{it}").startswith("/dev/nvidia") for it in os.listdir(process + "/fd")):
                group = read(process + "/cgroup") or ""
                units = re.findall(r"(?m)/([^/\n]+)\.service(?=/|$)", group)
                found.add((read_word(process + "/comm"), units[-1] if units else "", "kubepods" in group))
        except OSError:
            continue
    return [{"name": name, "unit": unit, "is_in_pod": is_in_pod} for name, unit, is_in_pod in sorted(found)]


def _target(link: str) -> str:
    try:
        return os.readlink(link)
    except OSError:
        # It was closed meanwhile.
        return ""
