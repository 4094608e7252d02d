"""Slots, drains and takeovers on the real API server, whose own controllers run the budgets and DaemonSets."""

import socket
import subprocess
import uuid
from concurrent.futures import ThreadPoolExecutor

import pytest
from ansible_collections.gpufleet.nvidia.plugins.module_utils._kube import survey
from ansible_collections.gpufleet.nvidia.plugins.module_utils._kube.api.errors import ClusterError
from ansible_collections.gpufleet.nvidia.plugins.module_utils._kube.maintenance import leases
from ansible_collections.gpufleet.nvidia.plugins.module_utils._kube.maintenance.node_service import NodeService
from ansible_collections.gpufleet.nvidia.plugins.module_utils._kube.maintenance.orders import Claim
from ansible_collections.gpufleet.nvidia.plugins.module_utils._kube.maintenance.outages import Fleet
from ansible_collections.gpufleet.nvidia.plugins.module_utils._kube.nodes import progress
from ansible_collections.gpufleet.nvidia.plugins.module_utils._kube.nodes.projection import UPGRADE_STATE
from ansible_collections.gpufleet.nvidia.plugins.plugin_utils._workflows.apply.service import Service, Timeouts
from ansible_collections.gpufleet.nvidia.plugins.plugin_utils._workflows.run_plan import Run
from lab import charts, virtual_nodes
from lab.paths import RUN
from lab.processes import wait_for
from support.controller import client, lookups
from support.draining import planned

NODES = ["a", "b", "c", "d"]
PLUGIN = "nvidia.com/gpu.deploy.device-plugin"
APPS = "/apis/apps/v1/namespaces/default"
BUDGETS = "/apis/policy/v1/namespaces/default/poddisruptionbudgets"
PODS = "/api/v1/namespaces/default/pods"
MARKS = AUTOSCALER, KARPENTER, NVSENTINEL = (
    "cluster-autoscaler.kubernetes.io/scale-down-disabled",
    "karpenter.sh/do-not-disrupt",
    "k8saas.nvidia.com/ManagedByNVSentinel",
)


def plan(name, disruption="drain", **variables):
    return planned(survey.survey(client(), "op", "default", "plugin", "default"), name, disruption, **variables)


def service(name, disruption="drain", **variables):
    """Of a new run, without a heartbeat."""
    return NodeService(client(), plan(name, disruption, **variables).actions, uuid.uuid4().hex, lambda: None)


def take(one, limit=1, seconds=0):
    return one.claim(limit, Fleet(NODES, RUN / f"census-{one.run}"), "driver 2", seconds, seconds)


def workload(name, **spec):
    pod = {"terminationGracePeriodSeconds": 1, "containers": [{"name": "main", "image": charts.CUDA_SAMPLE}]} | spec
    template = {"metadata": {"labels": {"app": name}}, "spec": pod}
    return {"metadata": {"name": name}, "spec": {"selector": {"matchLabels": {"app": name}}, "template": template}}


def running(api, app):
    pods = api.items(f"/api/v1/pods?labelSelector=app={app}&fieldSelector=status.phase=Running")
    return [pod["spec"]["nodeName"] for pod in pods]


def state(api, name):
    node = api.get(f"/api/v1/nodes/{name}")
    record = progress.of(node)
    return bool(node["spec"].get("unschedulable")), node["metadata"]["labels"][PLUGIN], record and record.phase


def cordon(api, name, value=True):
    api.patch(f"/api/v1/nodes/{name}?fieldManager=kubectl", {"spec": {"unschedulable": value}})


@pytest.fixture(scope="module", autouse=True)
def nodes(api):
    for name in NODES:
        virtual_nodes.add(name, wait=False, driver=True, handler=True, labels={PLUGIN: "true"})
    runtime_class = {"metadata": {"name": "nvidia"}, "handler": "nvidia"}
    api.call("POST", "/apis/node.k8s.io/v1/runtimeclasses", runtime_class)
    api.call("POST", f"{APPS}/daemonsets", workload("device-plugin", nodeSelector={PLUGIN: "true"}))
    for name, more in {"train": {"runtimeClassName": "nvidia"}, "web": {}}.items():
        api.call("POST", f"{APPS}/deployments", workload(name, nodeSelector={"kubernetes.io/hostname": "a"}, **more))
    virtual_nodes.wait_until_schedulable(*NODES)
    wait_for("the pods", lambda: [len(running(api, app)) for app in ("device-plugin", "train", "web")] == [4, 1, 1])
    yield
    virtual_nodes.stop()


def test_racing_runs_keep_to_the_limit_and_all_get_their_turn(api):
    cordon(api, "d")
    counts = []

    def change(one):
        take(one, limit=2, seconds=30)
        one.drain(5, 5)
        counts.append(sum(progress.of(node) is not None for node in api.items("/api/v1/nodes")))
        one.give_back()

    with ThreadPoolExecutor(3) as pool:
        list(pool.map(change, [service(name, "runtime_restart") for name in "abc"]))
    assert counts == [1, 1, 1]
    with pytest.raises(ClusterError, match=r"waited for d \(cordoned\)"):
        take(service("b"))
    already_out = service("d")
    take(already_out)
    assert already_out.give_back() is True
    cordon(api, "d", None)


def test_a_budget_holds_the_drain_up_until_it_can_spare_the_pod(api):
    late = service("a")
    budget = {"metadata": {"name": "keep"}, "spec": {"minAvailable": 1, "selector": {"matchLabels": {"app": "train"}}}}
    api.call("POST", BUDGETS, budget)
    wait_for("the budget", lambda: [found.code for found in plan("a").blockers] == ["drain_budget_never"])
    take(late)
    with pytest.raises(ClusterError, match=r"\(budget keep\).* the node was given back"):
        late.drain(1, 1)

    # A second replica that cannot be scheduled.
    api.call("POST", f"{APPS}/deployments", workload("spare", nodeSelector={"no": "where"}))
    selector = {
        "matchLabels": None,
        "matchExpressions": [{"key": "app", "operator": "In", "values": ["train", "spare"]}],
    }
    api.patch(f"{BUDGETS}/keep", {"spec": {"selector": selector}})
    wait_for("the budget", lambda: api.get(f"{BUDGETS}/keep")["status"]["expectedPods"] == 2)
    assert [found.code for found in plan("a").warnings] == ["drain_budget_waits"]
    one = service("a")
    take(one)
    with pytest.raises(ClusterError, match=r"Still there: default/train-\S+ \(budget keep\)"):
        one.drain(1, 1)
    assert (state(api, "a"), running(api, "train")) == ((False, "true", None), ["a"])

    api.call("DELETE", f"{BUDGETS}/keep")
    take(one)
    assert [name.split("-")[0] for name in one.drain(20, 1)] == ["default/train"]
    assert state(api, "a") == (True, "paused-for-driver-upgrade", "out")
    assert (running(api, "train"), running(api, "web"), "a" in running(api, "device-plugin")) == ([], ["a"], False)
    one.resume()
    assert state(api, "a") == (True, "true", "resumed")
    one.give_back()
    assert state(api, "a") == (False, "true", None)


def test_a_cordon_that_was_set_again_stays_and_a_failure_stops_earlier_runs(api):
    one, earlier = service("b"), service("c")
    take(one)
    one.drain(20, 1)
    cordon(api, "b", None)
    cordon(api, "b")
    one.begin_rollback("No devices were found.", 5)
    one.give_back()
    assert state(api, "b") == (True, "true", None)
    cordon(api, "b", None)
    with pytest.raises(ClusterError, match=r"b failed in another run\. No devices"):
        take(earlier)
    with pytest.raises(ClusterError, match="b failed in this run"):
        take(one)
    later = service("c")
    assert not take(later).is_stale
    later.give_back()


def test_a_chosen_job_finishes_before_anything_is_evicted(api):
    job = workload("tune", nodeName="b", runtimeClassName="nvidia")["spec"]["template"]
    api.call("POST", "/api/v1/namespaces/default/pods", job | {"metadata": job["metadata"] | {"name": "tune"}})
    wait_for("the job", lambda: running(api, "tune"))
    one = service("b", gpu_drain_wait_for="app=tune")
    take(one)
    with ThreadPoolExecutor() as pool:
        draining = pool.submit(one.drain, 20, 20)
        wait_for("the cordon", lambda: state(api, "b") == (True, "true", "draining"))
        assert (draining.done(), running(api, "tune")) == (False, ["b"])
        api.call("DELETE", "/api/v1/namespaces/default/pods/tune")
        assert draining.result() == []
    one.give_back()


def test_a_node_that_the_operator_is_upgrading_waits_unless_it_is_leaving_the_operator(api):
    api.patch("/api/v1/nodes/b", {"metadata": {"labels": {UPGRADE_STATE: "pod-restart-required"}}})
    staying, leaving = service("b"), service("b")
    staying.order["is_operators"] = True
    with pytest.raises(ClusterError, match=r"waited for b \(being upgraded by the operator\)"):
        take(staying)
    take(leaving)
    leaving.give_back()
    api.patch("/api/v1/nodes/b", {"metadata": {"labels": {UPGRADE_STATE: None}}})


def test_a_killed_runs_node_is_taken_over(api):
    path = f"{leases.COLLECTION}/{leases.name_for('c')}"
    second, kube = service("c"), lookups()
    with subprocess.Popen(["sleep", "60"]) as controller:
        try:
            kube.runner.playbook_pid, kube.runner.scratch = controller.pid, RUN
            killed = Service(kube, Run(1, NODES, "killed"), Timeouts(*[20] * 5), second.order, "")
            killed.claim()
            killed.drain()
            assert kube.runner.reports == [{"changed": True}] * 2
            with pytest.raises(ClusterError, match=r"waited for c \(run killed\)"):
                take(second)
            renewed = api.get(path)["spec"]["renewTime"]
            wait_for("the heartbeat", lambda: api.get(path)["spec"]["renewTime"] != renewed)
        finally:
            controller.kill()
        assert take(second, seconds=15) == Claim(is_stale=True, is_unfinished=True, is_touched=True)

    # This one has no heartbeat, as if its whole machine had gone.
    api.patch(path, {"spec": {"leaseDurationSeconds": 1}})
    third = service("c", "none")
    take(third, seconds=15)
    with pytest.raises(ClusterError, match=f"which run {third.run} has taken over"):
        second.resume()
    third.give_back()
    assert state(api, "c") == (False, "true", None)


def marks(api, name):
    metadata = api.get(f"/api/v1/nodes/{name}")["metadata"]
    return [(metadata["labels"] | metadata.get("annotations", {})).get(mark) for mark in MARKS]


def test_other_controllers_keep_off_until_the_node_is_back_even_from_a_later_run(api):
    before = {"annotations": {AUTOSCALER: "true"}, "labels": {NVSENTINEL: "true"}}
    api.patch("/api/v1/nodes/c", {"metadata": before})
    first = service("c")
    take(first)
    first.drain(20, 1)
    assert marks(api, "c") == ["true", "true", "false"]
    first.hold("It did not come back.")
    assert marks(api, "c") == ["true", "true", "false"]
    second = service("c")
    take(second)
    second.give_back()
    assert marks(api, "c") == ["true", None, "true"]


def test_a_record_of_the_first_release_is_finished_and_a_mark_that_was_changed_meanwhile_stays(api):
    record = (
        '{"cordon": true, "format": 1, "is_first": false, "operands": [], "paused": {}, "phase": "out", '
        '"reason": "", "run": "old", "target": "driver 2"}'
    )
    left = {"metadata": {"annotations": {progress.ANNOTATION: record}}, "spec": {"unschedulable": True}}
    client().patch("/api/v1/nodes/b", left)
    one = service("b")
    assert take(one).is_unfinished
    assert marks(api, "b") == ["true", "true", "false"]
    api.patch("/api/v1/nodes/b", {"metadata": {"annotations": {KARPENTER: "false"}}})
    one.give_back()
    assert (marks(api, "b"), state(api, "b")) == ([None, "false", None], (False, "true", None))


def start_pod(api, name, node, finalizers=(), **spec):
    owner = {"apiVersion": "example.com/v1", "kind": "Trainer", "name": name, "uid": name, "controller": True}
    pod = workload(name, nodeName=node, **spec)["spec"]["template"]
    pod["metadata"] |= {"name": name, "ownerReferences": [owner], "finalizers": list(finalizers)}
    api.call("POST", PODS, pod)
    wait_for("the pod", lambda: running(api, name))


def test_a_pod_that_a_finalizer_holds_is_named_by_the_plan_and_by_the_drain(api):
    start_pod(api, "held", "b", ["example.com/keep"])
    api.call("DELETE", f"{PODS}/held")
    try:
        (warning,) = plan("b", "reboot").warnings
        assert "default/held (finalizer example.com/keep)" in warning.message
        one = service("b", "reboot")
        take(one)
        with pytest.raises(ClusterError, match=r"Still there: default/held \(finalizer example.com/keep\)"):
            one.drain(1, 1)
    finally:
        api.patch(f"{PODS}/held", {"metadata": {"finalizers": None}})


def test_a_controller_in_a_pod_does_not_plan_the_reboot_of_its_own_node(api, monkeypatch):
    start_pod(api, "automation-job-7", "b")
    monkeypatch.setenv("KUBERNETES_SERVICE_HOST", "127.0.0.1")
    monkeypatch.setattr(socket, "gethostname", lambda: "automation-job-7")
    try:
        for found_driver in ("580.126.20", None):
            blockers = plan("b", "reboot", found_driver=found_driver).blockers
            assert [found.code for found in blockers] == ["controller_on_node"]
        assert plan("b").blockers == plan("c", "reboot").blockers == []
        one = service("b", "reboot")
        take(one)
        with pytest.raises(ClusterError, match=r"This playbook runs on b.* the node was given back"):
            one.drain(5, 1)
    finally:
        api.call("DELETE", f"{PODS}/automation-job-7?gracePeriodSeconds=0")


def test_a_node_is_drained_again_if_it_was_uncordoned_or_got_a_pod(api):
    one, host = service("b", "reboot"), {"name": "b", "boot_id": "first-boot"}
    take(one)
    one.drain(20, 1)
    start_pod(api, "everywhere", "b", tolerations=[{"operator": "Exists"}])
    assert one.confirm(host, 20, 1) == []
    start_pod(api, "pinned", "b")
    assert one.confirm(host, 20, 1) == ["default/everywhere", "default/pinned"]
    cordon(api, "b", None)
    one.confirm(host, 20, 1)
    assert state(api, "b") == (True, "paused-for-driver-upgrade", "out")
    one.give_back()
    assert state(api, "b") == (False, "true", None)


def test_a_pod_that_cannot_end_does_not_bar_the_way_back(api):
    one, host = service("b", "reboot"), {"name": "b", "boot_id": "first-boot"}
    take(one)
    one.drain(20, 1)
    start_pod(api, "hung", "b", ["example.com/keep"])
    try:
        with pytest.raises(ClusterError, match="Still there: default/hung"):
            one.confirm(host, 1, 1)
        one.begin_rollback("The sample failed.", 20)
        assert one.confirm(host, 1, 1) == []
    finally:
        api.patch(f"{PODS}/hung", {"metadata": {"finalizers": None}})
    one.give_back()


def test_a_kubelet_that_has_not_reported_is_waited_for_unless_it_is_down_on_the_same_machine(api):
    one, rebooted = service("b", "reboot"), {"name": "b", "boot_id": "second-boot"}
    one.order["machine"] = {"machine_id": "cloned"}
    api.patch("/api/v1/nodes/b/status", {"status": {"nodeInfo": {"machineID": "cloned"}}})
    take(one)
    one.drain(20, 1)
    with pytest.raises(ClusterError, match="does not report the boot id of the host b"):
        one.confirm(rebooted, 0, 0)
    virtual_nodes.update("b", ready=False)
    one.confirm(rebooted, 20, 0)
    with pytest.raises(ClusterError, match="they differ in boot id and machine id"):
        one.confirm(rebooted | {"machine_id": "another"}, 0, 0)
    virtual_nodes.update("b", ready=True, boot_id="second-boot")
    one.confirm(rebooted | {"machine_id": "another"}, 20, 0)
    one.give_back()


def test_a_node_that_another_machine_has_taken_since_the_plan_is_not_drained(api):
    one = service("b")
    api.patch("/api/v1/nodes/b/status", {"status": {"nodeInfo": {"machineID": "replacement"}}})
    take(one)
    with pytest.raises(ClusterError, match=r"another machine id since the plan.* given back"):
        one.drain(5, 1)


def test_check_mode_changes_nothing_and_the_heartbeat_ends_with_the_playbook(api):
    kube = lookups()
    one = Service(kube, Run(1, NODES), Timeouts(*[20] * 5), plan("d", "runtime_restart").actions, "")
    with subprocess.Popen(["sleep", "60"]) as controller:
        try:
            kube.runner.playbook_pid, kube.runner.scratch, kube.runner.is_check = controller.pid, RUN, True
            one.hold("In check mode.")
            kube.runner.is_check = False
            one.claim()
            for lease in leases.idle(client()):
                leases.delete(client(), lease)
        finally:
            controller.kill()
    assert state(api, "d") == (False, "true", "taken")
    assert set(leases.read_all(client())) - {leases.FAILURE} == {leases.name_for("d")}
    wait_for("the heartbeat to let go", lambda: not leases.read(client(), leases.name_for("d")).holder)
