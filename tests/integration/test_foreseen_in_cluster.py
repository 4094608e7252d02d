"""What planning finds in a live cluster, and what it repairs. The tests run in order, on one Arch host."""

import base64
import json

import pytest
from lab import registry
from lab.hosts import Host
from lab.paths import REGISTRY, RUN
from lab.processes import wait_for
from support.ansible_runs import plan_saved, playbook, roles, site
from support.saved_nodes import NFD, node

ARCH = Host("arch", containerd="1.7")
NODE = "/api/v1/nodes/arch"
OURS = "namespaces/gpu-operator"
PRIVATE = "127.0.0.1:5460"
MIRRORED = {
    "gpu_registry_mirrors": {REGISTRY: PRIVATE},
    "gpu_registries": {PRIVATE: registry.LOGIN | {"plain_http": True}},
}


@pytest.fixture(scope="module", autouse=True)
def arch_host(api, lab_hosts):
    """With a driver and a toolkit that look installed by hand."""
    lab_hosts(ARCH, join=True)
    roles(["gpu_driver", "gpu_toolkit"], ["arch"]).passed()
    ARCH.ssh("rm /var/lib/gpufleet/*.json")
    ARCH.write("/etc/os-release", 'PRETTY_NAME="Arch Linux"\nID=arch\nBUILD_ID=rolling\n')
    (RUN / "private.htpasswd").write_text(registry.HTPASSWD)
    registry.start("private", PRIVATE, htpasswd=RUN / "private.htpasswd")


def start_daemon_set(api, name, image):
    registry.push(image)
    labels = {"name": name}
    template = {"metadata": {"labels": labels}, "spec": {"containers": [{"name": "main", "image": image}]}}
    spec = {"selector": {"matchLabels": labels}, "template": template}
    api.call("POST", "/apis/apps/v1/namespaces/default/daemonsets", {"metadata": {"name": name}, "spec": spec})
    wait_for(name, lambda: api.items(f"/api/v1/pods?labelSelector=name={name}&fieldSelector=status.phase=Running"))


def stop_daemon_set(api, name):
    api.call("DELETE", f"/apis/apps/v1/namespaces/default/daemonsets/{name}")
    wait_for(f"{name} to go", lambda: not api.items(f"/api/v1/pods?labelSelector=name={name}"))


def test_saved_nodes_are_never_applied(api):
    plan_saved([node("arch")], "site.yml").failed("cannot be applied")
    assert not api.get(f"/api/v1/{OURS}")


def test_other_peoples_daemon_sets_and_taints(api):
    start_daemon_set(api, "node-feature-discovery-worker", f"{REGISTRY}/nfd/node-feature-discovery:v0.17.0")
    start_daemon_set(api, "plugin", f"{REGISTRY}/nvidia/k8s-device-plugin:v0.17.0")
    wait_for("NFD's labels", lambda: f"{NFD}pci-10de.present" in api.get(NODE)["metadata"]["labels"])
    api.patch(NODE, {"spec": {"taints": [{"key": "dedicated", "value": "ml", "effect": "NoSchedule"}]}})
    result = site(["arch"]).failed("default/plugin", "dedicated=ml:NoSchedule", "NodeFeatureRule in nfd.k8s-sigs.io")
    codes = {code for code, *_nodes in result.blockers}
    assert codes == {"device_plugin_conflict", "taint_not_tolerated", "api_unserved"}
    assert (result.plan["values"]["nfd"], result.changed) == ({"enabled": False}, {"arch": 0})

    for name in ("node-feature-discovery-worker", "plugin"):
        stop_daemon_set(api, name)
    api.patch(NODE, {"spec": {"taints": None}})


def test_a_private_mirror_needs_its_login():
    variables = MIRRORED | {"gpu_registries": {PRIVATE: {"plain_http": True}}}
    result = playbook("playbooks/plan.yml", ["arch"], **variables).failed(f"login for {PRIVATE} in gpu_registries")
    assert set(result.blockers) == {("image_denied",)}


def test_arch_gets_its_label_and_every_pod_the_mirror_and_the_secret(api):
    result = site(["arch"], **MIRRORED).passed()
    assert "arch: 1 allocatable; CUDA sample passed" in result.output
    assert "Images are as planned" in result.output
    assert registry.LOGIN["password"] not in result.output + json.dumps(result.plan)

    pods = [pod["spec"] for pod in api.items(f"/api/v1/{OURS}/pods")]
    live = {found["image"] for pod in pods for found in pod["containers"] + pod.get("initContainers", [])}
    assert len(live) >= 4
    assert live <= {image["ref"] for image in result.plan["images"] if image["ref"].startswith(PRIVATE)}
    assert all(pod["imagePullSecrets"] == [{"name": "gpufleet-registries"}] for pod in pods)
    secret = api.get(f"/api/v1/{OURS}/secrets/gpufleet-registries")["data"][".dockerconfigjson"]
    assert list(json.loads(base64.b64decode(secret))["auths"]) == [PRIVATE]


def test_the_label_outlives_the_node_and_a_repeat_changes_nothing(api):
    before = api.get(NODE)["metadata"]["uid"]
    assert site(["arch"], **MIRRORED).passed().changed == {"arch": 0}
    api.call("DELETE", NODE)

    def is_back():
        found = (api.get(NODE) or {}).get("metadata", {})
        return found.get("uid") != before and found.get("labels", {}).get(f"{NFD}system-os_release.VERSION_ID") == "0"

    wait_for("the new Node's label", is_back)
