"""A node with its own driver stays opted out of the operator's whatever NFD does, and Helm's obstacles are foreseen."""

import pytest
from ansible_collections.gpufleet.nvidia.plugins.module_utils._kube import teardown
from ansible_collections.gpufleet.nvidia.plugins.module_utils._kube.gpu_stack import opt_outs
from lab import virtual_nodes
from lab.processes import wait_for
from support import controller
from support.ansible_runs import roles
from support.saved_nodes import NFD

OWN, SERVED = "/api/v1/nodes/own", "/api/v1/nodes/served"
OPT_OUTS = ("nvidia.com/gpu.deploy.driver", "nvidia.com/gpu.deploy.container-toolkit")
BY_NFD = f"{NFD}pci-10de.present"
FLEET = {"own": {"gpu_driver_source": "preinstalled"}, "served": {"gpu_driver_source": "operator"}}
KERNEL = "6.1.0-50-amd64"
DEBIAN = {
    "os_image": "Debian GNU/Linux 12 (bookworm)",
    "kernel": KERNEL,
    "features": {"system-os_release.ID": "debian", "system-os_release.VERSION_ID": "12", "kernel-version.full": KERNEL},
}


@pytest.fixture(scope="module", autouse=True)
def nodes(api):
    # NFD reports no GPU on it until a test says so.
    virtual_nodes.add("own", gpus=0, driver=True, handler=True, **DEBIAN)
    virtual_nodes.add("served", **DEBIAN)
    yield
    virtual_nodes.stop()


def labels(api, node):
    return api.get(node)["metadata"]["labels"]


def preview(namespace, **values):
    return controller.preview(namespace, values)


def let_the_operator_pass(api):
    """Twice, as a pass that is under way may have read the Nodes already."""
    for _ in range(2):
        api.patch(SERVED, {"metadata": {"labels": {"nvidia.com/gpu.deploy.dcgm-exporter": None}}})
        wait_for("the operator", lambda: "nvidia.com/gpu.deploy.dcgm-exporter" in labels(api, SERVED))


def test_an_object_that_helm_would_not_adopt_blocks_the_plan(api):
    maps = "/api/v1/namespaces/default/configmaps"
    api.call("POST", maps, {"metadata": {"name": "left-over"}})
    extra = {"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "left-over", "namespace": "default"}}
    result = roles(["gpu_operator"], FLEET, gpu_kube_context="lab", gpu_operator_values={"extraObjects": [extra]})
    result.failed("object_conflict", "ConfigMap/left-over", "Nothing was changed")


def test_opt_outs_outlast_a_late_nfd_and_the_loss_of_its_label(api):
    roles(["gpu_operator"], FLEET).passed()
    wait_for("NFD and the operator", lambda: labels(api, SERVED).get(OPT_OUTS[0]) == "true")
    let_the_operator_pass(api)
    virtual_nodes.update("own", gpus=1)
    wait_for("NFD's label", lambda: BY_NFD in labels(api, OWN))
    let_the_operator_pass(api)
    assert [labels(api, OWN).get(name) for name in OPT_OUTS] == ["false", "false"]

    for value in (None, "true"):
        api.patch(OWN, {"metadata": {"labels": {BY_NFD: value}}})
        let_the_operator_pass(api)
        assert [labels(api, OWN).get(name) for name in OPT_OUTS] == ["false", "false"]
    pods = [pod["metadata"]["name"] for pod in api.items("/api/v1/pods?fieldSelector=spec.nodeName=own")]
    assert not [name for name in pods if "driver" in name or "toolkit" in name]
    assert set(roles(["gpu_operator"], FLEET).passed().changed.values()) == {0}


def test_an_opt_out_that_was_undone_meanwhile_is_set_again(api):
    api.patch(OWN, {"metadata": {"labels": {OPT_OUTS[1]: "true"}}})
    assert opt_outs.restore(controller.client(), dict.fromkeys(("own", "gone"), OPT_OUTS), False)["changed"]
    assert labels(api, OWN)[OPT_OUTS[1]] == "false"


def test_a_node_that_leaves_the_release_loses_the_pinned_label(api):
    assert teardown.take_out(controller.client(), "own", ("plugin", "plugin"), 60)
    found = api.get(OWN)["metadata"]
    assert [name for name in found["labels"] if "10de" in name] == [BY_NFD]
    assert "gpufleet.nvidia/pinned-labels" not in found["annotations"]


def test_a_namespace_that_is_being_deleted_blocks_the_plan(api):
    api.call("POST", "/api/v1/namespaces", {"metadata": {"name": "going", "finalizers": ["example.com/slow"]}})
    api.call("DELETE", "/api/v1/namespaces/going")
    assert [found["code"] for found in preview("going")["obstacles"]] == ["namespace_terminating"]


def test_a_misspelt_value_is_found_and_one_that_is_passed_on_is_not():
    values = {"drivers": {"version": "1"}, "daemonsets": {"labels": {"team": "ml"}}, "operator": {"upgradeCDR": True}}
    assert sorted(preview("gpu-operator", **values)["unknown_values"]) == [["drivers"], ["operator", "upgradeCDR"]]
