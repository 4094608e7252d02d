"""Mirrors and the pull secret on each published chart, gpu-operator-*.tgz, in the folder that GPU_LAB_CHARTS names."""

import os
import re
from pathlib import Path

import pytest
from ansible_collections.gpufleet.nvidia.plugins.module_utils._kube.helm import chart
from ansible_collections.gpufleet.nvidia.plugins.module_utils._kube.helm.rendering import Rendering
from ansible_collections.gpufleet.nvidia.plugins.plugin_utils._images.prediction import predict
from lab.processes import run
from support.ansible_runs import module

FOLDER = os.environ.get("GPU_LAB_CHARTS")
pytestmark = pytest.mark.skipif(not FOLDER, reason="GPU_LAB_CHARTS names no folder of published charts")

MIRROR, SECRET, NFD = "mirror.test/", "pull", "feature.node.kubernetes.io/"
MIRRORED = {
    "registry_mirrors": {"nvcr.io": f"{MIRROR}nvcr", "registry.k8s.io": f"{MIRROR}k8s"},
    "registries": {"mirror.test": {"username": "robot", "password": "s3cret"}},
    "pull_secret": SECRET,
}
POOLS = {"driver": {"nvidiaDriverCRD": {"enabled": True}}}
# The first release that has it, and its values.
MODES = {
    "policy": ((23, 9), {}),
    "pools": ((23, 9), POOLS),
    "gpu-cluster": ((26, 7), POOLS | {"clusterPolicy": {"deployCR": False}, "gpuCluster": {"deployCR": True}}),
}
# The NFD charts in these releases give their post-delete Job no imagePullSecrets.
PRUNE_WITHOUT_SECRET = ((24, 6), (25, 10))
PRUNE = "Job/op-node-feature-discovery-prune"
# The chart's own fallback, which no value changes. It is unused while driver.manager names an image.
FIXED_VARIABLE = "nvcr.io/nvidia/cloud-native/k8s-driver-manager:v0.6.2"


def release_of(package):
    return tuple(map(int, re.findall(r"\d+", package.name)))


PACKAGES = sorted(Path(FOLDER).glob("gpu-operator-*.tgz"), key=release_of) if FOLDER else []
CASES = [
    pytest.param(package, values, id=f"{package.stem}-{mode}")
    for package in PACKAGES
    for mode, (since, values) in MODES.items()
    if release_of(package) >= since
]


def node(workload):
    labels = {
        f"{NFD}pci-10de.present": "true",
        f"{NFD}system-os_release.ID": "ubuntu",
        f"{NFD}system-os_release.VERSION_ID": "22.04",
        f"{NFD}kernel-version.full": "5.15.0-160-generic",
        "nvidia.com/gpu.workload.config": workload,
        "nvidia.com/mig.capable": "true",
        "nvidia.com/cc.capable": "true",
    }
    status = {"nodeInfo": {"containerRuntimeVersion": "containerd://1.7.27"}}
    return {"apiVersion": "v1", "kind": "Node", "metadata": {"name": workload, "labels": labels}, "status": status}


def everything_on(package):
    defaults = chart.default_values(chart.Chart(package, "", "", ""))
    switches = [name for name, section in defaults.items() if isinstance(section, dict) and "enabled" in section]
    open_modules = {"useOpenKernelModules": True, "kernelModuleType": "open"}
    by_hand = {
        "operator": {"upgradeCRD": True, "cleanupCRD": True},
        "driver": {"rdma": {"enabled": True}}
        | {key: value for key, value in open_modules.items() if key in defaults["driver"]},
        # These have no image by default, or not in every release.
        "vgpuManager": {"repository": "nvcr.io/private", "version": "580.1.2"},
        "kataManager": {"repository": "nvcr.io/private", "image": "k8s-kata-manager", "version": "v0.2.3"},
        "node-feature-discovery": {"topologyUpdater": {"enable": True}},
    }
    return chart.layered({name: {"enabled": True} for name in switches}, by_hand)


def mappings(value, path=()):
    if isinstance(value, dict):
        yield path, value
    for key, item in value.items() if isinstance(value, dict) else enumerate(value if isinstance(value, list) else ()):
        yield from mappings(item, (*path, key))


def render(folder, package, values, **more):
    folder.mkdir()
    options = {"name": "op", "namespace": "op", "binary_path": "helm", "timeout": 60, "registries": {}}
    options |= {"chart": str(package), "chart_name": "", "chart_version": None, "values": values}
    return Rendering(options | more, folder, None, ["resource.k8s.io/v1/DeviceClass"])


def predicted(rendering):
    nodes = [node(workload) for workload in ("container", "vm-passthrough", "vm-vgpu")]
    prediction = predict(rendering.rendered.objects + rendering.rendered.hooks + nodes, rendering.chart.app_version)
    return {use.ref for use in prediction.uses}


def lacking_the_secret(manifest):
    for path, found in mappings(manifest):
        if "containers" in found and {"name": SECRET} not in (found.get("imagePullSecrets") or []):
            yield "{kind}/{metadata[name]}".format(**manifest)
        elif path[-1:] == ("artifacts",) and found["pullSecret"] != SECRET:
            yield found["url"]
    if manifest["apiVersion"].startswith("nvidia.com/"):
        spec = manifest["spec"]
        # A manager is an init container, so either list reaches the pod. v23.9.0's NVIDIADriver has only the manager's.
        components = {"spec": spec} | spec
        for name, component in components.items():
            if isinstance(component, dict) and "image" in component and name != "manager":
                sharing_a_pod = (component, component.get("manager", {}))
                if not any(SECRET in part.get("imagePullSecrets", []) for part in sharing_a_pod):
                    yield f"{manifest['kind']} {name}"


def test_the_folder_holds_charts():
    assert CASES


@pytest.mark.parametrize(("package", "mode"), CASES)
def test_every_image_moves_and_every_component_has_the_secret(tmp_path, package, mode):
    values = chart.layered(everything_on(package), mode)
    plain = render(tmp_path / "plain", package, values)
    mirrored = render(tmp_path / "mirrored", package, values, **MIRRORED)
    manifests = mirrored.rendered.objects + mirrored.rendered.hooks

    before = predicted(plain)
    assert any("/driver:" in ref for ref in before)
    moved = {ref.replace("nvcr.io/", f"{MIRROR}nvcr/").replace("registry.k8s.io/", f"{MIRROR}k8s/") for ref in before}
    assert predicted(mirrored) == moved
    assert all(ref.startswith(MIRROR) for ref in moved)
    left = set(re.findall(r"(?:nvcr\.io|registry\.k8s\.io)[\w./:-]*", str(manifests)))
    assert left == ({FIXED_VARIABLE} if release_of(package) < (23, 9, 2) else set())

    assert mirrored.dropped_fields == plain.dropped_fields == []
    assert "s3cret" not in str([mirrored.values, manifests])
    cannot = [PRUNE] if PRUNE_WITHOUT_SECRET[0] <= release_of(package) < PRUNE_WITHOUT_SECRET[1] else []
    assert [name for manifest in manifests for name in lacking_the_secret(manifest)] == cannot
    assert mirrored.without_pull_secret == cannot


@pytest.mark.parametrize("helm", ["helm3", "helm"])
@pytest.mark.parametrize("package", [found for found in PACKAGES if release_of(found) in ((25, 3, 3), (25, 3, 4))])
def test_both_helms_install_the_releases_that_render_a_null(api, helm, package):
    options = {"name": "op", "namespace": "default", "chart": str(package), "binary_path": helm} | MIRRORED
    try:
        assert module("helm_release", **options).get("msg") is None
        validator = api.get("/apis/nvidia.com/v1/clusterpolicies/cluster-policy")["spec"]["validator"]
        assert validator["imagePullSecrets"] == [SECRET]
        assert module("helm_release", **options)["changes"] == []
    finally:
        run(helm, "uninstall", "op", "--namespace=default", "--no-hooks", "--ignore-not-found")
