"""One story, in order, with the published charts and NVIDIA's own programs in real pods."""

import re
from collections import defaultdict

import pytest
from ansible_collections.gpufleet.nvidia.plugins.module_utils._kube.api.client import Api
from ansible_collections.gpufleet.nvidia.plugins.module_utils._kube.gpu_stack import health_pod, one_off
from ansible_collections.gpufleet.nvidia.plugins.plugin_utils._health.node import of_pod
from lab import busy_fleet, charts, cluster, hosts, snapshots
from lab.packages import DRIVER_VERSIONS
from lab.paths import KUBECONFIG, SSH_CONFIG
from support.doctor_runs import doctor

from . import fleet, folder, images
from .fleet import POLICIES, play
from .fleet import WITH_HOST_DRIVER as OURS
from .fleet import WITH_OPERATORS_DRIVER as THEIRS
from .pod_watcher import PodWatcher

OLD_DRIVER, NEW_DRIVER, _ = DRIVER_VERSIONS
DRIVER_AND_TOOLKIT = {"nvidia-driver-ctr", "nvidia-container-toolkit-ctr"}


def mixed(driver=OLD_DRIVER):
    return {OURS.name: {"gpu_driver_version": driver}, THEIRS.name: {"gpu_driver_source": "operator"}}


def findings(inventory):
    reachable = {name: {"ansible_ssh_common_args": f"-F {SSH_CONFIG}"} for name in inventory}
    return doctor(reachable, gpu_kubeconfig=str(KUBECONFIG), gpu_kube_context="provisioner").report["findings"]


def assert_in_service(api, *members):
    for host in members:
        node = api.get(f"/api/v1/nodes/{host.name}")
        assert node["status"]["allocatable"]["nvidia.com/gpu"] == str(len(host.gpus))
        assert not node["spec"].get("unschedulable")
        assert busy_fleet.traces(host.name) == []


def assert_runs_on(api, driver):
    assert busy_fleet.driver_of(OURS) == driver
    assert set(re.findall(r"libcuda\.so\.(\d+\.[\d.]+)", OURS.ssh("cat /var/run/cdi/nvidia.yaml"))) == {driver}
    assert_in_service(api, OURS, THEIRS)


def operator_images(api):
    pods = api.items("/api/v1/pods?labelSelector=app%20in%20(gpu-operator,nvidia-operator-validator)")
    return {pod["spec"]["containers"][0]["image"].rsplit("/", 1)[1] for pod in pods}


@pytest.fixture(scope="module")
def api():
    fleet.start()
    images.publish(folder.NEW)
    return cluster.api()


@pytest.fixture(scope="module")
def before(api):
    return {"packages": snapshots.packages(OURS), "objects": snapshots.objects()}


@pytest.fixture(autouse=True)
def watcher(api):
    """No step may let the operator's driver or toolkit onto the host that has its own."""
    with PodWatcher() as watching:
        yield watching
    assert watching.containers[OURS.name] & DRIVER_AND_TOOLKIT == set()


def test_a_first_install_keeps_the_operators_driver_off_the_host_driver_though_nfd_is_late(api, before, watcher):
    with fleet.late_nfd(10):
        play("site.yml", mixed(), gpu_max_unavailable=2)
    assert watcher.containers[OURS.name] & DRIVER_AND_TOOLKIT == set()
    assert watcher.containers[THEIRS.name] >= DRIVER_AND_TOOLKIT
    assert_runs_on(api, OLD_DRIVER)


def test_a_repeat_changes_nothing():
    assert set(play("site.yml", mixed()).changed.values()) == {0}


def test_the_doctor_finds_nothing_in_a_healthy_fleet():
    assert findings(mixed()) == []


def test_a_driver_upgrade_takes_only_the_host_driver_out_of_service(api, watcher):
    play("site.yml", mixed(NEW_DRIVER))
    assert_runs_on(api, NEW_DRIVER)
    assert (watcher.cordons, watcher.reboots) == ({OURS.name: 1}, {})
    assert set().union(*watcher.out_of_service) == {OURS.name}


def test_rollback_returns_to_the_driver_before(api, watcher):
    play("playbooks/rollback.yml", mixed(), f"--limit={OURS.name}")
    assert_runs_on(api, OLD_DRIVER)
    assert (watcher.cordons, watcher.reboots) == ({OURS.name: 1}, {})


def test_a_node_is_not_kept_cordoned_for_the_validator_or_the_exporter(api, watcher):
    with_exporter = {"dcgmExporter": {"enabled": True}}
    play("site.yml", mixed(), values=with_exporter)
    play("playbooks/maintain.yml", mixed(), f"--limit={OURS.name}", values=with_exporter, gpu_maintain_action="reboot")
    # Its own grace period is 30 seconds.
    assert watcher.seconds_to_end[OURS.name, "nvidia-operator-validator"] < 15
    assert "nvidia-device-plugin-daemonset" in watcher.ready_at_uncordon[OURS.name]
    assert "nvidia-dcgm-exporter" not in watcher.ready_at_uncordon[OURS.name]
    assert watcher.is_ready[OURS.name, "nvidia-dcgm-exporter"]
    play("site.yml", mixed())


def test_both_kinds_of_node_are_rebooted_in_turn_and_one_is_taken_out_and_brought_back(api, watcher):
    play("playbooks/maintain.yml", mixed(), gpu_maintain_action="reboot")
    assert (watcher.reboots, watcher.most_out) == ({OURS.name: 1, THEIRS.name: 1}, 1)
    only = mixed(), f"--limit={THEIRS.name}"
    play("playbooks/maintain.yml", *only, gpu_maintain_action="out", gpu_maintain_reason="a fan")
    assert "out, not changed" in play("site.yml", mixed(), gpu_rollout_partial_ok=True).text
    assert busy_fleet.is_cordoned(THEIRS.name)
    play("playbooks/maintain.yml", *only, gpu_maintain_action="back")
    assert_runs_on(api, OLD_DRIVER)


def test_both_kinds_of_node_are_known_to_be_healthy_and_pass_a_burn_in(api):
    result = play("playbooks/maintain.yml", mixed(), gpu_maintain_action="burn_in", gpu_health_check="strict")
    assert f"{OURS.name}: The all-reduce ran at 200 GB/s" in result.text
    assert f"{THEIRS.name}: Run DCGM's diagnostics" in result.text
    assert_runs_on(api, OLD_DRIVER)


def test_a_pod_reads_the_same_gpus_as_a_login(api):
    jobs = [health_pod.job(host.name, charts.CUDA_SAMPLE, []) for host in fleet.HOSTS]
    client = Api(defaultdict(lambda: None, kubeconfig=str(KUBECONFIG), context="provisioner"))
    ends = one_off.run(client, "gpu-operator", jobs, 90, with_logs=True)
    read = {name: of_pod(health_pod.parse(end.log)) for name, end in ends.items()}
    assert {name: len(found.gpus) for name, found in read.items()} == {it.name: len(it.gpus) for it in fleet.HOSTS}


def test_remove_leaves_the_packages_and_the_objects_from_before(before):
    removal = play("playbooks/remove.yml", mixed(), gpu_remove_confirm=True, gpu_max_unavailable=2)
    assert re.search(rf"{THEIRS.name} driver [\d.]+ - nothing", removal.text), removal
    assert snapshots.packages(OURS) == before["packages"]
    assert snapshots.objects() == before["objects"]
    for host in fleet.HOSTS:
        assert not (host.folder / "sys/module/nvidia").exists()
        assert "nvidia" not in host.ssh("containerd config dump")


@pytest.mark.skipif(not folder.has_old(), reason=f"The folder has no operator {folder.OLD}.")
def test_the_operator_is_upgraded_from_the_old_release_and_no_node_goes_out_of_service(api, watcher):
    hosts.stop(THEIRS.name)
    api.call("DELETE", f"/api/v1/nodes/{THEIRS.name}")
    images.publish(folder.OLD)
    play("site.yml", [OURS.name], operator=folder.OLD)
    assert operator_images(api) == {f"gpu-operator:{folder.OLD}", f"gpu-operator-validator:{folder.OLD}"}

    with PodWatcher() as upgrade:
        play("site.yml", [OURS.name])
    assert operator_images(api) == {f"gpu-operator:{folder.NEW}"}
    (policy,) = api.items(POLICIES)
    assert (policy["status"]["state"], policy["spec"]["cdi"]["enabled"]) == ("ready", True)
    assert (upgrade.reboots, upgrade.most_out) == ({}, 0)
    assert_in_service(api, OURS)
    assert set(play("site.yml", [OURS.name]).changed.values()) == {0}
    assert findings([OURS.name]) == []
