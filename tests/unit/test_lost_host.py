"""No task in a node's maintenance may let a broken connection end the run before its summary."""

import importlib

import pytest
import yaml
from ansible_collections.gpufleet.nvidia.plugins.plugin_utils._ansible.action import Action
from lab.paths import PROJECT

ROLES = ("gpu_driver", "gpu_toolkit", "gpu_runtime", "gpu_remove", "gpu_verify")
# They open no connection.
SAFE = {"import_tasks", "include_tasks", "import_role", "include_role", "set_fact", "group_by", "fail", "debug", "meta"}


def actions_on_the_host(tasks):
    for task in tasks:
        if "delegate_to" in task or task.get("ignore_unreachable"):
            continue
        for section in ("block", "rescue", "always"):
            yield from actions_on_the_host(task.get(section, []))
        yield from (key for key in task if "." in key and key.rpartition(".")[2] not in SAFE)


def keeps_the_host(action):
    collection, _, name = action.rpartition(".")
    if collection != "gpufleet.nvidia":
        return False
    plugin = importlib.import_module(f"ansible_collections.{collection}.plugins.action.{name}")
    return issubclass(plugin.ActionModule, Action)


@pytest.mark.parametrize("role", ROLES)
def test_every_task_on_the_host_keeps_it_in_the_play(role):
    files = (PROJECT / "roles" / role / "tasks").glob("*.yml")
    actions = {action for file in files for action in actions_on_the_host(yaml.safe_load(file.read_text()))}
    assert actions
    assert [action for action in actions if not keeps_the_host(action)] == []
