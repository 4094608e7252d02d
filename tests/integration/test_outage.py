"""An upgrade compiles before the drain and reloads after it, with real apt and DKMS."""

import contextlib

import pytest
from lab.busy_fleet import driver_of, is_cordoned, traces
from lab.hosts import H100, Host
from lab.packages import DRIVER_VERSIONS
from lab.watcher import Watcher
from support.ansible_runs import playbook, site

OLD, NEW, _ = DRIVER_VERSIONS
HGX = {"gpus": (H100, H100), "fabric": "nvswitch", "containerd": "1.7"}
ONE, TWO = HOSTS = Host("one", **HGX), Host("two", user="ops", **HGX)
NAMES = [host.name for host in HOSTS]
RELOAD = {"gpu_driver_activation": "reload", "gpu_allow_reboot": False}
EXPORTER = "[Service]\nExecStart=sh -c 'exec sleep infinity </dev/nvidiactl'\n[Install]\nWantedBy=multi-user.target\n"
CLOCKS = "[Unit]\nBindsTo=nvidia-persistenced.service\n[Service]\nExecStart=sleep 1d\n"


@pytest.fixture(scope="module", autouse=True)
def provisioned(api, lab_hosts):
    lab_hosts(*HOSTS, join=True)
    site(NAMES, gpu_driver_version=OLD, gpu_max_unavailable=2).passed()
    for host in HOSTS:
        # A plain file. The lab's rmmod refuses while a program has it open.
        host.ssh("touch /dev/nvidiactl")


def compilations(host):
    """The version, time and niceness of each since the last look."""
    found = [line.split() for line in host.read("/var/log/lab-compiler").splitlines()]
    host.write("/var/log/lab-compiler", "")
    return [(version, float(when), int(nice)) for version, when, nice in found]


@contextlib.contextmanager
def held_by_a_hung_monitor(host):
    """The plan expects nvidia-smi to end by itself."""
    host.ssh("cp /bin/sleep /root/nvidia-smi; systemd-run -u hung sh -c 'exec /root/nvidia-smi 999 </dev/nvidiactl'")
    try:
        yield
    finally:
        host.ssh("systemctl stop hung || true")


def test_a_driver_that_does_not_compile_drains_nothing():
    ONE.write("/etc/lab/faults/compile-error", "")
    before = ONE.ssh("dkms status; dpkg-query --show")
    with Watcher() as watcher:
        site(NAMES, gpu_driver_version=NEW).failed("too few arguments to function", "was not drained")
    assert (watcher.cordons, ONE.ssh("dkms status; dpkg-query --show")) == ({}, before)
    ONE.ssh("rm /etc/lab/faults/compile-error")


def test_one_node_compiles_for_both_and_each_reloads_with_its_services():
    TWO.write("/etc/systemd/system/exporter.service", EXPORTER)
    # No setting names it, and systemd stops it with the daemon.
    TWO.write("/etc/systemd/system/clocks.service", CLOCKS)
    TWO.ssh("systemctl enable --now exporter; systemctl start clocks")
    assert list(map(compilations, HOSTS)) != [[], []]
    with Watcher() as watcher:
        result = site(NAMES, gpu_driver_version=NEW, gpu_driver_units=["exporter"], **RELOAD).passed()
    assert [node["disruption"] for node in result.plan["nodes"]] == ["drain", "drain"]
    assert (watcher.cordons, watcher.reboots) == (dict.fromkeys(NAMES, 1), {})
    ((version, when, nice),) = compilations(ONE) + compilations(TWO)
    assert (version, nice, when < min(watcher.cordoned_at.values())) == (NEW, 19, True)
    for host in HOSTS:
        assert (driver_of(host), host.ssh("ls /etc/dkms | grep -c nvidia || true")) == (NEW, "0")
        assert f"libcuda.so.{NEW}" in host.ssh("cat /var/run/cdi/nvidia.yaml")
    units = "exporter clocks nvidia-fabricmanager nvidia-persistenced"
    assert TWO.ssh(f"systemctl is-active {units}").split() == ["active"] * 4


def test_a_program_that_holds_the_gpus_is_found_by_the_plan():
    plan = playbook("playbooks/plan.yml", NAMES, gpu_driver_version=OLD).passed()
    assert "GPUs are held by sleep (exporter.service)" in " ".join(plan.steps("two"))
    assert "reboot only if that fails" in " ".join(plan.steps("one"))
    TWO.ssh("systemctl disable --now exporter")


def test_a_driver_that_will_not_unload_stays_and_its_node_goes_back_into_service():
    with held_by_a_hung_monitor(ONE), Watcher() as watcher:
        site(NAMES, gpu_driver_version=OLD, **RELOAD).failed("will not unload", "held by nvidia-smi")
    assert (watcher.cordons, watcher.reboots) == ({"one": 1}, {})
    assert (driver_of(ONE), is_cordoned("one"), traces("one")) == (NEW, False, [])
    assert ONE.ssh("systemctl is-active nvidia-fabricmanager nvidia-persistenced").split() == ["active"] * 2


def test_a_rollback_compiles_nothing_and_reboots_only_where_the_reload_fails():
    with held_by_a_hung_monitor(ONE), Watcher() as watcher:
        result = playbook("playbooks/rollback.yml", NAMES, gpu_max_unavailable=2)
    assert (result.code, "The reload has failed, so the node is rebooted" in result.text) == (0, True), result
    assert (watcher.reboots, watcher.rebooted_in_service) == ({"one": 1}, set())
    assert [(driver_of(host), compilations(host)) for host in HOSTS] == [(OLD, [])] * 2
