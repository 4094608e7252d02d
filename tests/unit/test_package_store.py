"""The store of package files, in a temporary folder, with a package manager whose files hold their own names."""

import json
import os
import shutil
import signal
from pathlib import Path

import pytest
from ansible_collections.gpufleet.nvidia.plugins.module_utils._node import paths
from ansible_collections.gpufleet.nvidia.plugins.module_utils._node.packages import change as package_change
from ansible_collections.gpufleet.nvidia.plugins.module_utils._node.packages import (
    dnf_manager,
    ledger,
    prepare,
    progress,
    rpm_state,
)
from ansible_collections.gpufleet.nvidia.plugins.module_utils._node.packages.manager import Offer
from ansible_collections.gpufleet.nvidia.plugins.module_utils._node.packages.store import Store
from ansible_collections.gpufleet.nvidia.plugins.module_utils._node.shell import NodeError

ORDER = {"component": "driver", "released": [], "key": None, "way_back": ["nvidia=1"], "packages": ["nvidia=2"]}


class Manager:
    """Its own trial, too."""

    name, ending = "made-up", ".deb"

    def __init__(self, cache):
        self.cache, self.versions, self.offered, self.calls = f"{cache}/{{}}_*.deb", {"nvidia": "1"}, ["1", "2"], []

    def installed(self):
        return {name: {"version": full, "held": False, "configured": True} for name, full in self.versions.items()}

    def identify(self, file):
        return tuple(Path(file).read_text().split())

    def trial(self, folder, leave_out, released):
        self.folder = Path(folder)
        return self

    def offers(self, names):
        return {name: [Offer(version, "") for version in self.offered] for name in names}

    def fetch(self, packages, installed):
        for name, version in packages:
            (self.folder / f"{name}-{version}.deb").write_text(f"{name} {version}")

    def size(self, packages):
        return 2**20 * len(packages)

    def foreign_packages(self):
        return []

    def unfinished(self):
        return {}

    def __getattr__(self, name):
        return lambda *arguments: self.calls.append((name, *arguments))


@pytest.fixture
def manager(tmp_path, monkeypatch):
    for name in ("STATE_DIR", "STORE", "PROGRESS", "RECORD"):
        monkeypatch.setattr(paths, name, getattr(paths, name).replace("/var/lib/gpufleet", str(tmp_path)))
    monkeypatch.setattr(ledger, "PATH", str(tmp_path / "added.json"))
    monkeypatch.setattr(package_change, "KEPT_BUILD_LOG", str(tmp_path / "make.log"))
    monkeypatch.setattr(signal, "signal", lambda *_: None)
    return Manager(tmp_path)


def stored(manager):
    return Store(manager, "driver").names()


def test_both_sets_are_fetched_once_and_a_download_that_was_given_up_goes(manager):
    manager.offered.append("3")
    assert prepare.fetch(manager, ORDER | {"packages": ["nvidia=3"]})
    assert [prepare.fetch(manager, ORDER), prepare.fetch(manager, ORDER)] == [True, False]
    assert stored(manager) == ["nvidia_1", "nvidia_2"]


def test_an_unprivileged_downloader_can_reach_its_folder_under_a_strict_umask(manager):
    modes = []
    manager.refresh = lambda: modes.extend(folder.stat().st_mode & 0o777 for folder in manager.folder.parents[:3])
    umask = os.umask(0o077)
    try:
        prepare.fetch(manager, ORDER)
    finally:
        os.umask(umask)
    assert modes == [0o755] * 3


def test_a_way_back_that_is_no_longer_published_comes_from_the_cache(manager, tmp_path):
    manager.offered.remove("1")
    with pytest.raises(NodeError, match="No repository gave nvidia 1"):
        prepare.fetch(manager, ORDER)
    (tmp_path / "nvidia_1_amd64.deb").write_text("nvidia 1")
    prepare.fetch(manager, ORDER)
    assert stored(manager) == ["nvidia_1", "nvidia_2"]


def test_a_full_disk_is_named_and_leaves_no_part_of_a_file(manager, tmp_path):
    def fill(packages, installed):
        (manager.folder / "nvidia.deb").write_text("nvi")
        raise OSError(28, "No space left on device")

    manager.fetch = fill
    with pytest.raises(NodeError, match=r"No space left on device\n.* MiB free"):
        prepare.fetch(manager, ORDER)
    assert not list(tmp_path.rglob("*.deb"))


def test_planning_finds_what_cannot_be_had_and_counts_a_killed_download_as_free(manager, tmp_path, monkeypatch):
    def foresee():
        request = {"component": "driver", "released": [], "way_back": {"nvidia": "1", "nvlsm": "7"}}
        return prepare.foresee(
            manager, manager, manager.installed(), request, {"installs": {"nvidia": "2"}, "removals": []}
        )

    manager.versions["nvlsm"], manager.offered = "7", ["2"]
    assert (foresee()["way_back"], foresee()["unobtainable"]) == ({"nvidia": "1"}, ["nvidia"])
    usage = shutil.disk_usage(tmp_path)._replace(free=0)
    monkeypatch.setattr(shutil, "disk_usage", lambda path: usage)
    needed = sum(room["needed"] for room in foresee()["shortages"])
    (tmp_path / "packages/partial").mkdir(parents=True)
    (tmp_path / "packages/partial/half").write_bytes(bytes(1000))
    assert sum(room["needed"] for room in foresee()["shortages"]) == needed - 1000


def test_settling_keeps_the_installed_and_the_previous_set(manager):
    manager.offered = ["0", "1", "2"]
    prepare.fetch(manager, ORDER | {"way_back": ["nvidia=0", "nvidia=1"]})
    manager.versions["nvidia"] = "2"
    change = {"outcome": {"previous": {"packages": {"nvidia": "1"}}}}
    Path(paths.PROGRESS).write_text(json.dumps({"previous": {"packages": {"nvidia": "0"}}, "change": change}))
    assert [progress.commit(manager), progress.commit(manager)] == [True, False]
    assert stored(manager) == ["nvidia_1", "nvidia_2"]


def test_a_dependency_is_neither_taken_back_nor_cleared_away(manager):
    steps = {"trust": None, "unhold": [], "hold": [], "uninstall": [], "component": "driver"}
    steps |= {"install": ["nvidia=2"], "stored": ["dkms=2", "libc6=2", "nvidia=2"]}
    with pytest.raises(NodeError, match="no longer has dkms 2, libc6 2, nvidia 2"):
        package_change.apply(manager, steps)
    prepare.fetch(manager, ORDER | {"packages": steps["stored"]})
    manager.versions["libc6"], manager.calls = "3", []
    package_change.apply(manager, steps)
    cleared, installed, marked = manager.calls
    assert (set(cleared[1]), marked[1]) == ({"nvidia"}, ["dkms"])
    assert [Path(file).name for file in installed[1]] == ["dkms_2.deb", "nvidia_2.deb"]


def test_two_versions_of_a_driver_s_rpm_are_a_killed_transaction(monkeypatch):
    names = ["kmod-nvidia-open-dkms", "nvidia-open-driver-G06-signed-cuda-kmp-default", "kernel-core"]
    rows = [[name, "noarch", version] for name in names for version in ("580.126.20-1", "580.178.04-1")]
    monkeypatch.setattr(rpm_state, "_rows", lambda: rows)
    assert [name for name, state in rpm_state.packages([]).items() if not state["configured"]] == names[:1]


def test_dnf_s_sizes():
    text = "Installed Packages\nSize : 9 G\n\nAvailable Packages\nSize : 1.5 M\n"
    text += "Download size  :   2.0 KiB\nInstalled size :   1.0 GiB\n"
    assert dnf_manager.parse_sizes(text) == 1.5 * 2**20 + 2048
