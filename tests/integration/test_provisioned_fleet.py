"""What happens to a fleet after its first run. Each test but the last leaves it working."""

import pytest
from lab import charts, registry
from lab.hosts import Host
from lab.paths import CHART, REGISTRY
from lab.processes import run, wait_for
from support.ansible_runs import playbook, roles, site
from support.module_runs import expect_module_runs

ONE, TWO = Host("one", gpus=("2330", "2330"), containerd="1.7"), Host("two", "ubuntu 24.04", containerd="1.7")
NAMES = [ONE.name, TWO.name]
POLICY = "/apis/nvidia.com/v1/clusterpolicies/cluster-policy"
PODS = "/api/v1/namespaces/gpu-operator/pods"


def verify(names=NAMES, **variables):
    return playbook("playbooks/verify.yml", names, **variables)


@pytest.fixture(scope="module", autouse=True)
def first_run(api, lab_hosts):
    lab_hosts(ONE, TWO, join=True)
    return site(NAMES, gpu_max_unavailable="100%").passed()


def test_the_first_run_ends_with_cuda_through_cdi(first_run, api):
    assert "one: 2 allocatable; CUDA sample passed" in first_run.output
    assert "two: 1 allocatable; CUDA sample passed" in first_run.output
    assert first_run.plan["cluster"]["runtime_class"] is None
    wait_for("the sample pods to go", lambda: not api.items(f"{PODS}?labelSelector=gpufleet.nvidia/verify"))


def test_a_repeat_changes_restarts_and_reloads_nothing(api):
    def state():
        units = "systemctl show -p InvocationID containerd nvidia-persistenced; cat /proc/sys/kernel/random/boot_id"
        reloads = "journalctl --quiet _PID=1 | grep -c Reloading"
        releases = api.items("/api/v1/namespaces/gpu-operator/secrets?labelSelector=owner=helm")
        return (
            [host.ssh(f"{units}; {reloads}") for host in (ONE, TWO)],
            len(releases),
            api.get(POLICY)["metadata"]["generation"],
        )

    before = state()
    with expect_module_runs(ONE, 1):
        assert site(NAMES).passed().changed == {"one": 0, "two": 0}
    assert state() == before
    ONE.ssh("systemctl daemon-reload")
    assert state() != before, "the test must be able to see a reload"


def test_a_node_without_a_record_gets_one_undisturbed_and_fails_once_it_loses_a_gpu(api):
    node, record = "/api/v1/nodes/one", "gpufleet.nvidia/gpus"
    ONE.ssh("rm -f /var/lib/gpufleet/gpus.json")
    api.call("PATCH", node, {"metadata": {"annotations": {record: None}}}, "application/merge-patch+json")
    assert site(NAMES).passed().steps("one") == []
    gpu, aside = ONE.folder / "sys/bus/pci/devices/0000:3c:00.0", ONE.folder / "lost-gpu"
    gpu.rename(aside)
    try:
        verify(["one"]).failed("The node has 1 of its 2 GPUs. Missing from the PCI bus: 0000:3c:00.0.")
    finally:
        aside.rename(gpu)
    assert '"count": 2' in api.get(node)["metadata"]["annotations"][record]
    wait_for("the GPU to return", lambda: api.get(node)["status"]["allocatable"]["nvidia.com/gpu"] == "2")


def test_an_absent_operand_image_fails_the_run_and_is_named():
    values = {"dcgmExporter": {"repository": f"{REGISTRY}/nvidia/k8s", "version": "absent"}}
    blocked = site(NAMES, gpu_operator_values=values).failed("The nearest tags are 4.6.0", "dcgmExporter.version")
    assert (set(blocked.blockers), set(blocked.changed.values())) == ({("image_missing", *NAMES)}, {0})
    site(NAMES, gpu_operator_values=values, gpu_image_check="warn").failed(
        "WARNING image_missing",
        "An image does not exist",
        f"cannot pull {REGISTRY}/nvidia/k8s/dcgm-exporter:absent",
        "not found",
    )
    site(NAMES).passed()


def test_a_failing_sample_shows_its_own_last_words():
    image = f"{REGISTRY}/samples/failing:1"
    registry.push(image, "echo 'error code system not yet initialized'; exit 1")
    verify(["two"], gpu_verify_image=image).failed("container cuda-sample exited with 1", "system not yet initialized")


def test_too_few_allocatable_gpus_fail_at_the_deadline():
    verify({"one": {"gpu_verify_allocatable": 3}}, gpu_verify_timeout=2).failed(
        "node one offers 2 nvidia.com/gpu, not 3"
    )


def test_a_busy_node_is_not_rebooted_and_not_waited_for(api):
    container = {"name": "job", "image": charts.CUDA_SAMPLE, "resources": {"limits": {"nvidia.com/gpu": "1"}}}
    job = {"metadata": {"name": "week-long"}, "spec": {"nodeName": "two", "containers": [container]}}
    api.call("POST", "/api/v1/namespaces/default/pods", job)
    try:
        blocked = site(NAMES, "--limit", "two", gpu_driver_version="580.126.20").failed("default/week-long")
        assert set(blocked.blockers) == {("drain_bare_pod", "two")}
        assert "two: 1 allocatable; CUDA sample skipped" in verify(["two"]).passed().output
    finally:
        api.call("DELETE", "/api/v1/namespaces/default/pods/week-long", {"gracePeriodSeconds": 0})


def test_an_unreachable_host_flips_nothing_and_stops_nobody():
    result = site({"one": {"ansible_port": 1, "gpu_driver_version": ""}, "two": None})
    assert result.code == 4, result
    assert [(warning["code"], warning["nodes"]) for warning in result.plan["warnings"]] == [
        ("host_unreachable", ["one"])
    ]
    assert result.changed == {"one": 0, "two": 0}
    assert "two: 1 allocatable; CUDA sample passed" in result.output


def test_the_operator_role_also_runs_on_localhost():
    assert roles(["gpu_operator"], NAMES, on="localhost").passed().changed == {"localhost": 0}


def test_a_release_that_someone_installed_by_hand_loses_no_values():
    run("helm", "uninstall", "gpu-operator", "-n", "gpu-operator")
    by_hand = "driver.enabled=false,toolkit.enabled=false,daemonsets.labels.team=ml"
    run("helm", "install", "gpu-operator", CHART, "-n", "gpu-operator", "--set", by_hand)
    site(NAMES).failed("would lose its values daemonsets.labels.team.")
    kept = site(NAMES, gpu_operator_values={"daemonsets": {"labels": {"team": "ml"}}}).passed()
    assert kept.plan["cluster"]["steps"] == ["change the values operator"]


def test_a_missing_module_and_a_lost_handler_are_named():
    ONE.ssh("rm -r /lib/modules/*/updates /sys/module/nvidia*; depmod -a $(uname -r)")
    TWO.ssh("cp /var/lib/gpufleet/containerd-original.toml /etc/containerd/config.toml; systemctl restart containerd")
    verify().failed(
        "one: No NVIDIA module is installed for kernel 6.1.0-50-amd64",
        "two: The live containerd does not offer the handler nvidia",
    )
