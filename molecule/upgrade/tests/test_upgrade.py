"""One story, in order, on a fleet that runs jobs. The commands are those of docs/upgrade.md, as they are written."""

import re
from concurrent.futures import ThreadPoolExecutor

import pytest
from lab import busy_fleet, cluster
from lab.busy_fleet import FLEET, driver_of, is_cordoned, traces
from lab.packages import BAD_VERSION, DRIVER_VERSIONS
from lab.watcher import Watcher
from support import guide
from support.ansible_runs import site
from support.guide import SITE

OLD, NEW, NEWER = DRIVER_VERSIONS
JOBS, BUDGET = 5, 4
ADMINS = "gpu-4"


@pytest.fixture(scope="module", autouse=True)
def busy():
    cluster.api().patch(f"/api/v1/nodes/{ADMINS}", {"spec": {"unschedulable": True}})
    busy_fleet.start_jobs(JOBS, BUDGET)
    guide.lay_out(FLEET, gpu_max_unavailable=3)


def as_written(section):
    """Runs the commands of one section of the guide, and returns the last one's result."""
    return [guide.run(command).passed() for command in guide.commands("upgrade.md", section)][-1]


def drivers():
    return {name: driver_of(host) for name, host in FLEET.items()}


def assert_all_is_given_back(watcher):
    assert {name for name in FLEET if is_cordoned(name)} == {ADMINS}
    assert all(ADMINS in out for out in watcher.out_of_service)
    assert [trace for name in FLEET for trace in traces(name)] == []
    assert watcher.rebooted_in_service == set()
    assert watcher.fewest_jobs >= BUDGET
    busy_fleet.wait_for_jobs(JOBS)


def test_an_upgrade_takes_canaries_first_and_keeps_the_limit_the_budget_and_the_admins_cordon():
    with Watcher() as watcher:
        result = as_written("Upgrading")
    assert drivers() == dict.fromkeys(FLEET, NEW)
    assert (watcher.cordons, watcher.reboots) == (dict.fromkeys(FLEET.keys() - {ADMINS}, 1), {})
    assert watcher.most_out == 3
    # The admin's cordon has kept it idle.
    assert ADMINS in re.findall(r"(\S+): Unload the driver", result.text)[:2]
    assert watcher.fewest_jobs < JOBS
    assert f"and 3 more {OLD} {NEW} changed, verified nothing" in result.text
    assert_all_is_given_back(watcher)


def test_a_bad_driver_stops_at_the_canary_which_goes_back():
    with Watcher() as watcher:
        result = site(["gpu-1", "gpu-2", "gpu-3"], gpu_driver_version=BAD_VERSION, gpu_max_unavailable=3)
    (canary,) = watcher.reboots
    others = ", ".join(name for name in ("gpu-1", "gpu-2", "gpu-3") if name != canary)
    result.failed(f"{canary} {NEW} {NEW} failed, and went back", f"{others} {NEW} {NEW} not changed")
    assert drivers() == dict.fromkeys(FLEET, NEW)
    assert set().union(*watcher.out_of_service) == {canary, ADMINS}
    assert cluster.api().get(f"/api/v1/nodes/{canary}")["status"]["allocatable"]["nvidia.com/gpu"] == "2"
    assert_all_is_given_back(watcher)


def test_two_runs_at_once_share_the_limit_and_change_a_common_node_once():
    def run(limit):
        return site(list(FLEET), f"--limit={limit}", gpu_driver_version=NEWER, gpu_max_unavailable=2)

    with Watcher() as watcher, ThreadPoolExecutor() as pool:
        results = list(pool.map(run, ["gpu-2,gpu-3", "gpu-5,gpu-3"]))
    for result in results:
        result.passed()
    assert watcher.most_out == 2
    assert watcher.cordons == {"gpu-2": 1, "gpu-3": 1, "gpu-5": 1}
    assert {name for name, version in drivers().items() if version == NEWER} == set(watcher.cordons)
    assert_all_is_given_back(watcher)


def test_rollback_returns_to_the_last_good_driver_and_not_to_the_bad_one():
    with Watcher() as watcher:
        as_written("Rolling back")
    assert (driver_of(FLEET["gpu-1"]), watcher.cordons) == (OLD, {"gpu-1": 1})
    assert_all_is_given_back(watcher)


def test_removing_from_one_node_leaves_the_others_their_operator():
    (SITE / "host_vars").mkdir()
    (SITE / "host_vars/gpu-6.yml").write_text("gpu_kube_context: remover")
    with Watcher() as watcher:
        as_written("Removing")
    assert not (FLEET["gpu-6"].root / "usr/bin/nvidia-smi").exists()
    assert cluster.api().get("/api/v1/nodes/gpu-5")["status"]["allocatable"]["nvidia.com/gpu"] == "2"
    assert_all_is_given_back(watcher)
