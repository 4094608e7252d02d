"""What each task and each module run pays before it does any work."""

import json
import subprocess
import sys

from lab.paths import PROJECT
from support import controller_runs

# An action that loads nothing itself.
WATCHER = """
import sys
from ansible.plugins.action import ActionBase

class ActionModule(ActionBase):
    def run(self, tmp=None, task_vars=None):
        from ansible_collections.gpufleet.nvidia.plugins.plugin_utils._settings import settings
        return {"has_client": "kubernetes.dynamic" in sys.modules, "has_specs": settings.options.cache_info().currsize}
"""
ON_NODE = """
import json, sys
from _node.facts import collect
from _node.packages import managers
before = list(sys.modules)
print(json.dumps([before, {name: found.name for name, found in managers.MANAGERS.items()}]))
"""


def play(folder, *tasks):
    (folder / "play.json").write_text(json.dumps([{"hosts": "localhost", "gather_facts": False, "tasks": tasks}]))
    return controller_runs.run(folder, "play.json")


def test_a_task_finds_the_specs_and_the_kubernetes_client_loaded(tmp_path):
    (tmp_path / "action_plugins").mkdir()
    (tmp_path / "action_plugins/watch.py").write_text(WATCHER)
    play(
        tmp_path,
        {"gpufleet.nvidia._plan": {"stage": "settings"}},
        {"watch": {}, "register": "found", "failed_when": "not (found.has_client and found.has_specs == 1)"},
    ).passed()


def test_a_missing_library_is_left_for_the_task_that_needs_it_to_report(tmp_path, monkeypatch):
    (tmp_path / "lacking").mkdir()
    (tmp_path / "lacking/kubernetes.py").write_text("raise ImportError(name='kubernetes')")
    monkeypatch.setenv("PYTHONPATH", str(tmp_path / "lacking"))
    done = play(
        tmp_path,
        {"gpufleet.nvidia._plan": {"stage": "settings"}, "register": "__gpu_plan_settings"},
        {"gpufleet.nvidia._plan": {"stage": "survey", "parts": "verify"}, "register": "survey"},
        {"ansible.builtin.debug": {"msg": "{{ (survey.typed | string) }}"}},
    )
    assert "The Python package kubernetes is not installed" in done.passed().text


def test_a_node_loads_no_other_systems_package_manager():
    printed = subprocess.check_output([sys.executable, "-S", "-B", "-c", ON_NODE], cwd=PROJECT / "plugins/module_utils")
    modules, managers = json.loads(printed)
    assert not {"http.client", "_node.packages.dnf_manager", "_node.packages.pacman_manager"} & set(modules)
    assert managers == {name: name for name in ("apt", "dnf", "zypper", "pacman")}
