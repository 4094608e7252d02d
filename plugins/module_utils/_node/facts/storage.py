"""Whether the files that a change writes can be written, and how much room there is for them."""

import glob
import os
from typing import Any, Dict, Iterable, Optional

from .. import paths
from ..packages import ledger, repository_files
from ..runtime import devices
from ..shell import nearest_existing

# Where each package manager keeps its holds.
HOLD_FILES = {
    "apt": "/var/lib/dpkg/status",
    "dnf": "/etc/dnf/dnf.conf",
    "zypper": "/etc/zypp/locks",
    "pacman": "/etc/pacman.conf",
}
# A final slash marks a folder.
BOOT, PROGRAMS = "/boot/", "/usr/"


def facts(runtimes: Dict[str, Any]) -> Dict[str, Any]:
    configs = [
        file["path"]
        for runtime in filter(None, [runtimes["containerd"], *runtimes["other_runtimes"].values()])
        for file in filter(None, [*runtime["files"], runtime["drop_in"]])
    ]
    ours = [*paths.MANAGED_FILES, ledger.PATH, devices.SCRIPT, devices.UNIT, *repository_files.all_paths()]
    images = [path for path in glob.glob(BOOT + "initr*") if os.path.isfile(path) and "rescue" not in path]
    return {
        "storage": {
            "unwritable": unwritable([*ours, *configs, *HOLD_FILES.values(), BOOT, PROGRAMS]),
            "free_bytes": {folder: _free_bytes(folder) for folder in (paths.STATE_DIR, BOOT)},
            "initramfs_bytes": max(map(os.path.getsize, images), default=0),
        }
    }


def unwritable(places: Iterable[str]) -> Dict[str, str]:
    """With the reason for each."""
    reasons = {place: _obstacle(place) for place in places}
    return {place: reason for place, reason in reasons.items() if reason}


def _obstacle(place: str) -> Optional[str]:
    path, is_folder = os.path.realpath(place), place.endswith("/")
    # A file is replaced by renaming a new one in its folder.
    folder = nearest_existing(path if is_folder else os.path.dirname(path))
    if not os.path.isdir(folder):
        return f"{folder} is not a folder"
    if os.path.isdir(path) and not is_folder:
        return f"{path} is a folder"
    for part in filter(os.path.exists, (folder, path)):
        if not os.access(part, os.W_OK):
            is_read_only = os.statvfs(part).f_flag & os.ST_RDONLY
            return f"{part} is " + ("on a read-only file system" if is_read_only else "immutable or write-protected")
    return None


def _free_bytes(folder: str) -> int:
    """With the blocks that are reserved for root."""
    found = os.statvfs(nearest_existing(folder))
    return found.f_bfree * found.f_frsize
