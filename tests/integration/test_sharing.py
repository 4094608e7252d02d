"""MIG and time-slicing by site.yml, on Talos nodes with a stand-in MIG manager; and an upgrade's own checks."""

import pytest
from ansible_collections.gpufleet.nvidia.plugins.module_utils._kube.api.client import Api
from ansible_collections.gpufleet.nvidia.plugins.module_utils._kube.api.errors import ClusterError
from ansible_collections.gpufleet.nvidia.plugins.module_utils._kube.api.module import CONNECTION
from ansible_collections.gpufleet.nvidia.plugins.module_utils._kube.gpu_stack import mig
from ansible_collections.gpufleet.nvidia.plugins.module_utils._kube.helm import read_back
from lab import cluster, registry, talos, virtual_nodes
from lab.paths import KUBECONFIG, REGISTRY
from lab.processes import wait_for
from support import saved_nodes
from support.ansible_runs import plan_saved, playbook, site
from support.controller import client

HOSTS = {"mig": {"gpu_sharing_mig_profile": "all-balanced"}, "sliced": {"gpu_sharing_replicas": 4}}
BALANCED = {"1g.10gb": 2, "2g.20gb": 1, "3g.40gb": 1}
H100S = {f"0000:{bus}:00.0": ["10DE:2330", "30200", None] for bus in ("18", "2a")}
EXTENSIONS = ["siderolabs/nvidia-open-gpu-kernel-modules-lts", "siderolabs/nvidia-container-toolkit-lts"]
PROVISIONED = {
    "version": "v1.13.9",
    "schematic": {"customization": {"systemExtensions": {"officialExtensions": EXTENSIONS}}},
    "modules": ["nvidia", "nvidia_uvm", "nvidia_drm", "nvidia_modeset"],
    "in_cluster": True,
}
VARIABLES = talos.Fleet().variables | {"gpu_talos_factory": f"http://{talos.FACTORY}"}


@pytest.fixture(scope="module")
def first_run():
    talos.up([])
    try:
        talos.Fleet().add("mig", pci=H100S, **PROVISIONED)
        talos.Fleet().add("sliced", **PROVISIONED)
        virtual_nodes.update("mig", mig_profiles={"all-balanced": BALANCED}, mig_hangs=["all-7g.80gb"])
        virtual_nodes.wait_until_schedulable(*HOSTS)
        # The plan refuses the chart's own manager on Talos, as it needs systemd.
        registry.push(f"{REGISTRY}/nvidia/cloud-native/k8s-mig-manager:stand-in")
        values = {"mig": {"strategy": "mixed"}, "migManager": {"enabled": True, "version": "stand-in"}}
        yield site(HOSTS, gpu_operator_values=values, **VARIABLES).passed()
    finally:
        talos.down()


def offered(name):
    found = cluster.api().get(f"/api/v1/nodes/{name}")["status"]["allocatable"]
    return {name: int(count) for name, count in found.items() if name.startswith("nvidia.com/") and count != "0"}


def test_one_node_is_drained_for_mig_and_the_other_is_sliced_in_service(first_run):
    assert {node["name"]: node["disruption"] for node in first_run.plan["nodes"]} == {"mig": "drain", "sliced": "none"}
    assert offered("mig") == {f"nvidia.com/mig-{kind}": 2 * count for kind, count in BALANCED.items()}
    assert offered("sliced") == {"nvidia.com/gpu": 4}
    assert not cluster.api().get("/api/v1/nodes/mig")["spec"].get("unschedulable")


def test_verification_without_the_settings_goes_by_the_cluster(first_run):
    run = playbook("playbooks/verify.yml", list(HOSTS), **VARIABLES).passed()
    assert "sliced: 4 allocatable; CUDA sample passed" in run.text
    assert "2 nvidia.com/mig-3g.40gb allocatable; CUDA sample passed" in run.text


def test_a_manager_that_hangs_is_not_taken_for_the_last_success(first_run):
    def failure():
        with pytest.raises(ClusterError) as error:
            mig.Change(client(), "mig", "gpu-operator", "all-7g.80gb", 2).run("all-balanced", False)
        return str(error.value)

    assert mig.is_settled(*mig.Change(client(), "mig", "gpu-operator", "all-balanced", 2).read(), "all-balanced")
    assert "is not in place after 2 seconds" in failure()
    # On a busy machine the manager begins only after those seconds.
    wait_for("the manager", lambda: "pending" in cluster.api().get("/api/v1/nodes/mig")["metadata"]["labels"].values())
    said = failure()
    assert "nvidia.com/mig.config.state is pending" in said
    assert "nvidia.com/gpu.deploy.device-plugin" in said
    assert "kubectl delete pod -n gpu-operator -l app=nvidia-mig-manager" in said


def test_a_field_that_the_cluster_lost_is_found_unless_the_charts_crd_lacks_it(first_run):
    path = "/apis/nvidia.com/v1/clusterpolicies/cluster-policy"
    crd = cluster.api().get("/apis/apiextensions.k8s.io/v1/customresourcedefinitions/clusterpolicies.nvidia.com")
    api, sent = Api(dict.fromkeys(CONNECTION) | {"kubeconfig": str(KUBECONFIG)}), cluster.api().get(path)
    sent["spec"]["gfd"]["newField"] = "x"
    cluster.api().patch(path, {"spec": sent["spec"]})
    read_back.require(api, sent, "gpu-operator", [crd])
    spec = crd["spec"]["versions"][0]["schema"]["openAPIV3Schema"]["properties"]["spec"]
    spec["properties"]["gfd"]["properties"]["newField"] = {"type": "string"}
    with pytest.raises(ClusterError, match=r"read back without ClusterPolicy spec\.gfd\.newField"):
        read_back.require(api, sent, "gpu-operator", [crd])


def test_the_image_of_an_upgrade_hook_is_checked(first_run):
    pod = {"restartPolicy": "Never", "containers": [{"name": "a", "image": f"{REGISTRY}/nvidia/gpu-operator:gone"}]}
    metadata = {"name": "upgrade-crd", "annotations": {"helm.sh/hook": "pre-upgrade"}}
    hook = {"apiVersion": "batch/v1", "kind": "Job", "metadata": metadata, "spec": {"template": {"spec": pod}}}
    run = plan_saved([saved_nodes.node("a")], gpu_operator_values={"extraObjects": [hook]}).failed()
    assert "gpu-operator:gone" in run.blocker("image_missing")["message"]
