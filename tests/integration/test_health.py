"""The gate, burn-in and repair. One story, in order."""

import json
from contextlib import contextmanager

import pytest
from lab import images
from lab.busy_fleet import driver_of, is_cordoned, traces
from lab.hosts import Host
from lab.packages import DRIVER_VERSIONS
from lab.paths import RUN
from lab.watcher import Watcher
from support.ansible_runs import maintain, playbook, site

OLD, NEW, _ = DRIVER_VERSIONS
ONE, TWO, THREE = HOSTS = [Host(name, gpus=("2330", "2330"), adapters=2) for name in ("one", "two", "three")]
NAMES = [host.name for host in HOSTS]
REPORTS = RUN / "health-reports"


@pytest.fixture(scope="module", autouse=True)
def fleet(api, lab_hosts):
    lab_hosts(*HOSTS, join=True)
    images.publish_burn_in()
    site(NAMES, gpu_max_unavailable=3, gpu_driver_version=OLD).passed()


@contextmanager
def fault(name, *hosts):
    for host in hosts:
        host.ssh(f"mkdir -p /etc/lab/faults; touch /etc/lab/faults/{name}")
    yield
    for host in hosts:
        host.ssh(f"rm -f /etc/lab/faults/{name}")


def noted(api, name, key):
    return json.loads(api.get(f"/api/v1/nodes/{name}")["metadata"]["annotations"][f"gpufleet.nvidia/{key}"])


def test_a_fault_that_comes_with_the_new_driver_rolls_it_back_and_stops_the_roll_out():
    with fault(f"ecc-errors-with-{NEW}", *HOSTS), Watcher() as watcher:
        result = site(NAMES, gpu_driver_version=NEW)
    result.failed("did not have this", "uncorrectable memory errors", "failed, and went back")
    assert ([driver_of(host) for host in HOSTS], watcher.cordons) == ([OLD] * 3, {"one": 1})
    assert (is_cordoned("one"), traces("one")) == (False, [])


def test_a_fault_that_was_there_before_does_not_and_strict_keeps_that_node_out(api):
    with fault("remap-failed-on-1", ONE, TWO):
        own = {"gpu_health_check": "{{ 'strict' if inventory_hostname == 'two' else 'warn' }}"}
        result = site(["one", "two"], gpu_driver_version=NEW, gpu_max_unavailable=2, **own)
    result.failed("one is in service with a fault", f"two {OLD} {NEW} unhealthy, kept out")
    assert [(driver_of(host), is_cordoned(host.name)) for host in (ONE, TWO)] == [(NEW, False), (NEW, True)]
    assert "failed to remap a row" in noted(api, "two", "out")["reason"]


def test_a_fault_on_most_nodes_trips_the_breaker_and_drains_none():
    with fault("remap-pending-on-0", ONE, THREE), Watcher() as watcher:
        maintain("repair", NAMES, gpu_max_unavailable=3).failed("too_many_unhealthy", "Nothing was changed")
    assert (watcher.most_out, watcher.reboots) == (1, {})


def test_a_pending_remap_is_repaired_by_a_reset_and_the_nodes_return():
    with fault("remap-pending-on-0", THREE), Watcher() as watcher:
        result = maintain("repair", NAMES, gpu_max_unavailable=2).passed()
        assert THREE.ssh("ls /etc/lab/faults") == ""
    assert ("three: Reset the GPUs" in result.text, watcher.reboots) == (True, {})
    assert [(is_cordoned(name), traces(name)) for name in NAMES] == [(False, [])] * 3
    assert THREE.ssh("systemctl is-active nvidia-persistenced") == "active"


def test_a_remedy_is_not_repeated_and_with_none_left_the_node_stays_out_with_the_evidence(api):
    with fault("remap-pending-on-0", THREE), Watcher() as watcher:
        assert "Reset the GPUs" not in maintain("repair", ["three"]).passed().text
    assert watcher.reboots == {"three": 1}
    with fault("remap-pending-on-0", THREE), Watcher() as watcher:
        result = maintain("repair", ["three"], gpu_report_dir=str(REPORTS))
    result.partly("A reset and a reboot did not mend that", "The serial of 00000000:3b:00.0 is 1000000000000")
    assert (watcher.reboots, is_cordoned("three"), noted(api, "three", "out")["cause"]) == (
        {},
        True,
        "gpu_needs_service",
    )
    assert json.loads((REPORTS / "evidence/three.json").read_text())["findings"][0]["code"] == "remap_pending"


def test_a_burn_in_can_be_required_of_a_node_that_comes_back(api):
    result = maintain("back", ["three"], gpu_burn_in_required=True).passed()
    assert "The all-reduce ran at 200 GB/s" in result.text
    past = noted(api, "three", "health")
    assert (is_cordoned("three"), past["remedies"], [*past["bandwidth"].values()]) == (False, {}, [200])


def test_a_slow_port_keeps_its_node_out_and_not_its_partners(api):
    for name in NAMES:
        api.patch(f"/api/v1/nodes/{name}/status", {"status": {"allocatable": {"rdma/shared_devices": "63"}}})
    with fault("slow-mlx5_1", TWO):
        result = maintain("burn_in", NAMES, gpu_max_unavailable=3, gpu_rdma_enabled=True)
    result.partly("port mlx5_1/1 writes 100 Gb/s to", "reach 380 with each other")
    assert "suspect that port of two" in result.text
    assert [is_cordoned(name) for name in NAMES] == [False, True, False]
    # Quicker than `back`.
    marks = dict.fromkeys(("gpufleet.nvidia/out", "gpufleet.nvidia/progress"))
    api.patch("/api/v1/nodes/two", {"metadata": {"annotations": marks}, "spec": {"unschedulable": None}})


def test_a_burn_in_keeps_out_the_nodes_that_fail_it():
    with fault("bad-memory", TWO), fault("slow-all-reduce", THREE):
        result = maintain("burn_in", NAMES, gpu_max_unavailable=3)
    result.partly("GPU 0 has failed DCGM's test memory", "ran at 90 GB/s, where it once reached 200")
    assert [is_cordoned(name) for name in NAMES] == [False, True, True]


def test_links_that_all_of_a_nodes_gpus_have_lost_show_against_its_past():
    with fault("narrow-links", ONE):
        result = playbook("playbooks/audit.yml", ["one"]).passed()
    assert "has 8 PCIe lanes, where it once had 16" in result.text
