"""How a node reads its locks, half-installed packages, storage and compilers. Locks and dpkg are real."""

import os
import shutil
import signal
import subprocess
import sys

import pytest
from ansible_collections.gpufleet.nvidia.plugins.module_utils._node.facts import storage
from ansible_collections.gpufleet.nvidia.plugins.module_utils._node.packages import (
    apt_manager,
    dnf_manager,
    pacman_manager,
)
from ansible_collections.gpufleet.nvidia.plugins.module_utils._node.packages import change as package_change
from ansible_collections.gpufleet.nvidia.plugins.module_utils._node.packages import locks as package_locks
from ansible_collections.gpufleet.nvidia.plugins.module_utils._node.shell import NodeError
from ansible_collections.gpufleet.nvidia.plugins.module_utils._node.system import compilers

HOLD = """import fcntl, os, sys
file = open(sys.argv[1], "w")
fcntl.lockf(file, fcntl.LOCK_EX)
print(os.getpid(), file=file, flush=True)
print(flush=True)
sys.stdin.read()
"""


@pytest.mark.parametrize("manager", package_locks.LOCKS)
def test_a_lock_counts_while_its_holder_lives(manager, tmp_path, monkeypatch):
    path = str(tmp_path / "lock")
    monkeypatch.setitem(package_locks.LOCKS, manager, [(path, package_locks.LOCKS[manager][0][1])])
    monkeypatch.setattr(package_locks, "LOCK_SECONDS", 0)
    assert package_locks.holder(manager) is None
    with subprocess.Popen([sys.executable, "-c", HOLD, path], stdin=subprocess.PIPE, stdout=subprocess.PIPE) as other:
        other.stdout.readline()
        with pytest.raises(NodeError, match=rf"python\S* \(process {other.pid}\) holds {path}"):
            package_locks.wait(manager)
    assert ((tmp_path / "lock").exists(), package_locks.holder(manager)) == (True, None)


@pytest.fixture
def dpkg(tmp_path, monkeypatch):
    if not shutil.which("dpkg"):
        pytest.skip("dpkg is not installed")
    (tmp_path / "updates").mkdir()
    monkeypatch.setenv("DPKG_ADMINDIR", str(tmp_path))
    monkeypatch.setattr(signal, "signal", lambda *_: None)
    monkeypatch.setattr(package_change, "KEPT_BUILD_LOG", str(tmp_path / "make.log"))

    def set_states(**states):
        fields = "Architecture: all\nMaintainer: m\nVersion: 1\nDescription: d\n\n"
        stanzas = (f"Package: {name}\nStatus: install ok {state}\n{fields}" for name, state in states.items())
        (tmp_path / "status").write_text("".join(stanzas))

    return set_states


def test_dpkg_s_unfinished_packages(dpkg):
    dpkg(
        aa="installed",
        bb="half-configured",
        cc="unpacked",
        dd="config-files",
        ee="triggers-pending\nTriggers-Pending: x",
    )
    assert apt_manager.Apt().unfinished() == {"bb": "half-configured", "cc": "unpacked"}


@pytest.mark.parametrize(
    ("before", "after", "is_success"),
    [
        ({"postfix": "half-configured"}, {"postfix": "half-configured", "driver": "installed"}, True),
        ({"postfix": "half-configured"}, {"postfix": "half-configured", "driver": "unpacked"}, False),
        ({"postfix": "half-configured"}, {"postfix": "half-configured"}, False),
        ({"initramfs": "installed"}, {"initramfs": "half-configured", "driver": "installed"}, False),
    ],
)
def test_apt_s_failure_is_excused_only_by_a_package_that_was_broken_before(dpkg, before, after, is_success):
    class Failing(apt_manager.Apt):
        def install(self, packages, remove):
            dpkg(**after)
            raise NodeError("apt-get exited with 100")

        def recover(self, names):
            return ""

    dpkg(**before)
    steps = {"trust": None, "unhold": [], "install": ["driver=1"], "uninstall": [], "hold": []}
    if is_success:
        assert package_change.apply(Failing(), steps)
    else:
        with pytest.raises(NodeError, match="exited with 100"):
            package_change.apply(Failing(), steps)


def test_a_lock_that_a_killed_pacman_left_does_not_stop_an_install(tmp_path, monkeypatch):
    lock, seen = tmp_path / "db.lck", []
    lock.touch()
    monkeypatch.setattr(pacman_manager, "_database", lambda: str(tmp_path))
    monkeypatch.setattr(pacman_manager, "_versions", dict)
    monkeypatch.setattr(pacman_manager, "change", lambda _: seen.append(lock.exists()))
    pacman_manager.Pacman().install([("nvidia-container-toolkit", "1")], [])
    assert seen == [False]


def test_dnf_holds_packages_on_a_host_without_a_configuration_file(tmp_path, monkeypatch):
    monkeypatch.setattr(dnf_manager, "_config_path", lambda: str(tmp_path / "dnf.conf"))
    dnf_manager.Dnf().set_held(["a"], True)
    assert (tmp_path / "dnf.conf").read_text() == "[main]\nexclude=a\n"


def test_places_that_cannot_be_written(tmp_path, monkeypatch):
    for name in ("file", "fixed"):
        (tmp_path / name).touch()
    (tmp_path / "folder").mkdir()
    # Root may write whatever the mode, and chattr needs a capability.
    monkeypatch.setattr(os, "access", lambda path, mode: not path.endswith("fixed"))
    names = ("file", "new/deep/file", "folder/", "folder", "file/below", "fixed")
    assert storage.unwritable(f"{tmp_path}/{name}" for name in names) == {
        f"{tmp_path}/folder": f"{tmp_path}/folder is a folder",
        f"{tmp_path}/file/below": f"{tmp_path}/file is not a folder",
        f"{tmp_path}/fixed": f"{tmp_path}/fixed is immutable or write-protected",
    }


def test_a_kernel_s_compiler_is_read_from_its_configuration(tmp_path):
    (tmp_path / "boot").mkdir()
    for kernel, program in (("new", "x86_64-linux-gnu-gcc-99"), ("old", "sh")):
        (tmp_path / f"boot/config-{kernel}").write_text(
            f'#\nCONFIG_CC_VERSION_TEXT="{program} (Ubuntu 12.3.0) 12.3.0"\n'
        )
    assert compilers.facts(["new", "old", "unknown"], str(tmp_path)) == {
        "new": {"program": "x86_64-linux-gnu-gcc-99", "is_installed": False},
        "old": {"program": "sh", "is_installed": True},
    }
