"""One process for each run renews its Leases while ansible-playbook lives, and lets go of them when it ends.

No task can do that: a host's build or reboot takes many minutes, in a task that knows nothing of the cluster.
"""

from __future__ import annotations

import fcntl
import json
import os
import subprocess
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import IO, cast

from ..api.client import Api
from ..api.credentials import Options
from ..api.errors import ClusterError
from . import leases

RENEW_SECONDS = leases.DURATION_SECONDS / 5
RETRY_SECONDS = 1
LAST_TRIES = 10
# The folder with ansible_collections takes the place of the working directory, from which nothing is imported.
LAUNCH = "import sys; sys.path[0] = sys.argv[1]; import runpy; runpy.run_module(sys.argv[2], {}, '__main__')"


def is_alive(pid: int) -> bool:
    try:
        os.kill(pid, 0)
    except OSError:
        return False
    try:
        # A killed process takes signals until its parent has collected it.
        return Path(f"/proc/{pid}/stat").read_bytes().rpartition(b")")[2].split()[0] != b"Z"
    except (OSError, IndexError):
        return True


def ensure(connection: Options, run: str, pid: int, lock_file: str) -> None:
    """The process inherits the lock, so there is one at most, and one that has died is replaced."""
    try:
        with Path(lock_file).open("w") as lock:
            try:
                fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                return
            # Ansible's run_command would wait for it.
            child = subprocess.Popen(  # pylint: disable=ansible-bad-function
                [sys.executable, "-B", "-c", LAUNCH, str(Path(__file__).parents[__name__.count(".")]), __name__],
                stdin=subprocess.PIPE,
                stdout=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,
                pass_fds=[lock.fileno()],
                start_new_session=True,
            )
            with cast(IO[bytes], child.stdin) as pipe:
                pipe.write(json.dumps({"connection": connection, "run": run, "pid": pid}).encode())
    except OSError as error:
        message = f"The controller cannot start the process that keeps this run's claims alive: {error}."
        raise ClusterError("claim_lost", message, "Correct that and run again.") from error


def _renew(api: Api, run: str, holder: str | None) -> bool:
    try:
        held = [lease for lease in leases.held(api) if lease.holder == run]
        written = [leases.write(api, lease, holder) for lease in held]
    except ClusterError:
        return False
    return all(written)


def beat(api: Api, run: str, is_wanted: Callable[[], bool]) -> None:
    due = time.monotonic() + RENEW_SECONDS
    while is_wanted():
        if time.monotonic() > due:
            due = time.monotonic() + (RENEW_SECONDS if _renew(api, run, run) else RETRY_SECONDS)
        time.sleep(0.2)
    for _attempt in range(LAST_TRIES):
        if _renew(api, run, None):
            return
        time.sleep(RETRY_SECONDS)


if __name__ == "__main__":
    given = json.load(sys.stdin)
    beat(Api(given["connection"]), given["run"], lambda: is_alive(given["pid"]))
