"""The running, installed and next-boot kernels, and which of them need the driver."""

import glob
import os
import re
from typing import Any, Dict, List

from . import grub
from .shell import read, run


def version_order(version: str) -> List[int]:
    return [int(number) for number in re.findall(r"\d+", version)]


def choose_targets(running: str, installed: List[str], next_boot: str, environment: str) -> List[str]:
    # In a container or chroot the running kernel belongs to another system.
    if environment != "machine":
        return installed
    return sorted({running, next_boot}, key=version_order)


def facts(environment: str, systemd: bool) -> Dict[str, Any]:
    running = run(["uname", "-r"]).out.strip()
    images = (os.path.basename(image).split("-", 1)[1] for image in glob.glob("/boot/vmlinu[xz]-*"))
    installed = sorted({name for name in images if os.path.isdir("/lib/modules/" + name)}, key=version_order)
    next_boot = grub.default_kernel(read("/boot/grub/grub.cfg") or "", read("/boot/grub/grubenv") or "") or ""
    if next_boot not in installed:
        next_boot = installed[-1] if installed else running
    targets = choose_targets(running, installed, next_boot, environment)
    return {
        "running": running,
        "next_boot": next_boot,
        "installed": installed,
        "targets": targets,
        "with_headers": [name for name in targets if os.path.isdir("/lib/modules/" + name + "/build/include")],
        "can_load_modules": systemd and running in targets,
    }
