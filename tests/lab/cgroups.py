"""The lab's control groups: the one thing that does not vanish with the sandbox's namespaces."""

import os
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


def remove_abandoned():
    """Clear up after a lab that was ended with SIGKILL."""
    for top in hierarchies():
        for group in top.glob(f"{PREFIX}*"):
            if not Path("/proc", group.name.removeprefix(PREFIX)).exists():
                remove([group])
