"""One story, in order, on a fleet that is partly busy and partly broken. The commands are those of docs/daily.md."""

import json

import pytest
from lab import busy_fleet, cluster, images, updates
from lab.busy_fleet import ALIKE as FLEET
from lab.busy_fleet import driver_of, is_cordoned, traces
from lab.packages import DRIVER_VERSIONS
from lab.processes import wait_for
from lab.watcher import Watcher, is_ready
from support import guide
from support.guide import SITE

OLD, NEW, _ = DRIVER_VERSIONS
BUSY, *IDLE, DEAD, NOT_READY, REPAIRED = FLEET
AWAY, LIMIT = {DEAD, NOT_READY, REPAIRED}, 4
JOB = "/api/v1/namespaces/default/pods/train"
LOG = SITE / "hooks.log"
HOOK = """
- name: Note it
  ansible.builtin.shell: echo {{ gpufleet_hook.action }} {{ gpufleet_hook.node }} {{ gpufleet_hook.name }} >>%s
  delegate_to: localhost
"""


def node(name):
    return cluster.api().get(f"/api/v1/nodes/{name}")


def as_written(section):
    return [guide.run(command) for command in guide.commands("daily.md", section)]


def hooks_run():
    lines = LOG.read_text().splitlines()
    LOG.write_text("")
    return lines


@pytest.fixture(scope="module", autouse=True)
def site():
    (SITE.parent / "hook.yml").write_text(HOOK % LOG)
    hooks = dict.fromkeys(("before_drain", "after_change", "before_uncordon", "on_failure"), "../hook.yml")
    guide.lay_out(FLEET, gpu_max_unavailable=LIMIT, gpu_driver_version=NEW, gpu_hooks=json.dumps(hooks))
    (SITE / "nightly.yml").write_text(guide.blocks("daily.md", "Converge a busy fleet night by night", "yaml")[0])
    images.push(busy_fleet.JOB_IMAGE)
    container = {"name": "train", "image": busy_fleet.JOB_IMAGE, "resources": {"limits": {"nvidia.com/gpu": 1}}}
    spec = {"nodeName": BUSY, "terminationGracePeriodSeconds": 1, "containers": [container]}
    pod = {"metadata": {"name": "train", "labels": {"app": "train"}}, "spec": spec}
    cluster.api().call("POST", JOB.rpartition("/")[0], pod)
    FLEET[NOT_READY].ssh("systemctl stop lab-node-agent")
    FLEET[DEAD].ssh("systemctl stop lab-node-agent; systemd-run sh -c 'systemctl kill -s KILL ssh; systemctl stop ssh'")


def test_a_node_is_taken_out_with_its_reason():
    (result,) = as_written("Take a node out for repair")
    assert "repair it, and bring it back" in result.passed().text
    assert is_cordoned(REPAIRED)
    assert "fan 2" in node(REPAIRED)["metadata"]["annotations"]["gpufleet.nvidia/out"]
    assert hooks_run() == [f"out {REPAIRED} before_drain"]
    assert "may still be cordoned" not in result.text
    wait_for("two Nodes to be missed", lambda: not any(is_ready(node(name)) for name in (DEAD, NOT_READY)))


def test_the_healthy_idle_nodes_are_upgraded_and_the_busy_one_keeps_its_job():
    uid = cluster.api().get(JOB)["metadata"]["uid"]
    with Watcher() as watcher:
        (result,) = as_written("Converge a busy fleet night by night")
    result.partly(
        "busy, cordoned until it is empty", "broken, not changed", "unreachable, not changed", "out, not changed"
    )
    assert "node 2 of 2, about 1 min left" in result.text
    assert (watcher.cordons, watcher.reboots) == (dict.fromkeys([BUSY, *IDLE], 1), {})
    assert [driver_of(FLEET[name]) for name in (BUSY, *IDLE, NOT_READY, REPAIRED)] == [OLD, NEW, NEW, OLD, OLD]
    # The busy node is cordoned too, but at work.
    assert max(len(out - {BUSY}) for out in watcher.out_of_service) == LIMIT
    assert watcher.out_of_service[-1] == AWAY | {BUSY}
    assert watcher.rebooted_in_service == set()
    job = cluster.api().get(JOB)
    assert (job["metadata"]["uid"], is_ready(job), "deletionTimestamp" in job["metadata"]) == (uid, True, False)
    names = ("before_drain", "after_change", "before_uncordon")
    assert hooks_run() == [f"provision {host} {name}" for host in IDLE for name in names]


def test_drift_fails_the_plan():
    plan = guide.commands("daily.md", "Check the fleet")[0]
    guide.run(f"{plan} -e @nightly.yml").failed(f"there are steps for {BUSY}")


def test_a_later_run_upgrades_the_busy_node_once_its_job_has_ended():
    cluster.api().call("DELETE", JOB)
    wait_for("the job's end", lambda: not cluster.api().get(JOB))
    with Watcher() as watcher:
        (result,) = as_written("Converge a busy fleet night by night")
    result.partly(f"{BUSY} {OLD} {NEW} changed, verified")
    assert (watcher.reboots, watcher.most_out, watcher.out_of_service[-1]) == ({}, LIMIT, AWAY)
    assert (driver_of(FLEET[BUSY]), traces(BUSY)) == (NEW, [])
    assert "gpufleet.nvidia/waiting" not in node(BUSY)["metadata"]["annotations"]


def test_a_patch_boots_the_new_kernel_on_each_node_that_has_updates():
    patched = FLEET[IDLE[0]]
    updates.offer(patched)
    with Watcher() as watcher:
        plan, applied = as_written("Patch the system")
    plan.partly(f"linux-image-{updates.DEBIAN} 1")
    applied.partly(f"to {updates.DEBIAN} on {patched.name}")
    assert (watcher.reboots, watcher.most_out, watcher.rebooted_in_service) == ({patched.name: 1}, LIMIT, set())
    assert (patched.ssh("uname -r"), patched.ssh("lab-grub boot")) == (updates.DEBIAN,) * 2
    assert driver_of(patched) == NEW


def test_only_the_node_with_a_pending_reboot_is_rebooted():
    FLEET[IDLE[1]].ssh("touch /run/reboot-required")
    with Watcher() as watcher:
        needed, one = as_written("Reboot")
    needed.partly("reboot, because /run/reboot-required exists")
    one.passed()
    assert (watcher.reboots, watcher.most_out) == ({IDLE[1]: 1, BUSY: 1}, LIMIT)


def test_the_repaired_node_comes_back():
    hooks_run()
    (result,) = as_written("Bring it back")
    result.passed()
    assert (is_cordoned(REPAIRED), traces(REPAIRED)) == (False, [])
    assert "gpufleet.nvidia/out" not in node(REPAIRED)["metadata"]["annotations"]
    assert node(REPAIRED)["status"]["allocatable"]["nvidia.com/gpu"] == "2"
    assert hooks_run() == [f"back {REPAIRED} before_uncordon"]
