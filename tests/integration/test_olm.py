"""The operator by an OLM subscription, on the real API server. Each test goes on from the one before."""

import pytest
from ansible_collections.gpufleet.nvidia.plugins.plugin_utils._model.findings import Blocked
from ansible_collections.gpufleet.nvidia.plugins.plugin_utils._workflows.apply import releases
from ansible_collections.gpufleet.nvidia.plugins.plugin_utils._workflows.run_plan import ReleaseChange
from lab import okd, olm
from lab.processes import wait_for
from support import controller
from support.ansible_runs import site
from support.planning import gpu_release

NAMESPACE = "nvidia-gpu-operator"
ROOT = f"/apis/operators.coreos.com/v1alpha1/namespaces/{NAMESPACE}"
SUBSCRIPTION = f"{ROOT}/subscriptions/{olm.PACKAGE}"
POLICY = "/apis/nvidia.com/v1/clusterpolicies/gpu-cluster-policy"
HOST_DRIVER = {"driver": {"enabled": False}, "toolkit": {"enabled": False}}
PROXY = {"name": "HTTPS_PROXY", "value": "http://robot:hunter2@proxy.example"}


@pytest.fixture(scope="module", autouse=True)
def openshift(api):
    okd.start()
    olm.start()
    okd.add_nodes("gpu-1", driver=True, handler=True)
    yield
    olm.stop()
    okd.stop()


def survey():
    return controller.lookups().survey(with_network=False)["olm"]


@pytest.fixture(scope="module")
def release(openshift):
    (offer,) = survey()["offers"]

    def run(channel, values=HOST_DRIVER, timeout=120, check=False):
        target = {"catalog": offer["catalog"], "catalog_namespace": offer["namespace"], "is_pinned": True}
        target |= {"channel": channel, "bundle": offer["channels"][channel]["head"]}
        kube = controller.lookups(gpu_operator_namespace=NAMESPACE, gpu_verify_timeout=timeout)
        desired = gpu_release(kube.settings)
        desired.compute(values)
        kube.runner.is_check = check
        try:
            changes = releases.apply(kube, ReleaseChange(desired, True, None, None, target))
        except Blocked as error:
            return {"failed": True, "msg": str(error)}
        return kube.runner.reports[-1] | {"changes": changes}

    return run


def plans(api):
    """Each InstallPlan's release, and whether it is approved."""
    specs = [plan["spec"] for plan in api.items(f"{ROOT}/installplans")]
    return {spec["clusterServiceVersionNames"][0].partition(".")[2]: spec["approved"] for spec in specs}


def test_check_mode_creates_nothing_and_olms_reasons_are_reported(api, release):
    checked = release("v26.3", check=True)
    assert checked["changed"]
    assert "+  installPlanApproval: Manual" in checked["diff"]["prepared"]
    assert "+kind: ClusterPolicy" in checked["diff"]["prepared"]
    assert not api.items("/apis/operators.coreos.com/v1alpha1/subscriptions")

    okd.put(f"/api/v1/namespaces/{NAMESPACE}", "Namespace")
    olm.behave(channels={"stable": olm.CHANNELS["stable"]})
    assert release("v26.3", timeout=1)["failed"]
    wait_for("OLM's answer", lambda: "ResolutionFailed" in str(api.get(SUBSCRIPTION)), log="olm")
    assert "ResolutionFailed: ConstraintsNotSatisfiable: constraints not" in release("v26.3", timeout=1)["msg"]
    olm.behave("plan-fails")
    assert "failed: InstallComponentFailed: error validating existing CRs" in release("v26.3")["msg"]
    assert not api.get(POLICY)
    olm.behave("package-server-down")
    assert "unable to handle the request" in survey()["offers_problem"]
    olm.behave()


def test_site_installs_after_a_failed_plan_and_a_repeat_does_not_take_the_upgrade(api):
    variables = {"gpu_olm_install": "always", "gpu_operator_namespace": NAMESPACE, "gpu_registry_mirrors": {}}
    variables |= {"gpu_driver_source": "preinstalled", "gpu_olm_channel": "stable", "gpu_helm_binary": "/no/helm"}
    unchecked = {"gpu_operator_version": "v26.3.3", "gpu_image_check": "warn"}
    first = site(["gpu-1"], **variables, **unchecked).passed()
    assert "gpu-1: 1 allocatable; CUDA sample passed" in first.text
    assert api.get(POLICY)["spec"]["driver"]["enabled"] is False

    wait_for("the offer of an upgrade", lambda: "v27.3.0" in plans(api), log="olm")
    repeat = site(["gpu-1"], **variables).passed()
    assert (repeat.changed, repeat.plan["cluster"]["steps"]) == ({"gpu-1": 0}, [])
    assert "Images are as planned" in repeat.text
    assert [image["status"] for image in repeat.plan["images"] if "@sha256:" in image["ref"]] == ["present"] * 3
    assert plans(api) == {"v26.3.3": True, "v27.3.0": False}


def test_an_upgrade_passes_over_another_pending_plan_and_repairs_drift_without_showing_secrets(api, release):
    api.patch(SUBSCRIPTION, {"spec": {"config": {"env": [PROXY]}}})
    api.patch(POLICY, {"spec": {"devicePlugin": {"enabled": False, "env": [PROXY]}}})
    result = release("v26.7", HOST_DRIVER | {"toolkit": {"enabled": False, "colour": "red", "env": [PROXY]}})
    assert f"install {olm.PACKAGE}.v26.7.0" in result["changes"]
    assert "The cluster drops ClusterPolicy spec.toolkit.colour" in str(result["warnings"])
    assert "hunter2" not in str(result) + str(survey())
    spec = api.get(POLICY)["spec"]
    assert (spec["devicePlugin"]["enabled"], spec["devicePlugin"].get("env")) == (True, None)
    assert spec["toolkit"]["env"] == [PROXY]
    assert "config" not in api.get(SUBSCRIPTION)["spec"]
    assert plans(api) == {"v26.3.3": True, "v26.7.0": True}


def test_a_policy_made_by_hand_keeps_its_settings(api, release):
    by_hand = {"metadata": {"annotations": None}, "spec": {"dcgmExporter": {"enabled": False}}}
    api.patch(POLICY, by_hand)
    before = api.get(POLICY)["spec"]
    assert not release("v26.7")["changed"]
    assert "must be of type boolean" in release("v26.7", {"cdi": {"enabled": "no"}})["msg"]
    assert release("v26.7", {"cdi": {"enabled": False}})["changed"]
    assert api.get(POLICY)["spec"] == before | {"cdi": before["cdi"] | {"enabled": False}}
