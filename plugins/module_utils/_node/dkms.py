"""The NVIDIA module of each kernel. A DKMS package can install and build nothing."""

import contextlib
import glob
import os
import re
import shutil
from typing import Dict, List, Optional

from . import paths
from .shell import NodeError, last_lines, read, read_word, run

BUILD_SECONDS = 3600
TREE, LOGS = "/var/lib/dkms", "/nvidia*/*/build/make.log"
KEPT_BUILD_LOG = paths.STATE_DIR + "/make.log"
# Debian's own packages rename the module.
MODULE_NAMES = ("nvidia", "nvidia-current", "nvidia-current-open")


def settings_files() -> List[str]:
    """In the order in which DKMS reads them."""
    return ["/etc/dkms/framework.conf", *sorted(glob.glob("/etc/dkms/framework.conf.d/*.conf"))]


def built_module(kernel: str) -> Optional[Dict[str, str]]:
    for name in MODULE_NAMES:
        fields = dict(re.findall(r"(?m)^(version|license): *(.*)$", run(["modinfo", "-k", kernel, name]).out))
        if "version" in fields:
            proprietary = fields.get("license") == "NVIDIA"
            return {"version": fields["version"], "kernel_module": "proprietary" if proprietary else "open"}
    return None


def loaded_module() -> Optional[Dict[str, str]]:
    version = read_word("/sys/module/nvidia/version")
    if not version:
        return None
    proprietary = "P" in read_word("/sys/module/nvidia/taint")
    return {"version": version, "kernel_module": "proprietary" if proprietary else "open"}


def build_log(since: float = 0) -> Optional[str]:
    """The telling lines of the newest failed DKMS build."""
    logs = glob.glob(TREE + LOGS) + glob.glob(KEPT_BUILD_LOG)
    logs = [path for path in logs if os.path.getmtime(path) >= since]
    if not logs:
        return None
    newest = max(logs, key=os.path.getmtime)
    text = read(newest) or ""
    errors = [line for line in text.splitlines() if re.search(r"(?i)\berror\b|\*\*\*", line)]
    return "{}:\n{}".format(newest, "\n".join(errors[:8]) or last_lines(text))


def keep_log(tree: str = TREE) -> bool:
    """Of the newest failed build, whose folder is about to go."""
    logs = glob.glob(tree + LOGS)
    # Not on a full disk.
    with contextlib.suppress(OSError):
        if logs:
            os.makedirs(paths.STATE_DIR, exist_ok=True)
            return bool(shutil.copy(max(logs, key=os.path.getmtime), KEPT_BUILD_LOG))
    return False


def dkms_names(version: str, sources: str = "/usr/src") -> List[str]:
    """Packagers call the sources nvidia, nvidia-open, nvidia-srv or nvidia-current-open."""
    folders = sorted(glob.glob(f"{sources}/nvidia*-{glob.escape(version)}/dkms.conf"))
    return [os.path.basename(os.path.dirname(path))[: -len(version) - 1] for path in folders]


def require_built(kernel: str, wanted: Dict[str, str], may_build: bool = True) -> None:
    said = ""
    for name in dkms_names(wanted["version"]) if may_build else ():
        if built_module(kernel) != wanted:
            target = ["-m", name, "-v", wanted["version"], "-k", kernel]
            said = run(["dkms", "install", "--force", *target], timeout=BUILD_SECONDS).text
    if built_module(kernel) != wanted:
        raise NodeError(not_built(kernel, wanted, said))


def not_built(kernel: str, wanted: Dict[str, str], said: str = "") -> str:
    return (
        f"The NVIDIA {wanted['kernel_module']} module {wanted['version']} was not built for kernel {kernel}.\n"
        f"{build_log() or last_lines(said)}\n"
        "Choose a gpu_driver_version that supports this kernel, or boot another kernel, and run again."
    )
