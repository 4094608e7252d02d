"""The distributions' own drivers, with real apt and DKMS."""

import json

import pytest
from lab import packages
from lab.hosts import Host
from support.ansible_runs import roles

DEBIAN, UBUNTU = Host("debian"), Host("ubuntu", "ubuntu 24.04")
OWN = {"gpu_driver_package_source": "distribution"}


def driver(hosts, **variables):
    return roles(["gpu_driver"], hosts, **variables)


def record(host):
    return json.loads(host.read("/var/lib/gpufleet/driver.json"))


@pytest.fixture(scope="module", autouse=True)
def started(lab_hosts):
    lab_hosts(DEBIAN, UBUNTU)


def test_a_missing_component_and_a_transitional_package_are_blockers():
    sources = DEBIAN.read("/etc/apt/sources.list")
    DEBIAN.write("/etc/apt/sources.list", sources.splitlines()[0] + "\n")
    result = driver({"debian": {}, "ubuntu": {"gpu_driver_branch": "570"}}, **OWN)
    DEBIAN.write("/etc/apt/sources.list", sources)
    result.failed("has nvidia-smi, libcuda1, nvidia-open-kernel-dkms.", "contrib, non-free")
    result.failed("570.211.01 would bring in another version of", "nvidia-utils-580-server 580.126.20")


def test_a_failed_build_leaves_apt_usable_and_the_next_run_succeeds():
    DEBIAN.write("/etc/lab/faults/compile-error", "")
    driver(["debian"], **OWN).failed("apt-get exited with 100", "Removed nvidia-open-kernel-dkms again")
    assert "too few arguments" in DEBIAN.read("/var/lib/gpufleet/make.log")
    assert DEBIAN.ssh("(apt-get update && apt-get install -y infiniband-diags) >/dev/null && dpkg --audit") == ""

    DEBIAN.ssh("rm /etc/lab/faults/compile-error")
    driver({"debian": {}, "ubuntu": OWN}).passed()
    for host, version in ((DEBIAN, packages.DEBIAN_OWN_VERSION), (UBUNTU, packages.UBUNTU_OWN_VERSION)):
        assert host.ssh("cat /sys/module/nvidia/version") == version
        assert (record(host)["source"], record(host)["version"]) == ("distribution", version)
        assert set(host.ssh("apt-mark showhold").split()) == record(host)["packages"].keys()
        assert host.ssh("ls /etc/apt/sources.list.d") == ""
    assert record(DEBIAN)["packages"]["nvidia-persistenced"] == "535.171.04-1~deb12u1"


def test_the_recorded_source_stays_until_another_is_asked_for():
    assert driver(["debian", "ubuntu"]).passed().changed == {"debian": 0, "ubuntu": 0}
    driver(["debian", "ubuntu"], gpu_driver_package_source="nvidia", gpu_driver_version="580.178.04").passed()
    for host in (DEBIAN, UBUNTU):
        assert host.ssh("cat /sys/module/nvidia/version") == "580.178.04"
        listing = host.ssh("dpkg-query -W -f '${db:Status-Abbrev}${Version}\\n' '*nvidia*' 'libcuda*' | grep '^.i'")
        assert {line.split("-")[0] for line in listing.splitlines()} == {"hi 580.178.04"}
