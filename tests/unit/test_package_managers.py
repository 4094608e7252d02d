"""The parts of the package managers that need no package manager."""

import signal

import pytest
from ansible_collections.gpufleet.nvidia.plugins.module_utils._node.packages import change as package_change
from ansible_collections.gpufleet.nvidia.plugins.module_utils._node.packages import (
    dnf_manager,
    pacman_manager,
    rpm_state,
)
from ansible_collections.gpufleet.nvidia.plugins.module_utils._node.packages.names import (
    upstream_version,
    without_credentials,
)
from ansible_collections.gpufleet.nvidia.plugins.module_utils._node.shell import NodeError

EXCLUDES, IGNORED = dnf_manager.EXCLUDES, pacman_manager.IGNORED

YUM_TRANSACTION = """
 Package                  Arch    Version               Repository    Size
Installing:
 nvidia-driver-latest-dkms-cuda
                          x86_64  3:550.127.08-1.el7    cuda         500 k
     replacing  nvidia-old.x86_64 3:470.1-1.el7
Installing for dependencies:
 dkms                     noarch  2.6.1-1.amzn2.0.1     amzn2-core    74 k

Transaction Summary
"""
DNF5_TRANSACTION = """Package                  Arch    Version               Repository    Size
Removing dependent packages:
 nvidia-old              x86_64  3:570.1-1.fc43        cuda       1.0 MiB
Upgrading:
 libnvidia-ml            x86_64  3:595.91.07-1.fc43    cuda       2.2 MiB
   replacing libnvidia-ml x86_64 3:580.178.04-1.fc43   cuda       2.1 MiB
Installing dependencies:
 dkms                    noarch  0:3.2.2-1.fc43        updates  210.0 KiB

Transaction Summary:
"""


def test_the_tables_of_yum_and_dnf5_which_the_lab_does_not_have():
    installs = {"nvidia-driver-latest-dkms-cuda": "3:550.127.08-1.el7", "dkms": "2.6.1-1.amzn2.0.1"}
    assert dnf_manager.parse_transaction(YUM_TRANSACTION) == (installs, ["nvidia-old"])
    installs = {"libnvidia-ml": "3:595.91.07-1.fc43", "dkms": "3.2.2-1.fc43"}
    assert dnf_manager.parse_transaction(DNF5_TRANSACTION) == (installs, ["nvidia-old"])
    listing = (
        "Installed packages\na.x86_64 1-1 base\n\nAvailable packages (available for reinstall)\n"
        "kernel6.12-devel.x86_64\n     6.12.40-64.amzn2023   amazonlinux\na.i686 2-1 base\n"
    )
    assert dnf_manager.parse_list(listing, ["x86_64"]) == [["kernel6.12-devel", "6.12.40-64.amzn2023", "amazonlinux"]]


@pytest.mark.parametrize(
    ("holds", "text", "theirs"),
    [
        (EXCLUDES, "[main]\ngpgcheck=1\n", []),
        (EXCLUDES, "[main]\nexcludepkgs = kube* cri-o\n[site]\nexclude=x\n", ["kube*", "cri-o"]),
        (EXCLUDES, "[main]\nexclude=kubelet\n  kubeadm\nbest=1\n", ["kubelet", "kubeadm"]),
        (IGNORED, "[options]\n#IgnorePkg   =\nColor\n\n[core]\nInclude = /x\n", []),
        (IGNORED, "[options]\nIgnorePkg = linux # mine\nIgnorePkg = zfs  # too\n", ["linux", "zfs"]),
    ],
)
def test_a_hold_is_added_once_and_its_release_restores_the_file(holds, text, theirs):
    held = holds.including(text, ["a", "b"])
    assert holds.names(held) == [*theirs, "a", "b"]
    assert holds.including(held, ["b"]) == held
    assert holds.without(held, ["a", "b"]) == text


def test_editing_keeps_a_link_the_mode_and_bytes_that_are_not_utf8(tmp_path):
    file, link = tmp_path / "dnf.conf", tmp_path / "yum.conf"
    file.write_bytes(b"[main]\n# caf\xe9")
    file.chmod(0o640)
    link.symlink_to(file)
    EXCLUDES.edit(str(link), ["a"], True)
    assert (file.read_bytes(), file.stat().st_mode & 0o777) == (b"[main]\nexclude=a\n# caf\xe9\n", 0o640)
    assert link.is_symlink()


def test_repository_files():
    text = "[a-$basearch]\nbaseurl=https://u:p,w@h/rhel${releasever}/$basearch/\n[off]\nenabled=0\n[m]\nmetalink=https://m\n"
    variables = {"basearch": "x86_64", "releasever": "9"}
    assert rpm_state.repositories(text, variables) == {"a-x86_64": "h/rhel9/x86_64", "m": ""}
    assert rpm_state.repositories("no section", variables) == {}


def test_pacman_s_conflicts_count_in_both_directions_and_through_provided_names():
    def information(*rows):
        return "\n".join(f"Name    : {a}\nProvides    : {b}\nConflicts With  : {c}\n" for a, b, c in rows)

    coming = information(("nvidia-open-dkms", "NVIDIA-MODULE  nvidia-open=595", "NVIDIA-MODULE"))
    installed = information(
        ("nvidia-open-lts", "NVIDIA-MODULE", "None"),
        ("other", "None", "nvidia-open"),
        ("nvidia-open-dkms", "NVIDIA-MODULE", "NVIDIA-MODULE"),
        ("bash", "sh", "None"),
    )
    assert pacman_manager.conflicts(coming, installed) == ["nvidia-open-lts", "other"]


@pytest.mark.parametrize(
    "full", ["3:580.82.07-1.el9", "580.82.07_k6.4.0_150600.23.65-150600.3.63.1", "580.82.07-0ubuntu1"]
)
def test_upstream_versions(full):
    assert upstream_version(full) == "580.82.07"


def test_a_mirror_s_login_and_token_stay_out_of_messages():
    assert (
        without_credentials("at https://me:pw@h/a and https://h/b?token=1 404") == "at https://h/a and https://h/b 404"
    )


def test_holds_come_back_after_any_failure_and_a_hangup_is_ignored(monkeypatch):
    handlers = {}
    monkeypatch.setattr(signal, "signal", handlers.__setitem__)

    class FullDisk(pacman_manager.Pacman):
        held = True

        def installed(self):
            return {"a": {"held": self.held}}

        def set_held(self, names, held):
            self.held = held

        def install(self, packages, remove):
            assert (self.held, handlers) == (False, {signal.SIGHUP: signal.SIG_IGN})
            raise OSError("No space left")

    manager = FullDisk()
    with pytest.raises(NodeError, match="No space left"):
        package_change.apply(manager, {"trust": None, "unhold": ["a"], "install": ["a=2"], "uninstall": [], "hold": []})
    assert manager.held
