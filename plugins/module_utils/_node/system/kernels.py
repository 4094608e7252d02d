"""The running, installed and next-boot kernels, and which of them need the driver."""

import glob
import os
import re
from typing import Any, Dict, List

from ..shell import read, read_word, run
from . import grub


def version_order(version: str) -> List[int]:
    return [int(number) for number in re.findall(r"\d+", version)]


def choose_targets(running: str, installed: List[str], next_boot: str, environment: str) -> List[str]:
    # In a container or chroot the running kernel belongs to another system.
    if environment != "machine":
        return installed
    return sorted({running, next_boot}, key=version_order)


def boot_name(kernel: str, root: str = "") -> str:
    """What the kernel's files in /boot are called. Arch and Manjaro do not put its version there."""
    folder = root + "/lib/modules/" + kernel
    return read_word(folder + "/kernelbase") or read_word(folder + "/pkgbase") or kernel


def find_installed(root: str = "") -> List[str]:
    # A removed kernel leaves its folder behind, with what DKMS built.
    images = ("/boot/vmlinuz-{}", "/boot/vmlinux-{}", "/boot/Image-{}", "/lib/modules/{}/vmlinuz")
    names = map(os.path.basename, glob.glob(root + "/lib/modules/*"))
    return sorted(
        (name for name in names if any(os.path.exists(root + image.format(name)) for image in images)),
        key=version_order,
    )


def find_next_boot(running: str, installed: List[str], root: str = "") -> str:
    by_name = {boot_name(kernel, root): kernel for kernel in installed}
    for folder in (root + "/boot/grub", root + "/boot/grub2", *sorted(glob.glob(root + "/boot/efi/EFI/*"))):
        config, grubenv = read(folder + "/grub.cfg") or "", read(folder + "/grubenv") or ""
        if "blscfg" in config:
            entries = glob.glob(root + "/boot/loader/entries/*.conf")
            chosen = grub.default_entry({os.path.basename(path)[:-5]: read(path) or "" for path in entries}, grubenv)
        else:
            chosen = grub.default_kernel(config, grubenv)
        if chosen in by_name:
            return by_name[chosen]
    # Arch's kernels are flavours, not versions, so the highest number says nothing.
    return running if not installed or boot_name(running, root) != running else installed[-1]


def facts(environment: str, systemd: bool) -> Dict[str, Any]:
    running = run(["uname", "-r"]).out.strip()
    installed = find_installed()
    next_boot = find_next_boot(running, installed)
    targets = choose_targets(running, installed, next_boot, environment)
    return {
        "running": running,
        "next_boot": next_boot,
        "installed": installed,
        "targets": targets,
        "with_headers": [name for name in targets if os.path.isdir("/lib/modules/" + name + "/build/include")],
        "can_load_modules": systemd and running in targets,
    }
