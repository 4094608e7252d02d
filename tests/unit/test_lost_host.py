"""No task in a node's turn may let a broken connection end the run before its summary."""

import importlib

import pytest
import yaml
from ansible_collections.gpufleet.nvidia.plugins.plugin_utils._ansible.lost_host import KeepingHost
from lab.paths import PROJECT

IN_A_TURN = ("_gpu_rolling", "_gpu_packages", "gpu_driver", "gpu_toolkit", "gpu_runtime", "gpu_remove", "gpu_verify")
# They open no connection, or deal with a broken one themselves.
SAFE = {
    *("import_tasks", "include_tasks", "import_role", "include_role", "set_fact", "group_by", "fail", "debug", "meta"),
    *("wait_for_connection", "_summary", "_show", "_node_service", "_settings", "_removal_fleet", "_removal_summary"),
}
ROUTES = yaml.safe_load((PROJECT / "meta/runtime.yml").read_text())["plugin_routing"]["modules"]


def actions_on_the_host(tasks):
    for task in tasks:
        if "delegate_to" in task or task.get("ignore_unreachable"):
            continue
        for section in ("block", "rescue", "always"):
            yield from actions_on_the_host(task.get(section, []))
        yield from (key for key in task if "." in key and key.rpartition(".")[2] not in SAFE)


def keeps_the_host(action):
    route = ROUTES.get(action.rpartition(".")[2], {}).get("action_plugin", action)
    collection, _, name = route.rpartition(".")
    if collection != "gpufleet.nvidia":
        return False
    plugin = importlib.import_module(f"ansible_collections.{collection}.plugins.action.{name}")
    return issubclass(plugin.ActionModule, KeepingHost)


@pytest.mark.parametrize("role", IN_A_TURN)
def test_every_task_on_the_host_keeps_it_in_the_play(role):
    files = (PROJECT / "roles" / role / "tasks").glob("*.yml")
    actions = {action for file in files for action in actions_on_the_host(yaml.safe_load(file.read_text()))}
    assert actions
    assert [action for action in actions if not keeps_the_host(action)] == []
