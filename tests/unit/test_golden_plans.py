"""Whole plans, word for word, with the files that they would write. CONTRIBUTING.md says how to accept a change."""

import json
import os
from pathlib import Path

import pytest
import yaml
from ansible_collections.gpufleet.nvidia.plugins.plugin_utils._planner.mirror import export
from lab.paths import PROJECT
from support import okd_clusters, saved_nodes
from support.driver_changes import Node, any_key  # noqa: F401
from support.whole_plan import Fleet

from tools.example_facts import bare_host, cluster, cluster_node, read_settings, working_driver

GOLDEN = PROJECT / "tests/data/golden"
OLD, NEW = "580.126.20", "580.178.04"
JOB = {
    "name": "ml/train",
    "uses_gpu": True,
    "is_fixed": False,
    "must_wait": True,
    "labels": {},
    "budgets": ["ml/train"],
}
SAVED = {"gpu_plan_nodes_file": "nodes.yml"}


def joined(*hosts, **state):
    names = [host["hostname"] for host in hosts]
    return dict(zip(names, hosts, strict=True)), cluster(*(cluster_node(name, **state) for name in names))


def with_driver(name, *versions):
    return Node(*versions).facts | {"hostname": name}


def first_install():
    hosts = [
        bare_host("debian", "debian 12", ("2330",) * 2),
        bare_host("nouveau", "ubuntu 22.04", ("1db1",), driver={"conflicting_modules": ["nouveau"]}),
        bare_host("preinstalled", gpus=("27b8",), driver=working_driver("570.172.08")),
    ]
    return Fleet(*joined(*hosts), gpu_allow_reboot=True).run()


def other_package_managers():
    hosts = [bare_host("alma", "almalinux 9.4"), bare_host("leap", "opensuse-leap 15.6")]
    return Fleet(joined(*hosts)[0], gpu_cluster_enabled=False).run()


def blocked():
    hosts = [
        bare_host("secure", "debian 12", secure_boot=True),
        bare_host("nouveau", driver={"conflicting_modules": ["nouveau"]}),
        bare_host("empty", gpus=()),
    ]
    return Fleet(*joined(*hosts), missing=["k8s-device-plugin"]).run()


def upgrade_under_jobs():
    fleet = joined(with_driver("a", OLD), with_driver("b", OLD), allocatable=1, notable_pods=[JOB | {"obstacles": []}])
    return Fleet(*fleet, gpu_allow_reboot=True, gpu_driver_version=NEW).run()


def rollback():
    host = with_driver("a", OLD, NEW)
    host["toolkit"] |= {"runtime_binary": "/usr/bin/nvidia-container-runtime", "ctk": "/usr/bin/nvidia-ctk"}
    fleet = joined(host, allocatable=1)
    return Fleet(*fleet, gpu_allow_reboot=True).run("rollback")


def role_alone():
    options = {"nvidia": {"NVreg_EnableGpuFirmware": 0}}
    return Fleet({"a": bare_host("a")}, gpu_driver_module_options=options).run("driver")


def operators_driver_behind_a_proxy():
    network = {"gpu_network_proxy": "http://proxy.example:3128", "gpu_network_no_proxy": ["10.0.0.0/8"]}
    return Fleet(*joined(bare_host("a")), gpu_driver_source="operator", gpu_sharing_replicas=4, **network).run()


def okd_layer():
    settings = {"gpu_allow_reboot": True, "gpu_operator_values": {"nfd": {"enabled": True}}}
    return Fleet(dict.fromkeys("ab"), okd_clusters.cluster_of(), **settings).run()


def saved_nodes_without_an_image():
    nodes = [saved_nodes.node("a"), saved_nodes.node("b", "amzn2"), saved_nodes.node("c", "talos1.13")]
    Path("nodes.yml").write_text(saved_nodes.as_yaml(nodes))
    return Fleet({}, missing=["amzn2"], gpu_driver_source="operator", **SAVED).run()


def export_of_saved_nodes():
    Path("nodes.yml").write_text(saved_nodes.as_yaml([saved_nodes.node("a")]))
    mirror = {"__gpu_mirror_is_running": True, "gpu_mirror_action": "export", "gpu_mirror_bundle": "bundle"}
    return Fleet({}, gpu_driver_source="operator", **SAVED, **mirror).run()


CASES = [
    *(first_install, other_package_managers, blocked, upgrade_under_jobs, rollback, role_alone),
    *(operators_driver_behind_a_proxy, okd_layer, saved_nodes_without_an_image, export_of_saved_nodes),
]


class Dumper(yaml.SafeDumper):
    def represent_str(self, text):
        return self.represent_scalar("tag:yaml.org,2002:str", text, style="|" if "\n" in text else None)

    def ignore_aliases(self, _data):
        return True


Dumper.add_representer(str, Dumper.represent_str)


def observed(fleet):
    files = {
        node.host: {
            file["path"]: file["content"] for work in node.work.values() for file in work.actions.get("files", [])
        }
        for node in fleet.nodes
    }
    found = {"shown": "\n".join(fleet.shown), "plan.json": fleet.plan, "files on hosts": files}
    if needs := fleet.result.get("export"):
        found["lock file"] = export.lock_of(needs, [], read_settings()).text()
    return found


@pytest.mark.usefixtures("any_key")
@pytest.mark.parametrize("case", CASES)
def test_the_plan_is_the_recorded_one(case, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    fleet = case()
    found = json.loads(json.dumps(observed(fleet)).replace(str(tmp_path), "/playbooks"))
    text, path = yaml.dump(found, Dumper=Dumper, sort_keys=False, width=200), GOLDEN / f"{case.__name__}.yml"
    if os.environ.get("GPU_GOLDEN") == "write":
        path.write_text(text)
    assert text == path.read_text()
