"""No host is rebooted under its pods: not by a wrong name, a Node that registers again, or a role on its own."""

import json
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from lab import charts
from lab.busy_fleet import is_cordoned
from lab.hosts import Host
from lab.paths import PROJECT, RUN
from lab.processes import wait_for
from support import stages
from support.ansible_runs import playbook, roles

# With nouveau, a first installation reboots.
ONE, TWO, THREE = (Host(name, nouveau=True) for name in ("one", "two", "three"))
PODS = "/api/v1/namespaces/default/pods"
BOOT_ID = "cat /proc/sys/kernel/random/boot_id"


@pytest.fixture(scope="module", autouse=True)
def started(api, lab_hosts):
    lab_hosts(ONE, TWO, THREE, join=True)


def test_a_host_with_the_name_of_another_node_is_blocked():
    TWO.ssh("hostname one")
    try:
        result = playbook("playbooks/plan.yml", ["one", "two"], "--limit=two")
    finally:
        TWO.ssh("hostname two")
    result.failed("The host two was taken for the Node one, but its boot id is that of the Node two")


def test_the_driver_role_on_its_own_changes_one_batch_at_a_time_and_stops_at_a_failure():
    for host in (TWO, THREE):
        host.write("/etc/lab/faults/compile-error", "")
    result = roles(["gpu_driver"], ["two", "three"]).failed("was not built for kernel")
    # Both get the record of their GPUs beforehand, which changes nothing that runs.
    written = [{path.name for path in host.root.glob("var/lib/gpufleet/*")} for host in (TWO, THREE)]
    assert written.count({"gpus.json"}) == 1, written
    assert "was left as it is, because" in result.text


def test_a_node_that_registers_again_after_its_drain_is_drained_again_before_the_reboot(api):
    play, boot = RUN / "hosts-only.yml", ONE.ssh(BOOT_ID)
    play.write_text(json.dumps([{"import_playbook": "gpufleet.nvidia.plan"}, *stages.OF_HOSTS]))
    owner = {"apiVersion": "example.com/v1", "kind": "Trainer", "name": "late", "uid": "late", "controller": True}
    spec = {"nodeName": "one", "terminationGracePeriodSeconds": 1}
    spec["containers"] = [{"name": "main", "image": charts.CUDA_SAMPLE}]

    with tempfile.TemporaryDirectory(dir=RUN) as folder, ThreadPoolExecutor() as pool:
        held = Path(folder) / "held"
        env = {"ANSIBLE_CALLBACK_PLUGINS": str(PROJECT / "tests/faults/callback_plugins"), "FAULT_FOLDER": folder}
        env["FAULT_AFTER"] = "Install and hold the driver's packages, rebuild the initramfs, enable the services"
        running = pool.submit(playbook, play, ["one"], env=env)
        wait_for("the build", lambda: held.exists() or running.done(), timeout=600)
        assert not running.done(), running.result().output
        try:
            api.call("DELETE", "/api/v1/nodes/one")
            wait_for("the Node to register again", lambda: api.get("/api/v1/nodes/one"))
            api.call("POST", PODS, {"metadata": {"name": "late", "ownerReferences": [owner]}, "spec": spec})
        finally:
            held.unlink()
        result = running.result()

    assert ONE.ssh(BOOT_ID) != boot, result
    assert not api.get(f"{PODS}/late"), "the host was rebooted under this pod"
    result.passed()
    assert not is_cordoned("one")
