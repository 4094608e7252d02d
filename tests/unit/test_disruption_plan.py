"""What the plan says before a host is disturbed: is it that Node, is it drained, and does this playbook run there?"""

from dataclasses import asdict
from pathlib import Path

import pytest
from ansible_collections.gpufleet.nvidia.plugins.module_utils._kube.nodes import progress, projection
from ansible_collections.gpufleet.nvidia.plugins.plugin_utils._model.node_plan import NodePlan
from ansible_collections.gpufleet.nvidia.plugins.plugin_utils._model.work import Work
from ansible_collections.gpufleet.nvidia.plugins.plugin_utils._planner import rollout
from ansible_collections.gpufleet.nvidia.plugins.plugin_utils._planner.drain import safety
from ansible_collections.gpufleet.nvidia.plugins.plugin_utils._planner.remove import fleet
from support.draining import planned

from tools import example_runtime
from tools.example_facts import bare_host, cluster, cluster_node, plan_host, read_settings

NOUVEAU = {"conflicting_modules": ["nouveau"]}
KUBELET = {"running": True, "socket": None, "cgroup_driver": None, "asks_runtime": True}
UNFINISHED = {progress.ANNOTATION: progress.Progress("old", "out").text()}
SETTINGS = read_settings(gpu_allow_reboot=True)


def node(name, boot, machine="", uuid="", annotations=None):
    about = {"bootID": boot, "machineID": machine, "systemUUID": uuid, "architecture": "amd64"}
    status = {"nodeInfo": about, "conditions": [{"type": "Ready", "status": "True"}]}
    return projection.project_node({"metadata": {"name": name, "annotations": annotations}, "status": status})


def codes(findings):
    return [finding.code for finding in findings]


def host_plan(found):
    ids = {"boot_id": "now", "machine_id": "m", "system_uuid": "ab"}
    plan = plan_host(bare_host("a", driver=NOUVEAU, ids=ids), SETTINGS, found)
    plan.drain = asdict(SETTINGS.drain)
    return plan


@pytest.mark.parametrize("is_removal", [False, True])
@pytest.mark.parametrize(
    ("known", "expected"),
    [
        pytest.param([node("a", "now", "of a kubelet in a container")], [], id="the same boot"),
        pytest.param([node("a", "other", "m", "ab"), node("b", "now", "m", "ab")], ["wrong_node"], id="a joined clone"),
        pytest.param([node("a", "other", "m", "cd")], ["wrong_node"], id="a cloned machine id"),
        pytest.param([node("a", "other", "n")], ["wrong_node"], id="another machine id"),
        pytest.param([node("a", "before", "m", "AB")], ["node_unproven"], id="a clone, or just rebooted"),
        pytest.param([node("a", "before", "m", "ab", UNFINISHED)], [], id="cut off at its reboot"),
        pytest.param([node("a", "other", "n", "cd", UNFINISHED)], ["wrong_node"], id="another's unfinished Node"),
    ],
)
def test_a_host_must_be_the_node_that_would_be_drained(known, expected, is_removal):
    found = cluster(*known)
    plan = host_plan(found)
    if is_removal:
        fleet.plan([plan], found, None, False, 1)
    else:
        rollout.plan([plan], found, 1)
    assert codes(plan.blockers) == expected


def test_a_host_that_is_not_disturbed_needs_no_proof():
    found = cluster(node("a", "before", "m", "ab"))
    plan = host_plan(found)
    plan.disruption = "none"
    rollout.plan([plan], found, 1)
    assert plan.blockers == []


@pytest.mark.parametrize("joined", [{"kubelet": KUBELET}, {"other_runtimes": {"k3s": example_runtime.runtime()}}])
def test_a_joined_host_is_not_rebooted_undrained_without_a_warning(joined):
    facts = bare_host("a", driver=NOUVEAU, **joined)
    warnings = plan_host(facts, read_settings(gpu_allow_reboot=True, gpu_cluster_enabled=False)).warnings
    assert [found.code for found in warnings if "will be rebooted under its pods" in found.message] == ["not_drained"]
    assert "not_drained" not in codes(plan_host(facts, SETTINGS, cluster(cluster_node("a"))).warnings)


def test_there_is_no_such_warning_without_a_kubelet_or_a_reboot():
    for facts in (bare_host("a", driver=NOUVEAU), bare_host("a", kubelet=KUBELET)):
        assert plan_host(facts, SETTINGS).warnings == []


def test_a_reboot_with_the_drain_turned_off_gets_the_warning_too():
    work = planned(cluster(cluster_node("a")), "a", "reboot", gpu_drain_enabled=False)
    assert codes(work.warnings) == ["not_drained"]


def test_a_controller_does_not_reboot_the_machine_that_it_runs_on():
    ids = {"boot_id": Path("/proc/sys/kernel/random/boot_id").read_text().strip()}
    assert codes(plan_host(bare_host("a", driver=NOUVEAU, ids=ids), SETTINGS).blockers) == ["controller_on_node"]
    assert plan_host(bare_host("a", ids=ids), SETTINGS).blockers == []


@pytest.mark.parametrize("is_in_pod", [False, True])
def test_a_restart_that_ends_all_pods_ends_only_a_controller_that_is_in_one(monkeypatch, is_in_pod):
    monkeypatch.delenv("KUBERNETES_SERVICE_HOST", raising=False)
    if is_in_pod:
        monkeypatch.setenv("KUBERNETES_SERVICE_HOST", "127.0.0.1")
    machine = {"boot_id": Path("/proc/sys/kernel/random/boot_id").read_text().strip()}
    plan = NodePlan("a", disruption="drain", work={"runtime": Work(actions={"ends_pods": True})}, machine=machine)
    assert codes(safety.controller_blockers(plan)) == ["controller_on_node"] * is_in_pod


def test_the_driver_role_on_its_own_batches_only_the_hosts_that_it_disturbs():
    plans = [NodePlan(name, disruption="none" if name == "b" else "reboot") for name in "abcd"]
    assert rollout.plan_role_alone(plans, 2).batch_of == {"a": 0, "c": 0, "d": 1}
