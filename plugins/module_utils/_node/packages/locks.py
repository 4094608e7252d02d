"""Which other process has the package manager's lock. Looking takes no lock, so it disturbs nobody."""

import contextlib
import fcntl
import glob
import os
import struct
import time
from typing import Any, Callable, Dict, List, Optional, Tuple

from ..shell import NodeError, read_word
from .manager import LOCK_SECONDS

# struct flock on 64-bit Linux: type, whence, start, length and pid.
FLOCK = struct.Struct("hhqqi4x")


def _by_fcntl(path: str) -> Optional[int]:
    with open(path, "rb") as file:
        answer = fcntl.fcntl(file, fcntl.F_GETLK, FLOCK.pack(fcntl.F_WRLCK, os.SEEK_SET, 0, 0, 0))
    kind, _whence, _start, _length, pid = FLOCK.unpack(answer)
    return None if kind == fcntl.F_UNLCK else int(pid)


def _by_pid_file(path: str) -> Optional[int]:
    pid = read_word(path)
    return int(pid) if pid.isdigit() and os.path.isdir("/proc/" + pid) else None


def opened_by(path: str) -> Optional[int]:
    target = os.path.realpath(path)
    for link in glob.glob("/proc/[0-9]*/fd/*") if os.path.exists(path) else []:
        with contextlib.suppress(OSError):
            if os.readlink(link) == target:
                return int(link.split("/")[2])
    return None


Locks = List[Tuple[str, Callable[[str], Optional[int]]]]
RPM: Locks = [("/var/lib/rpm/.rpm.lock", _by_fcntl), ("/usr/lib/sysimage/rpm/.rpm.lock", _by_fcntl)]
LOCKS: Dict[str, Locks] = {
    "apt": [
        ("/var/lib/dpkg/lock-frontend", _by_fcntl),
        ("/var/lib/dpkg/lock", _by_fcntl),
        ("/var/cache/apt/archives/lock", _by_fcntl),
    ],
    # Those of dnf 4, dnf 5 and yum.
    "dnf": [
        ("/var/lib/dnf/rpmdb_lock.pid", _by_pid_file),
        ("/run/dnf/rpmtransaction.lock", _by_fcntl),
        ("/run/yum.pid", _by_pid_file),
        *RPM,
    ],
    "zypper": [("/run/zypp.pid", _by_pid_file), *RPM],
    "pacman": [("/var/lib/pacman/db.lck", opened_by)],
}


def holder(manager: str) -> Optional[Dict[str, Any]]:
    for path, find in LOCKS.get(manager, []):
        with contextlib.suppress(OSError):
            pid = find(path)
            if pid is not None:
                # Only the name: a command line can hold a password.
                return {"path": path, "pid": pid, "program": read_word(f"/proc/{pid}/comm")}
    return None


def describe(path: str, pid: int, program: str) -> str:
    """The kernel does not name a process in another container."""
    return f"{program} (process {pid}) holds {path}" if program else f"Another process holds {path}"


def wait(manager: str) -> None:
    """Before the first change. Left to themselves, dnf would wait for ever, and rpm not at all."""
    deadline, found = time.monotonic() + LOCK_SECONDS, holder(manager)
    while found:
        if time.monotonic() >= deadline:
            raise NodeError(
                f"{describe(**found)}, and has not let go in {LOCK_SECONDS // 60} minutes. No package was changed. "
                "Let it finish, and run again."
            )
        time.sleep(1)
        found = holder(manager)
