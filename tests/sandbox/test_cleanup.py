"""The lab leaves no process, mount or cgroup behind, however it ends."""

import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest
from lab import cgroups
from lab.paths import SOURCE
from lab.processes import wait_for

REPORT = "python -m lab up gpu-1 && echo ready $GPU_LAB $(readlink /proc/self/ns/net) && read line"


def start(command):
    return subprocess.Popen(
        [sys.executable, "-m", "lab", "run", "--", "sh", "-c", command],
        env=os.environ | {"PYTHONPATH": str(SOURCE.parent)},
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        text=True,
        start_new_session=True,
    )


def members(network):
    def belongs(process):
        try:
            return str((process / "ns/net").readlink()) == network
        except OSError:
            return False

    return [process.name for process in Path("/proc").glob("[0-9]*") if belongs(process)]


@pytest.mark.parametrize("ending", [None, signal.SIGINT, signal.SIGKILL], ids=["finishes", "ctrl-c", "killed"])
def test_nothing_is_left(ending):
    with start(REPORT) as lab:
        _, name, network = next(line for line in lab.stdout if line.startswith("ready")).split()
        groups = [top / name for top in cgroups.hierarchies()]
        assert len(members(network)) > 5
        assert all((group / "gpu-1").is_dir() for group in groups)
        if ending == signal.SIGINT:
            os.killpg(lab.pid, ending)
        elif ending:
            lab.send_signal(ending)
        else:
            lab.communicate("\n")
        assert lab.wait(timeout=60) == {None: 0, signal.SIGINT: 130, signal.SIGKILL: -9}[ending]

    wait_for("the lab's processes to end", lambda: not members(network), timeout=10)
    if ending == signal.SIGKILL:
        # Nothing can run after SIGKILL, so the next lab removes the empty cgroups.
        with start("true") as next_lab:
            assert next_lab.wait(timeout=60) == 0
    assert not any(group.exists() for group in groups)
    assert "gpu-lab" not in Path("/proc/mounts").read_text()


def test_sandboxes_share_no_ssh_connection():
    socket = Path.home() / ".ansible/cp/of-the-first"
    with start(f"touch {socket} && echo ready && read line") as first:
        assert "ready\n" in first.stdout
        with start(f"test ! -e {socket}") as second:
            assert second.wait(timeout=60) == 0
        first.communicate("\n")
