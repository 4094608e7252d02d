from lab import cluster
from lab.processes import wait_for


def test_the_namespace_allows_privileged_pods():
    labels = cluster.api().get("/api/v1/namespaces/gpu-operator")["metadata"]["labels"]
    assert labels["pod-security.kubernetes.io/enforce"] == "privileged"


def test_the_operator_leaves_driver_and_toolkit_to_the_host():
    spec = cluster.api().get("/apis/nvidia.com/v1/clusterpolicies/cluster-policy")["spec"]
    assert [spec[part]["enabled"] for part in ("driver", "toolkit", "cdi")] == [False, False, True]
    labels = cluster.api().get("/api/v1/nodes/gpu-3")["metadata"]["labels"]
    assert labels["nvidia.com/gpu.deploy.driver"] == labels["nvidia.com/gpu.deploy.container-toolkit"] == "false"


def test_the_repeat_made_no_second_revision():
    assert len(cluster.api().items("/api/v1/namespaces/gpu-operator/secrets?labelSelector=owner=helm")) == 1


def test_the_gpu_becomes_allocatable():
    def allocatable():
        return int(cluster.api().get("/api/v1/nodes/gpu-3")["status"]["allocatable"]["nvidia.com/gpu"])

    assert wait_for("a GPU", allocatable) == 1
