"""The lab's control groups: the one thing that does not vanish with the sandbox's namespaces."""

import contextlib
import fcntl
import os
import secrets
import signal
from pathlib import Path

from .processes import wait_for

PREFIX = "gpu-lab-"


def hierarchies():
    top = Path("/sys/fs/cgroup")
    if (top / "cgroup.controllers").exists():
        return [top]
    return [top / name for name in ("systemd", "unified") if (top / name).is_dir()]


def groups(*parts):
    """This sandbox's group, or one below it, in each hierarchy that systemd uses."""
    return [top.joinpath(os.environ["GPU_LAB"], *parts) for top in hierarchies()]


def remove(folders):
    """End what still runs in these groups of ours, and delete them."""

    def gone():
        for folder in folders:
            for group, _, _ in os.walk(folder, topdown=False):
                for pid in Path(group, "cgroup.procs").read_text().split():
                    if pid != "0":
                        os.kill(int(pid), signal.SIGKILL)
                Path(group).rmdir()
        return True

    wait_for("the lab's processes to end", gone, timeout=30)


def claim():
    """Create this sandbox's groups, and clear up after any lab that was ended with SIGKILL.

    A lab holds a lock on its groups for as long as it lives, so one that can be locked has been abandoned.
    """
    os.environ["GPU_LAB"] = f"{PREFIX}{secrets.token_hex(4)}"
    for top, ours in zip(hierarchies(), groups(), strict=True):
        turn = _lock(top)
        for group in top.glob(f"{PREFIX}*"):
            with contextlib.suppress(BlockingIOError, FileNotFoundError):
                _lock(group, fcntl.LOCK_NB)
                remove([group])
        ours.mkdir()
        _lock(ours)
        os.close(turn)


def _lock(folder, flags=0):
    descriptor = os.open(folder, os.O_RDONLY)
    fcntl.flock(descriptor, fcntl.LOCK_EX | flags)
    return descriptor
