"""The drift that tests/integration/test_drift.py does not reach: Talos, OKD, and the rarer states of a host's files."""

import copy
import os

import pytest
from ansible_collections.gpufleet.nvidia.plugins.module_utils._kube.openshift.pool_state import MCO
from ansible_collections.gpufleet.nvidia.plugins.module_utils._node import paths
from ansible_collections.gpufleet.nvidia.plugins.module_utils._node.facts import permissions
from ansible_collections.gpufleet.nvidia.plugins.module_utils._node.runtime import devices
from lab.talos import OWN_SCHEMATIC
from support.okd_clusters import DIGEST, OTHER_DIGEST, LayerPlan, cluster_of
from support.talos_fleet import site  # noqa: F401

from tools.example_facts import bare_host, plan_host, read_settings

# ruff: noqa: F811
PINNED = {"gpu_okd_image": "registry.example/os:1"}


@pytest.mark.parametrize(("text", "counts"), [("kind: nvidia.com/gpu\n", True), ("", False), ("kind: other\n", False)])
def test_an_emptied_cdi_spec_is_no_spec(tmp_path, monkeypatch, text, counts):
    monkeypatch.setattr(devices, "REFRESH_SETTINGS", str(tmp_path / "absent"))
    monkeypatch.setattr(devices, "DEFAULT_SPEC", str(tmp_path / "nvidia.yaml"))
    (tmp_path / "nvidia.yaml").write_text(text)
    assert devices.facts()["has_spec"] == counts


@pytest.mark.parametrize(("mode", "is_loose"), [(0o644, False), (0o600, False), (0o664, True), (0o646, True)])
def test_a_stricter_mode_is_no_drift(tmp_path, monkeypatch, mode, is_loose):
    script = tmp_path / "devices.sh"
    script.touch()
    script.chmod(mode)
    monkeypatch.setattr(devices, "SCRIPT", str(script))
    assert (str(script) in permissions.loose()) == (is_loose or os.geteuid() != 0)


def test_a_loose_file_whose_text_is_wrong_too_is_written_once():
    facts = bare_host("a", files={paths.NOUVEAU_BLOCK: "edited"}, loose_files=[paths.NOUVEAU_BLOCK])
    files = plan_host(facts, read_settings()).work["driver"].actions["files"]
    (written,) = (file["content"] for file in files if file["path"] == paths.NOUVEAU_BLOCK)
    assert "blacklist nouveau" in written


def test_a_talos_node_that_was_given_its_old_image_gets_the_extensions_back(site):
    stock = site.add(schematic=OWN_SCHEMATIC)
    site.converge()
    wanted = site["node"].extensions
    site["node"].save(schematic=stock.schematic, extensions=stock.extensions)
    assert [step.split()[0] for step in site.converge().texts] == ["upgrade"]
    assert (site["node"].extensions, site.plan().texts) == (wanted, [])


def test_a_module_that_was_taken_out_of_a_machine_config_comes_back_without_a_reboot(site):
    site.add()
    site.converge()
    node = site["node"]
    node.save(modules=[name for name in node.modules if name != "nvidia_uvm"])
    assert site.converge().texts == ["add the kernel modules nvidia_uvm to the machine config"]
    assert ("nvidia_uvm" in site["node"].loaded, site["node"].boots, site.plan().texts) == (True, node.boots, [])


def gpu_pool(cluster):
    return cluster["openshift"]["pools"]["gpu"]


def leave_the_pool(cluster):
    del cluster["nodes"]["b"]["labels"]["node-role.kubernetes.io/gpu"]
    cluster["nodes"]["b"]["annotations"][f"{MCO}/currentConfig"] = "rendered-worker"


def pin(image):
    return lambda cluster: cluster["openshift"]["pins"][0].update(image=image)


def edit_the_containerfile(cluster):
    gpu_pool(cluster)["os_config"]["spec"]["containerFile"][0]["content"] += "RUN true\n"


@pytest.mark.parametrize(
    ("variables", "alter", "kinds"),
    [
        ({}, leave_the_pool, ["Node"]),
        ({}, edit_the_containerfile, ["MachineOSConfig"]),
        ({}, lambda cluster: gpu_pool(cluster).update(os_config=None), ["MachineOSConfig"]),
        ({}, lambda cluster: gpu_pool(cluster).update(max_unavailable="5"), ["MachineConfigPool"]),
        ({}, lambda cluster: cluster["openshift"]["pools"].pop("gpu"), ["MachineConfigPool", "MachineOSConfig"]),
        (PINNED, lambda cluster: cluster["openshift"]["pins"].clear(), ["MachineConfig"]),
        (PINNED, pin(f"elsewhere.example/os@{OTHER_DIGEST}"), ["MachineConfig"]),
        (PINNED, pin("registry.example/os:2"), ["MachineConfig"]),
        ({"gpu_okd_image": f"r.example/os@{DIGEST}"}, pin(f"r.example/os@{OTHER_DIGEST}"), ["MachineConfig"]),
    ],
)
def test_an_altered_okd_layer_is_put_back(variables, alter, kinds):
    first = LayerPlan(cluster_of(), **variables)
    cluster = copy.deepcopy(first.applied())
    alter(cluster)
    repair = LayerPlan(cluster, **variables)
    assert (repair.blockers, repair.objects) == ({}, {kind: first.objects[kind] for kind in kinds})
    assert LayerPlan(repair.applied(), **variables).work.texts == []
