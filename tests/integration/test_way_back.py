"""Changes of driver that fail or are cut short, and going back with no repository, with real apt and DKMS."""

import json
from contextlib import contextmanager

import pytest
from lab.hosts import Host
from lab.packages import BAD_VERSION, DRIVER_VERSIONS
from support.ansible_runs import roles
from support.package_managers import held, nvidia

HOST = Host("way-back", "ubuntu 24.04")
FIRST, SECOND, THIRD = DRIVER_VERSIONS
STATE = "/var/lib/gpufleet"
# The lab's web server is no proxy, and answers 404.
NO_REPOSITORY = ("/etc/apt/apt.conf.d/99-no-repository", 'Acquire::http::Proxy "http://127.0.0.1:8080";\n')
# The old package's prerm calls this. It kills its own ancestors, up to Ansible's module.
POWER_CUT = """#!/bin/sh
rm "$0"
pid=$$
until grep -qa python /proc/$pid/comm; do
  pid=$(awk '/^PPid/ {print $2}' /proc/$pid/status)
  ancestors="$pid $ancestors"
done
kill -9 $ancestors
"""
BROKEN_PACKAGE = """mkdir -p /root/site-mail/DEBIAN && cd /root/site-mail/DEBIAN
printf 'Package: site-mail\\nVersion: 1\\nArchitecture: all\\nMaintainer: m\\nDescription: d\\n' >control
printf '#!/bin/sh\\nexit 1\\n' >postinst && chmod 755 . postinst && cd /root && dpkg-deb --build site-mail
! dpkg --install site-mail.deb
"""


@pytest.fixture(scope="module", autouse=True)
def started(lab_hosts):
    lab_hosts(HOST)


def driver(**variables):
    return roles(["gpu_driver"], [HOST.name], **variables)


@contextmanager
def no_repository():
    HOST.write(*NO_REPOSITORY)
    try:
        yield
    finally:
        HOST.ssh(f"rm {NO_REPOSITORY[0]}")


def roll_back(**variables):
    with no_repository():
        return driver(__gpu_plan_rollback=True, **variables).passed()


def stored():
    return {name.split("_")[1].split("-")[0] for name in HOST.ssh(f"ls {STATE}/packages/driver").split()}


def assert_settled_on(version):
    packages = nvidia(HOST.ssh, "apt")
    assert (set(packages.values()), held(HOST.ssh, "apt")) == ({version}, packages.keys())
    assert HOST.ssh("dpkg --audit; cat /sys/module/nvidia/version") == version
    assert json.loads(HOST.read(f"{STATE}/driver-progress.json"))["change"] is None


def test_a_node_of_the_first_release_returns_from_a_driver_that_does_not_answer():
    driver(gpu_driver_version=FIRST).passed()
    assert "dkms" in HOST.ssh("apt-mark showauto").split()
    HOST.ssh(f"rm -r {STATE}/packages {STATE}/driver-progress.json")
    driver(gpu_driver_version=BAD_VERSION).failed("no usable GPU answers")
    assert "gpu_driver_version would move it forward again" in roll_back(gpu_driver_version=BAD_VERSION).text
    assert_settled_on(FIRST)
    assert stored() == {FIRST}


def test_after_a_kill_inside_dpkg_a_third_version_installs_and_the_way_back_is_the_settled_one():
    HOST.write("/opt/power-cut/dkms", POWER_CUT, 0o755)
    HOST.write("/etc/apt/apt.conf.d/99-path", 'DPkg::Path "/opt/power-cut:/usr/sbin:/usr/bin:/sbin:/bin";\n')
    driver(gpu_driver_version=SECOND).failed()
    assert HOST.ssh("dpkg --audit || :")
    driver(gpu_driver_version=THIRD).passed()
    assert_settled_on(THIRD)
    assert stored() == {FIRST, THIRD}
    roll_back()
    assert_settled_on(FIRST)


def test_a_broken_package_and_a_truncated_record_stop_the_plan_and_the_package_no_return_from_a_failure():
    driver(gpu_driver_version=BAD_VERSION).failed("no usable GPU answers")
    HOST.ssh(BROKEN_PACKAGE)
    assert "site-mail (half-configured)" in roll_back().text
    assert nvidia(HOST.ssh, "apt")["libnvidia-compute-580"] == FIRST

    HOST.ssh(f"truncate --size 40 {STATE}/added.json")
    blocked = driver(gpu_driver_version=SECOND).failed("site-mail (half-configured)", "added.json is damaged")
    assert blocked.changed == {HOST.name: 0}
