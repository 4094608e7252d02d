"""The initramfs, which has its own copy of modprobe's configuration."""

import os
from typing import Any, Dict

from .. import paths
from ..shell import which
from .kernels import boot_name

# The command that rebuilds them all, and where it puts a kernel's image.
TOOLS = (
    (["update-initramfs", "-u", "-k", "all"], "/boot/initrd.img-{kernel}"),
    (["mkinitcpio", "--allpresets"], "/boot/initramfs-{name}.img"),
    (["dracut", "--force", "--regenerate-all"], "/boot/initramfs-{kernel}.img"),
    (["dracut", "--force", "--regenerate-all"], "/boot/initrd-{kernel}"),
)


def facts(kernel: str) -> Dict[str, Any]:
    """Whether the image that boots next was built after our files for modprobe."""
    for command, pattern in TOOLS:
        image = pattern.format(kernel=kernel, name=boot_name(kernel))
        if which(command[0]) and os.path.exists(image):
            ours = list(filter(os.path.exists, (paths.NOUVEAU_BLOCK, paths.MODULE_OPTIONS, paths.DRACUT_ITEMS)))
            is_current = ours and all(os.path.getmtime(image) >= os.path.getmtime(path) for path in ours)
            return {"initramfs": "current" if is_current else "stale", "initramfs_command": command}
    return {"initramfs": "none", "initramfs_command": []}
