"""The node's side of a removal. dpkg is real, on a database of its own."""

import json
import os
import shutil
import signal
import subprocess
from pathlib import Path

import pytest
from ansible_collections.gpufleet.nvidia.plugins.module_utils._node import paths, removal
from ansible_collections.gpufleet.nvidia.plugins.module_utils._node.facts import removal_facts
from ansible_collections.gpufleet.nvidia.plugins.module_utils._node.packages import ledger, pacman_manager
from ansible_collections.gpufleet.nvidia.plugins.module_utils._node.packages import managers as packages
from ansible_collections.gpufleet.nvidia.plugins.module_utils._node.packages import removal as package_removal
from ansible_collections.gpufleet.nvidia.plugins.module_utils._node.shell import NodeError

DEPENDS = {"driver": "lib, dkms", "lib": "driver", "dkms": "gcc", "gcc": "", "zfs": "dkms", "tool": "lib | gcc"}
APT = packages.MANAGERS["apt"]
STEPS = {"runtime": [], "files": [], "records": [], "packages": ["driver"], "unhold": []}


class Recorded:
    name = "other"

    def __init__(self, *names):
        self.names = set(names)

    def installed(self):
        return dict.fromkeys(self.names)

    def clear_leftovers(self, names):
        pass


def stanza(name, status="hold ok installed", architecture="all", more=""):
    fields = f"Package: {name}\nStatus: {status}\nArchitecture: {architecture}\n{more}"
    return f"{fields}Maintainer: m\nVersion: 1\nDescription: d\n\n"


@pytest.fixture
def status(tmp_path, monkeypatch):
    if not shutil.which("dpkg"):
        pytest.skip("dpkg is not installed")
    (tmp_path / "updates").mkdir()
    monkeypatch.setenv("DPKG_ADMINDIR", str(tmp_path))
    return tmp_path / "status"


@pytest.fixture
def path(tmp_path, monkeypatch):
    for name in ("STATE_DIR", "PROGRESS", "RECORD"):
        monkeypatch.setattr(paths, name, getattr(paths, name).replace("/var/lib/gpufleet", str(tmp_path)))
    monkeypatch.setattr(ledger, "PATH", str(tmp_path / "added.json"))
    monkeypatch.setattr(removal, "REBOOT_PENDING", str(tmp_path / "reboot"))
    monkeypatch.setattr(signal, "signal", lambda *_: None)
    return tmp_path / "added.json"


def test_what_another_package_needs_stays_with_its_own_needs(status):
    text = "".join(stanza(name, more=needs and f"Depends: {needs}\n") for name, needs in DEPENDS.items())
    status.write_text(text)
    assert package_removal.removable(APT, ["driver", "lib", "dkms", "gcc"]) == ["driver", "lib"]
    assert package_removal.removable(APT, DEPENDS) == sorted(DEPENDS)
    assert status.read_text() == text


def test_a_package_whose_unpacking_was_killed_can_go(status):
    status.write_text(stanza("driver", "install reinstreq half-installed"))
    assert package_removal.removable(APT, ["driver"]) == ["driver"]


def test_a_library_that_has_a_32_bit_twin_can_go(status):
    native = subprocess.check_output(["dpkg", "--print-architecture"], text=True).strip()
    status.with_name("arch").write_text(f"{native}\ni386\n")
    twins = (stanza("lib", architecture=name, more="Multi-Arch: same\n") for name in (native, "i386"))
    status.write_text("".join(twins))
    assert package_removal.removable(APT, ["lib"]) == ["lib"]


def test_rpm_is_not_told_to_erase_a_32_bit_twin(monkeypatch):
    native, commands = os.uname().machine, []
    rows = [["lib", native, "1-1"], ["lib", "i686", "1-1"], ["dkms", "noarch", "1-1"]]
    monkeypatch.setattr(package_removal.rpm_state, "_rows", lambda: rows)
    monkeypatch.setitem(package_removal.NEEDED, "zypper", lambda names: set())
    monkeypatch.setattr(package_removal, "change", commands.append)
    package_removal.remove(packages.MANAGERS["zypper"], ["dkms", "lib"], [])
    assert commands == [[*package_removal.RPM_ERASE, "dkms", f"lib.{native}"]]


def test_the_old_driver_of_an_unverified_change_goes_too(status, path):
    status.write_text(stanza("nvidia-dkms-570") + stanza("nvidia-theirs"))
    Path(paths.RECORD.format("driver")).write_text(json.dumps({"packages": {"nvidia-dkms-580": "1"}}))
    Path(paths.PROGRESS).write_text(json.dumps({"change": {"way_back": {"packages": {"nvidia-dkms-570": "1"}}}}))
    assert removal_facts._packages(APT, {})["removable"] == ["nvidia-dkms-570"]


def test_only_what_our_installs_brought_is_recorded(path):
    manager = Recorded("gcc")
    with pytest.raises(NodeError), ledger.recording(manager, ["gcc", "dkms", "old-driver", "vim"]):
        # The last comes from an unattended upgrade that had the lock.
        manager.names |= {"dkms", "old-driver", "linux-modules-extra"}
        raise NodeError("The build failed.")
    manager.names.add("vim")
    with ledger.recording(manager, ["driver"]):
        manager.names ^= {"old-driver", "driver"}
    assert ledger.load()["packages"] == ["dkms", "driver"]


def test_an_install_that_was_killed_is_counted_by_the_next_without_what_came_between(path):
    manager = Recorded("gcc")
    with ledger.recording(manager, ["dkms", "driver"]):
        manager.names.add("dkms")
        at_the_kill = path.read_text()
    path.write_text(at_the_kill)
    manager.names.add("strace")
    with ledger.recording(manager, ["dkms", "driver"]):
        manager.names.add("driver")
    assert ledger.load()["packages"] == ["dkms", "driver"]


def test_what_was_removed_is_ours_no_longer(path, monkeypatch):
    manager = Recorded()
    with ledger.recording(manager, ["dkms", "driver"]):
        manager.names |= {"dkms", "driver"}
    monkeypatch.setattr(packages, "MANAGERS", {"other": manager})
    monkeypatch.setattr(package_removal, "remove", lambda manager, names, unhold: manager.names.remove(*names))
    removal.apply(STEPS | {"manager": "other"})
    assert ledger.load()["packages"] == ["dkms"]


def test_the_lock_of_a_pacman_that_was_killed_does_not_stop_a_removal(path, monkeypatch):
    lock, seen = path.with_name("db.lck"), []
    lock.touch()
    monkeypatch.setattr(pacman_manager, "_database", lambda: str(path.parent))
    monkeypatch.setattr(packages, "MANAGERS", {"pacman": pacman_manager.Pacman()})
    monkeypatch.setattr(package_removal, "remove", lambda *_: seen.append(lock.exists()))
    removal.apply(STEPS | {"manager": "pacman"})
    assert seen == [False]


@pytest.mark.parametrize("may_reboot", [False, True])
def test_a_driver_that_will_not_unload_brings_no_reboot_that_the_node_was_not_drained_for(
    path, monkeypatch, may_reboot
):
    monkeypatch.setattr(removal.reload, "remove_modules", lambda: "Module nvidia is in use")
    monkeypatch.setattr(removal.operating_system, "unit", lambda *_: {"active": False, "enablement": "disabled"})
    for name in ("run", "delete"):
        monkeypatch.setattr(removal, name, lambda *_: None)
    steps = STEPS | {"stop_driver": {"systemd": True, "unload": True, "may_reboot": may_reboot}}
    with pytest.raises(NodeError, match="drains the node of all pods" if may_reboot else "gpu_allow_reboot"):
        removal.apply(steps)
    assert Path(removal.REBOOT_PENDING).exists() == may_reboot
    assert removal.apply(steps | {"reboot": True}) == (True, [])


@pytest.mark.parametrize(("text", "phrase"), [("[1]", "damaged"), ('{"format": 2}', "newer release")])
def test_a_record_that_cannot_be_read_is_not_overwritten(path, text, phrase):
    path.write_text(text)
    with pytest.raises(NodeError, match=phrase), ledger.recording(Recorded()):
        pass
    assert path.read_text() == text
