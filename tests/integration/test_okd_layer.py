"""An image of the user's own on a single node, and the cluster's failed build. The molecule scenario has the rest."""

import json

import pytest
from ansible_collections.gpufleet.nvidia.plugins.module_utils._kube.openshift.pool_wait import Goal
from ansible_collections.gpufleet.nvidia.plugins.plugin_utils._model.findings import Blocked
from ansible_collections.gpufleet.nvidia.plugins.plugin_utils._workflows.apply.okd import wait
from lab import okd, virtual_nodes
from lab.paths import REGISTRY
from support import controller
from support.ansible_runs import roles

PIN = f"{okd.MCO_API}/machineconfigs/99-master-gpufleet-layer"


@pytest.fixture(scope="module")
def single_node(api):
    okd.start("4.20")
    okd.add_nodes("okd-1", roles=("master", "worker"))
    yield api
    okd.stop()


def test_a_mirrored_tag_is_pinned_by_digest_in_the_master_pool(single_node, tmp_path):
    digest = okd.push_layer("okd/gpu:1").partition("@")[2]
    chosen = {
        "gpu_okd_image": "registry.example/okd/gpu:1",
        "gpu_registry_mirrors": {"registry.example": REGISTRY},
        "gpu_report_dir": str(tmp_path),
    }
    checked = roles(["gpu_okd"], ["okd-1"], "--check", "--diff", **chosen).passed()
    assert digest in checked.output
    assert single_node.get(PIN) is None
    assert "FROM $BASE AS final" in (tmp_path / "Containerfile.master").read_text()

    run = roles(["gpu_okd"], ["okd-1"], **chosen).passed()
    assert run.changed == {"okd-1": 1}
    assert (okd.reboots("okd-1"), virtual_nodes.read("okd-1")["driver"]) == (1, True)
    pin = single_node.get(PIN)
    assert pin["spec"] == {"osImageURL": f"registry.example/okd/gpu@{digest}"}
    assert json.loads(pin["metadata"]["annotations"]["gpufleet.nvidia/layer"])["release"] == "4.20.0-okd-scos.8"
    assert "maxUnavailable" not in single_node.get(f"{okd.MCO_API}/machineconfigpools/master")["spec"]


def test_a_failed_build_ends_the_wait_with_its_reason(single_node):
    okd.behave(render_seconds=0, build_fails=True)
    spec = {
        "machineConfigPool": {"name": "worker"},
        "imageBuilder": {"imageBuilderType": "Job"},
        "containerFile": [{"content": "FROM configs AS final"}],
        "renderedImagePushSpec": "registry.example/os:latest",
        "renderedImagePushSecret": {"name": okd.PUSH_SECRET},
    }
    okd.put(f"{okd.MCO_API}/machineosconfigs/worker", "MachineOSConfig", spec=spec)
    with pytest.raises(Blocked, match="image failed: Build Failed") as failure:
        wait(controller.lookups(), Goal(pool="worker"), 120)
    assert "oc logs -n openshift-machine-config-operator job/build-worker-" in str(failure.value)
