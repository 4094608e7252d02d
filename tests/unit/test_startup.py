"""What each task and each module run pays before it does any work."""

import json
import subprocess
import sys
import zipfile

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
import builtins, json, sys
sys.path.insert(0, sys.argv[1])
compiled, really_compile = [], builtins.compile
builtins.compile = lambda *given, **named: compiled.append(given[1]) or really_compile(*given, **named)
from _node.facts import collect
from _node.packages import managers
files = {name: found.__file__ for name, found in sys.modules.items() if name.startswith("_node.")}
before = list(sys.modules)
print(json.dumps([files, compiled, before, {name: found.name for name, found in managers.MANAGERS.items()}]))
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


def test_a_node_compiles_each_file_once_and_no_other_systems_package_manager(tmp_path):
    source, payload = PROJECT / "plugins/module_utils", tmp_path / "payload.zip"
    with zipfile.ZipFile(payload, "w") as archive:
        for path in source.glob("_node/**/*.py"):
            archive.write(path, path.relative_to(source))
    printed = subprocess.check_output([sys.executable, "-I", "-S", "-c", ON_NODE, payload])
    files, compiled, modules, managers = json.loads(printed)
    assert files["_node.facts"] == f"{payload}/_node/facts/__init__.py"
    assert {compiled.count(path) for path in files.values()} == {1}
    assert not {"http.client", "_node.packages.dnf_manager", "_node.packages.pacman_manager"} & set(modules)
    assert managers == {name: name for name in ("apt", "dnf", "zypper", "pacman")}
