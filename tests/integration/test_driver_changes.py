"""gpu_driver alone, through failures and changes of version, with real apt and DKMS."""

import json

import pytest
from lab import packages, repositories
from lab.hosts import Host
from support.ansible_runs import roles

DEBIAN, UBUNTU = Host("debian"), Host("ubuntu", "ubuntu 22.04")
NAMES = [DEBIAN.name, UBUNTU.name]


def driver(names=NAMES, *options, **variables):
    return roles(["gpu_driver"], names, *options, **variables)


def versions(host):
    listing = host.ssh("dpkg-query -W -f '${db:Status-Abbrev} ${Version}\\n' '*nvidia*' 'libcuda*' || true")
    return {
        (state, version.split("-")[0])
        for state, version in (line.split() for line in listing.splitlines() if line[1] not in "nc")
    }


@pytest.fixture(scope="module", autouse=True)
def started(lab_hosts):
    lab_hosts(DEBIAN, UBUNTU)


def test_a_module_that_is_not_built_fails_the_run_with_the_build_log():
    for host in (DEBIAN, UBUNTU):
        host.write("/etc/lab/faults/compile-error", "")
    # Here apt succeeds all the same, as it can on a real node.
    UBUNTU.write("/etc/lab/faults/postinst-builds-nothing", "")
    result = driver(gpu_driver_version="580.126.20").failed(
        "was not built for kernel 6.1.0-50-amd64", "was not built for kernel 5.15.0-160-generic"
    )
    assert result.text.count("error: too few arguments to function") >= 2

    for host in (DEBIAN, UBUNTU):
        host.ssh("rm /etc/lab/faults/*")
    driver().passed()
    for host in (DEBIAN, UBUNTU):
        assert versions(host) == {("hi", "580.126.20")}, "the version that was asked for once must stay"
        assert host.ssh("cat /sys/module/nvidia/version") == "580.126.20"


def test_another_version_needs_leave_to_reboot_and_then_moves_every_package():
    driver(gpu_driver_branch="595", gpu_allow_reboot=False).failed("the open module 580.126.20 is loaded")
    assert versions(DEBIAN) == {("hi", "580.126.20")}

    driver(gpu_driver_branch="595").passed()
    for host in (DEBIAN, UBUNTU):
        assert versions(host) == {("hi", "595.91.07")}
        assert host.ssh("cat /sys/module/nvidia/version") == "595.91.07"

    driver(["debian"], gpu_driver_version="580.178.04", gpu_driver_kernel_module="proprietary").passed()
    assert DEBIAN.ssh("cat /sys/module/nvidia/version /sys/module/nvidia/taint").split() == ["580.178.04", "POE"]
    assert json.loads(DEBIAN.read("/var/lib/gpufleet/driver.json"))["format"] == 1


def test_a_new_kernel_gets_the_module_before_it_boots_and_a_site_source_is_adopted():
    DEBIAN.ssh(f"apt-get update && apt-get install -y linux-image-{packages.NEWER_KERNEL}")
    ours = DEBIAN.read("/etc/apt/sources.list.d/gpufleet-nvidia-driver.list")
    DEBIAN.write("/usr/share/keyrings/site.asc", repositories.public_key())
    url = ours.split()[2]
    stanza = f"Types: deb\nURIs: {url}/\nSuites: /\nSigned-By: /usr/share/keyrings/site.asc\n"
    DEBIAN.write("/etc/apt/sources.list.d/site.sources", stanza)
    boot = DEBIAN.ssh("cat /proc/sys/kernel/random/boot_id")
    driver(["debian"]).passed()
    assert DEBIAN.ssh(f"modinfo -k {packages.NEWER_KERNEL} -F version nvidia") == "580.178.04"
    assert DEBIAN.ssh("cat /proc/sys/kernel/random/boot_id") == boot
    assert DEBIAN.ssh("apt-get update >/dev/null && ls /etc/apt/sources.list.d") == "site.sources"
    assert driver().passed().changed == {"debian": 0, "ubuntu": 0}


def test_a_driver_that_someone_else_installed_is_left_alone():
    UBUNTU.ssh("rm -r /var/lib/gpufleet /etc/modules-load.d/gpufleet*")
    result = driver(["ubuntu"], gpu_driver_branch="580").passed()
    assert "the preinstalled 595.91.07 is left alone" in result.text
    assert result.changed == {"ubuntu": 0}


def test_a_module_that_will_not_load_is_named():
    DEBIAN.ssh(
        "systemctl stop nvidia-persistenced; rm -r /sys/module/nvidia*; touch /etc/lab/faults/gpu-fell-off-the-bus"
    )
    driver(["debian"]).failed("No such device", "debian: The NVIDIA module is not loaded")
