"""The examples that ansible-doc shows for roles and modules, with only their servers' addresses replaced.

Under ansible-core 2.16, the host runs its modules on Python 3.6.
"""

import json
import shutil

import pytest
import yaml
from ansible.release import __version__ as core
from lab import cluster, okd, registry, talos, virtual_nodes
from lab.hosts import Host
from lab.paths import CHART, PROJECT, REGISTRY, RUN
from lab.standins.image_factory import ImageFactory
from support import certificates, plugin_docs
from support.ansible_runs import playbook

HOST = Host("example", containerd="1.7")
OLDEST, OWN = "/opt/python3.6/bin/python3.6", "/usr/bin/python3"
RUNS_ON_3_6 = core.startswith("2.16.")
NODES = {HOST.name: {"ansible_python_interpreter": OLDEST if RUNS_ON_3_6 else OWN}}
FOLDER = RUN / "examples"
MIRROR = "127.0.0.1:5480"


@pytest.fixture(scope="module")
def node(api, lab_hosts):
    lab_hosts(HOST, join=True)


def run(plays, hosts=NODES, **variables):
    FOLDER.mkdir(exist_ok=True)
    (FOLDER / "play.yml").write_text(json.dumps(plays))
    env = {"ANSIBLE_CONFIG": str(PROJECT / "ansible.cfg")}
    return playbook(FOLDER / "play.yml", hosts, cwd=FOLDER, env=env, **variables).passed()


def role(name, hosts=NODES, **variables):
    return run(yaml.safe_load(plugin_docs.example("role", name)), hosts, **variables)


def results_of(tasks, hosts=NODES):
    """Each task's result."""
    kept = [task.setdefault("register", f"result_{number}") for number, task in enumerate(tasks)]
    saving = {"content": f"{{{{ [{', '.join(kept)}] | to_json }}}}", "dest": str(FOLDER / "results.json")}
    last = {"ansible.builtin.copy": saving, "delegate_to": "localhost"}
    run([{"hosts": "gpu_nodes", "gather_facts": False, "tasks": [*tasks, last]}], hosts)
    return json.loads((FOLDER / "results.json").read_text())


def module(name, replacements=()):
    text = plugin_docs.example("module", name)
    for theirs, ours in replacements:
        assert theirs in text
        text = text.replace(theirs, str(ours))
    return results_of(yaml.safe_load(text))


def test_gpu_okd():
    """First, as it needs a control plane of its own."""
    cluster.start()
    try:
        okd.start("4.20")
        okd.add_nodes("okd-1")
        okd.push_layer("okd/gpu:1")
        role("gpu_okd", ["okd-1"], gpu_registry_mirrors={"registry.example": REGISTRY})
        assert virtual_nodes.read("okd-1")["driver"]
    finally:
        okd.stop()
        cluster.stop()


def test_the_roles_take_a_node_from_bare_to_verified(node, api):
    role("gpu_plan")
    assert json.loads((FOLDER / "reports/plan.json").read_text())["nodes"][0]["steps"]
    role("gpu_mirror")
    assert json.loads((FOLDER / "bundle/lock.json").read_text())["images"]
    role("gpu_driver")
    assert HOST.ssh("cat /sys/module/nvidia/version").startswith("580.")
    role("gpu_toolkit")
    assert "1.20.0" in HOST.ssh("nvidia-ctk --version")
    role("gpu_runtime")
    assert 'default_runtime_name = "nvidia"' in HOST.read("/etc/containerd/config.toml")
    role("gpu_operator")
    policy = api.get("/apis/nvidia.com/v1/clusterpolicies/cluster-policy")
    assert policy["spec"]["dcgmExporter"]["enabled"] is False
    assert "CUDA sample passed" in role("gpu_verify").output
    role("gpu_doctor")
    assert json.loads((FOLDER / "reports/doctor.json").read_text())["findings"] == []


def test_node_facts_returns_what_it_documents(node):
    read, counted = module("node_facts")
    documented = plugin_docs.public("module")["node_facts"]["return"]["ansible_facts"]["contains"]["gpufleet"]
    assert documented["contains"].keys() <= read["ansible_facts"]["gpufleet"].keys()
    assert counted["msg"] == "1 GPUs"


@pytest.mark.skipif(not RUNS_ON_3_6, reason="only ansible-core 2.16 runs modules on Python 3.6")
def test_node_facts_gives_the_same_on_python_3_6(node):
    tasks = [
        task | {"vars": {"ansible_python_interpreter": python}}
        for python in (OLDEST, OWN)
        for task in ({"ansible.builtin.setup": {"gather_subset": "min"}}, {"gpufleet.nvidia.node_facts": None})
    ]
    old, on_old, own, on_own = (result["ansible_facts"] for result in results_of(tasks))
    assert (old["ansible_python_version"][:4], own["ansible_python_version"][:4]) == ("3.6.", "3.11")
    for found in (on_old, on_own):
        # It changes between the two readings.
        assert min(found["gpufleet"]["storage"].pop("free_bytes").values()) > 0
    assert on_old["gpufleet"] == on_own["gpufleet"]
    assert on_old["gpufleet"]["gpus"]


def test_gpu_remove(node):
    role("gpu_remove", gpu_kube_context="remover")
    assert HOST.ssh("test -e /usr/bin/nvidia-smi || test -e /usr/bin/nvidia-ctk || echo gone") == "gone"


def test_image_info(node, tmp_path):
    (tmp_path / "users").write_text(registry.HTPASSWD)
    registry.start("example-mirror", MIRROR, certificates.for_loopback(tmp_path), tmp_path / "users")
    digest = registry.push_index(f"{REGISTRY}/nvidia/driver:580.178.04-ubuntu24.04")
    open_registry = f'[amd64, arm64]\n    registries: {{"{REGISTRY}": {{plain_http: true}}}}'
    checked, listed = module(
        "image_info",
        [
            ("nvcr.io", REGISTRY),
            ("[amd64, arm64]", open_registry),
            ("mirror.example:5000", MIRROR),
            ("/etc/pki/mirror-ca.pem", tmp_path / "ca.crt"),
            ("{{ mirror_password }}", registry.LOGIN["password"]),
        ],
    )
    (image,) = checked["images"]
    assert (image["status"], image["digest"]) == ("present", digest)
    assert image.keys() == plugin_docs.public("module")["image_info"]["return"]["images"]["contains"].keys()
    assert "580.178.04-ubuntu24.04" in listed["tags"]


def test_helm_release(node, api):
    shutil.copy(CHART, FOLDER / "gpu-operator-v26.7.0.tgz")
    _namespace, installed, mirrored = module(
        "helm_release",
        [
            ("https://helm.ngc.nvidia.com/nvidia", CHART),
            # The stand-in chart names the lab's registry.
            ("nvcr.io:", f"{REGISTRY}:"),
            ("mirror.example", MIRROR),
            ("{{ vault_mirror_password }}", registry.LOGIN["password"]),
        ],
    )
    assert (installed["chart_version"], installed["changed"], mirrored["changed"]) == ("v26.7.0", True, True)
    assert installed["changes"]
    assert api.get("/api/v1/namespaces/gpu-operator/secrets/mirror-login")


def test_gpu_talos(tmp_path):
    fleet = talos.Fleet(tmp_path / "talos").create()
    fleet.add("talos-1")
    FOLDER.mkdir(exist_ok=True)
    (FOLDER / "talosconfig").touch()
    with ImageFactory(port=0) as factory:
        lab = {"gpu_talos_binary": fleet.variables["gpu_talos_binary"], "gpu_talos_factory": factory.url}
        role("gpu_talos", ["talos-1"], gpu_cluster_enabled=False, **lab)
    assert "nvidia" in fleet["talos-1"].modules
