"""What stays in the cluster when the release goes. The scenario remove has the case in which nothing does."""

from ansible_collections.gpufleet.nvidia.plugins.module_utils._kube.gpu_stack import labelling
from lab.paths import CHART
from lab.processes import run
from support import controller
from support.ansible_runs import module

CRDS = "/apis/apiextensions.k8s.io/v1/customresourcedefinitions"
RUNTIME_CLASS = "/apis/node.k8s.io/v1/runtimeclasses/nvidia"
PRIVILEGED = {"pod-security.kubernetes.io/enforce": "privileged"}


def provision(namespace, **values):
    labelling.apply(controller.client(), {f"namespaces/{namespace}": PRIVILEGED}, {}, False)
    assert module("helm_release", name="op", namespace=namespace, chart=str(CHART), values=values)["changed"]


def remove(namespace):
    return controller.lookups(gpu_operator_release="op", gpu_operator_namespace=namespace).teardown(carry_out=True)


def test_what_others_use_or_had_before_stays(api):
    api.call("POST", RUNTIME_CLASS.rpartition("/")[0], {"metadata": {"name": "nvidia"}, "handler": "theirs"})
    provision("shared")
    provision("shared", driver={"enabled": False})
    # As Helm does after ten revisions, and as the operator does with a RuntimeClass that it finds.
    api.call("DELETE", "/api/v1/namespaces/shared/secrets/sh.helm.release.v1.op.v1")
    policy = api.get("/apis/nvidia.com/v1/clusterpolicies/cluster-policy")
    owner = {key: policy[key] for key in ("apiVersion", "kind")} | {
        key: policy["metadata"][key] for key in ("name", "uid")
    }
    api.patch(RUNTIME_CLASS, {"metadata": {"ownerReferences": [owner]}})
    api.call("POST", "/api/v1/namespaces/shared/configmaps", {"metadata": {"name": "notes"}})
    rule = {"apiVersion": "nfd.k8s-sigs.io/v1alpha1", "kind": "NodeFeatureRule", "metadata": {"name": "theirs"}}
    api.call("POST", "/apis/nfd.k8s-sigs.io/v1alpha1/nodefeaturerules", rule | {"spec": {"rules": []}})

    left = " ".join(remove("shared")["left"])
    assert "NodeFeatureRule/theirs" in left
    assert "it holds ConfigMap/notes." in left
    assert [crd["metadata"]["name"] for crd in api.items(CRDS)] == ["nodefeaturerules.nfd.k8s-sigs.io"]
    assert api.items("/api/v1/namespaces/shared/secrets") == []
    assert api.get("/api/v1/namespaces/shared/configmaps/notes")
    assert (api.get(RUNTIME_CLASS)["handler"], api.get(RUNTIME_CLASS)["metadata"].get("ownerReferences")) == (
        "theirs",
        None,
    )
    assert remove("shared")["steps"] == []


def test_a_release_that_was_installed_by_hand_stays(api):
    run("helm", "install", "op", CHART, "--namespace", "by-hand", "--create-namespace")
    provision("by-hand", driver={"enabled": False})
    assert remove("by-hand") == {"releases": {"by-hand/op": "taken over"}, "steps": [], "left": []}
    assert api.get("/apis/apps/v1/namespaces/by-hand/deployments/gpu-operator")
