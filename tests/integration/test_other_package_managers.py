"""What the scenario gpu_packages leaves out: blockers, adoption and signed modules with dnf, zypper and pacman."""

import pytest
from lab import families, family_repositories, processes
from lab.family_packages import Package
from lab.hosts import Host
from support.ansible_runs import roles
from support.package_managers import held, nvidia

ALMA = Host("alma", "almalinux 9.6", fabric="nvswitch")
LEAP = Host("leap", "opensuse-leap 15.6", secure_boot=True)
ARCH = Host("arch", "arch linux")
STATE = (
    "find /etc /var/cache /var/lib/dnf /var/lib/pacman /var/lib/rpm -type f ! -name '*-shm' -printf '%p %T@\\n' || :"
)


@pytest.fixture(scope="module", autouse=True)
def started(lab_hosts):
    lab_hosts(ALMA, LEAP, ARCH)


def test_blockers_come_with_their_fix_and_planning_changes_nothing():
    ALMA.ssh("mv /etc/yum.repos.d/epel.repo /root")
    ARCH.ssh("sed -i s,arch/now,arch/later, /etc/pacman.conf")
    before = [host.ssh(STATE) for host in (ALMA, LEAP, ARCH)]
    result = roles(["gpu_driver"], {"alma": {}, "leap": {"gpu_driver_version": "580.178.04"}, "arch": {}})
    after = [host.ssh(STATE) for host in (ALMA, LEAP, ARCH)]
    ALMA.ssh("mv /root/epel.repo /etc/yum.repos.d")
    ARCH.ssh("pacman -Syu --noconfirm")
    result.failed("No repository of the node has dkms.", "dnf install epel-release")
    result.failed("signed-cuda-kmp-default at version 580.178.04. Versions that it has: 580.126.20.")
    result.failed("Upgrades are waiting for lab-tool.", "Run pacman -Syu")
    assert after == before


def test_a_site_package_that_needs_a_leftover_of_another_driver_blocks_the_plan():
    for package in (Package("libnvidia-old", "570.1.2-1"), Package("site-monitor", "1.0-1", ["libnvidia-old"])):
        family_repositories.build_rpm(package, ALMA.root / "root")
        family_repositories.build_for_pacman(package, ARCH.root / "root")
    ALMA.ssh("rpm --install /root/*.rpm")
    ARCH.ssh("pacman --config /dev/null --upgrade --noconfirm /root/*.pkg.tar.gz")
    result = roles(["gpu_driver"], ["alma", "arch"])
    ALMA.ssh("rpm --erase site-monitor libnvidia-old")
    ARCH.ssh("pacman --remove --noconfirm site-monitor libnvidia-old")
    assert result.failed().text.count("would remove site-monitor") == 2


def test_an_adopted_repository_a_fabric_signed_modules_and_the_only_branch_there_is():
    ALMA.write(
        "/etc/yum.repos.d/cuda.repo", families.rpm_repository("cuda", f"cuda/rhel$releasever/{families.CUDA_MACHINE}/")
    )
    ARCH.ssh("pacman -S --noconfirm nvidia-open")
    assert "remove nvidia-open" in roles(["gpu_driver"], ["alma", "leap", "arch"]).passed().text

    assert ALMA.ssh("ls /etc/yum.repos.d").split() == ["base.repo", "cuda.repo", "epel.repo"]
    assert {"nvidia-fabricmanager", "libnvidia-nscq"} < held(ALMA.ssh, "dnf")
    assert set(nvidia(ALMA.ssh, "dnf").values()) == {"580.178.04"}

    assert LEAP.ssh("modinfo -k $(uname -r) -F lab_signed_by nvidia") == "vendor"
    assert set(nvidia(LEAP.ssh, "zypper").values()) == {"580.126.20"}

    assert nvidia(ARCH.ssh, "pacman") == {"nvidia-open-dkms": "595.91.07", "nvidia-utils": "595.91.07"}


def test_a_package_manager_at_work_is_named_in_the_plan():
    pause = "touch /root/busy; while [ -e /root/busy ]; do sleep .2; done"
    slow = Package("site-slow", "1.0-1", after_install=pause)
    for host in (ALMA, LEAP):
        family_repositories.build_rpm(slow, host.root / "root")
    family_repositories.build_for_pacman(Package(slow.name, slow.version), ARCH.root / "root")
    # Holding them again is a step that asks no repository.
    ALMA.ssh("sed -i /^exclude=/d /etc/dnf/dnf.conf")
    LEAP.ssh("rm /etc/zypp/locks")
    ARCH.ssh("sed -i /^IgnorePkg/d /etc/pacman.conf")
    ALMA.ssh("systemd-run dnf -y --disablerepo=base,epel,cuda install /root/site-slow-*")
    LEAP.ssh("systemd-run zypper -n --no-refresh install --allow-unsigned-rpm /root/site-slow-*")
    # It waits at its question.
    ARCH.ssh(f"systemd-run sh -c '({pause}; echo n) | pacman --config /dev/null --upgrade /root/site-slow-*'")
    for file in (ALMA.root / "root/busy", LEAP.root / "root/busy", ARCH.root / "var/lib/pacman/db.lck"):
        processes.wait_for(str(file), file.exists, timeout=60)
    text = roles(["gpu_driver"], ["alma", "leap", "arch"], "--check").passed().text
    for host in (ALMA, LEAP, ARCH):
        host.ssh("rm /root/busy")
    for lock in ("/var/lib/dnf/rpmdb_lock.pid", "/run/zypp.pid", "/var/lib/pacman/db.lck"):
        assert f") holds {lock}." in text
