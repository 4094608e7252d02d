"""Inventories, command lines and saved files, as people write and save them."""

import json
import re

import pytest
from ansible_collections.gpufleet.nvidia.plugins.plugin_utils._model.findings import Blocked
from ansible_collections.gpufleet.nvidia.plugins.plugin_utils._saved import reader as saved_file
from ansible_collections.gpufleet.nvidia.plugins.plugin_utils._workflows.doctor.form import FORM
from lab.paths import PROJECT
from support import controller_runs, saved_nodes

SAVED = "-e", "gpu_plan_nodes_file=nodes.yml gpu_cluster_enabled=false"


def plan(folder, inventory, *options, playbook=PROJECT / "playbooks/plan.yml"):
    (folder / "nodes.yml").write_text(saved_nodes.as_yaml([saved_nodes.node(name) for name in "abc"]))
    (folder / "hosts.ini").write_text(f"[gpu_nodes]\n{inventory}\n")
    return controller_runs.run(folder, playbook, "-i", "hosts.ini", *SAVED, *options)


def test_a_saved_node_outside_the_inventory_gets_the_groups_variables_and_no_hosts(tmp_path):
    inventory = "a gpu_driver_source=operator gpu_driver_branch=535\nb\n"
    inventory += "[gpu_nodes:vars]\nsite_branch=570\ngpu_driver_branch='{{ site_branch }}'"
    nodes = plan(tmp_path, inventory, "-e", "gpu_driver_kernel_module=open").passed().plan["nodes"]
    assert {node["name"]: [node["driver"][key] for key in ("source", "branch", "kernel_module")] for node in nodes} == {
        "a": ["operator", "535", "open"],
        "b": ["host", "570", "open"],
        "c": ["host", "570", "open"],
    }


def test_the_advice_for_a_version_on_an_ini_host_line_works(tmp_path):
    fix = plan(tmp_path, 'a gpu_driver_version="550.120"').failed().blocker("bad_setting")["fix"]
    (advised,) = re.findall(r"INI.* (gpu_driver_version=\S+)", fix)
    followed = plan(tmp_path, "a " + advised.replace("VALUE", "550.120")).passed()
    assert followed.plan["nodes"][0]["driver"]["version"] == "550.120"


@pytest.mark.parametrize(
    ("playbook", "option"),
    [("site.yml", "--tags"), ("site.yml", "--skip-tags"), ("playbooks/remove.yml", "--tags")],
)
def test_tags_that_would_select_nothing_are_refused(tmp_path, playbook, option):
    plan(tmp_path, "a", option, "driver", playbook=PROJECT / playbook).failed(f"{option} driver", "has no tags")


def test_tags_of_a_playbook_that_imports_ours_still_choose(tmp_path):
    (tmp_path / "own.yml").write_text(json.dumps([{"import_playbook": "gpufleet.nvidia.plan", "tags": "gpu"}]))
    assert plan(tmp_path, "a", "--tags", "web", playbook="own.yml").passed().plan is None
    assert plan(tmp_path, "a", "--tags", "gpu", playbook="own.yml").passed().plan["nodes"]


def dump(log):
    """As pkg/cmd/clusterinfo/clusterinfo_dump.go of kubectl writes it. A log need not end its last line."""

    def listed(kind, *items):
        bare = [{key: value for key, value in item.items() if key not in ("kind", "apiVersion")} for item in items]
        return json.dumps({"kind": f"{kind}List", "apiVersion": "v1", "metadata": {}, "items": bare}, indent=4) + "\n"

    def namespace(name):
        pod = {"metadata": {"name": "p", "namespace": name}, "spec": {"containers": [{"name": "c", "image": "i"}]}}
        start, end = (f"==== {word} logs for container c of pod {name}/p ====\n" for word in ("START", "END"))
        return listed("Event") + listed("Service") + listed("Pod", pod) + start + log + end

    return listed("Node", saved_nodes.node("a")) + namespace("kube-system") + namespace("gpu-operator")


@pytest.mark.parametrize(
    "log", ["", "I0101 started\n", '{"kind": "Node", "msg": "unfinished', "\x1b[31mred\x1b[0m\x00\n", "[" * 500]
)
def test_a_cluster_info_dump_is_read_whatever_its_logs_hold(tmp_path, log):
    (tmp_path / "dump").write_text(dump(log))
    assert [found["metadata"]["name"] for found in saved_file.read(tmp_path / "dump")] == ["a"]
    assert [found["kind"] for found in saved_file.read(tmp_path / "dump", FORM)] == ["Node", "Pod", "Pod"]


def test_a_dump_that_stops_inside_a_log_is_refused(tmp_path):
    (tmp_path / "dump").write_text(dump("started\n").partition("==== END")[0])
    with pytest.raises(Blocked, match="is cut short"):
        saved_file.read(tmp_path / "dump")
