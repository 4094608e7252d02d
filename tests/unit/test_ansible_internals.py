"""What _ansible takes from inside ansible-core. `make test-versions` runs this on each supported release."""

import ast
import json
import os
import subprocess
import sys
from pathlib import Path

import pytest
from lab.paths import PROJECT

PUBLIC = ("ansible.errors", "ansible.module_utils.", "ansible.plugins.inventory")
PRIVATE = {"_task", "_templar", "_connection", "_loader", "_play_context", "_shared_loader_obj", "_execute_module"}
HOSTS = {
    "here": {"ansible_connection": "local", "ansible_python_interpreter": sys.executable, "size": 1},
    "unnamed": {"ansible_connection": "local", "ansible_interpreter_python_fallback": [sys.executable]},
    # A client that fails as ssh does when nothing answers.
    "other": {"ansible_ssh_executable": "./ssh", "size": "{{ 'five' }}"},
}
OF_GROUP = {
    "size": 3,
    "doubled": "{{ size }}{{ size }} GPUs",
    "needs_a_host": "{{ rack }}",
    "broken": "{{ nowhere }}",
    "nested": {"list": ["{{ inventory_hostname }}", 2, True]},
}

OF_PLAY = {
    "gpu_node_name": "{{ ansible_host }}-{{ size }}",
    "gpu_kube_context": "{{ lookup('file', 'context') }}",
    "gpu_allow_reboot": "{{ 'perhaps' if inventory_hostname == 'unnamed' else true }}",
}
# A module that tells how often a file of its zip is compiled.
IMPORTING = """
import builtins
from ansible.module_utils.basic import AnsibleModule
names, really_compile = [], builtins.compile
builtins.compile = lambda *given, **named: names.append(given[1]) or really_compile(*given, **named)
from ansible.module_utils import splitter
AnsibleModule({}).exit_json(compiled=names.count(splitter.__file__))
"""
# As gpu_verify's check of the hosts.
SOMETIMES_ONCE = [
    {"fail": {}, "when": False, "run_once": "{{ 1 == 1 }}", "register": "skipped_once"},
    {
        "block": [{"fail": {}, "when": "inventory_hostname == 'here'", "run_once": "{{ 1 == 2 }}"}],
        "rescue": [{"set_fact": {"is_shared": "{{ ansible_failed_task.run_once | default(false, true) }}"}}],
    },
]


def probe(stage, **more):
    return {"probe": {"stage": stage}, "register": stage, **more}


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    folder = tmp_path_factory.mktemp("internals")
    (folder / "ssh").write_text("#!/bin/sh\nexit 255\n")
    (folder / "ssh").chmod(0o755)
    (folder / "context").write_text("beside-the-play")
    (folder / "library").mkdir()
    (folder / "library/importing.py").write_text(IMPORTING)
    saved = {name: f"{{{{ {name} }}}}" for name in ("variables", "host", "controller", "settings", "starting")}
    saved |= {name: f"{{{{ hostvars.other.{name} }}}}" for name in ("packing", "lost", "lost_while_waiting")}
    saved["facts"] = "{{ hostvars.unnamed.ansible_facts }}"
    tasks = [*map(probe, ("variables", "host", "controller")), {"copy": {"content": saved, "dest": f"{folder}/found"}}]
    saved["once"] = "{{ [hostvars.other.skipped_once.skipped, is_shared, 'is_shared' in hostvars.other] }}"
    plays = [
        {"hosts": "here,other", "tasks": SOMETIMES_ONCE},
        {"hosts": "here,other,unnamed", "vars": OF_PLAY, "tasks": [probe("settings", run_once=True)]},
        {"hosts": "here", "tasks": [probe("starting", vars={"ansible_pipelining": True})]},
        {"hosts": "other", "tasks": [probe("packing"), probe("lost_while_waiting", no_log=True)]},
        {"hosts": "unnamed", "tasks": [probe("discovery")]},
        {"hosts": "other", "tasks": [probe("lost", vars={"__gpu_stage": "nodes"}, ignore_errors=True)]},
        {"hosts": "here", "environment": {"OF_THE_TASK": "{{ 'set' }}", "KUBECONFIG": "kc"}, "tasks": tasks},
    ]
    (folder / "play.yml").write_text(json.dumps([play | {"gather_facts": False} for play in plays]))
    (folder / "hosts.yml").write_text(json.dumps({"gpu_nodes": {"hosts": HOSTS, "vars": OF_GROUP}}))
    paths = {"COLLECTIONS_PATH": "collections", "ACTION_PLUGINS": "tests/data/probe_action"}
    done = subprocess.run(
        [sys.executable, "-m", "ansible", "playbook", "-i", "hosts.yml", "play.yml"],
        cwd=folder,
        env=os.environ | {f"ANSIBLE_{name}": str(PROJECT / path) for name, path in paths.items()},
        input="",
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stdout + done.stderr
    return json.loads((folder / "found").read_text()) | {"folder": folder, "errors": done.stderr}


def test_variables_arrive_as_plain_data(run):
    assert run["variables"]["found"] == {
        "own": {"list": ["here", 2, True]},
        "of_host": {"size": "five"},
        "of_group": {"size": 3, "doubled": "33 GPUs"},
        "broken": "bad_setting",
        "kinds": ["bool", "dict", "int", "list", "str"],
    }


def test_modules_commands_files_and_other_actions_reach_the_host(run):
    boot_id = Path("/proc/sys/kernel/random/boot_id").read_text().strip()
    expected = {"echoed": "set", "fails": True, "private": False, "boot_ids": [boot_id] * 2, "awaited": True}
    assert run["host"]["found"] == expected


def test_one_task_reads_each_hosts_settings_as_its_own_task_would(run):
    found = run["settings"]["found"]
    assert found == [["here-1", "beside-the-play"], ["other-five", "beside-the-play"], "bad_setting"]
    assert found[0] == run["settings"]["own"]


def test_a_host_compiles_each_file_of_a_module_once(run):
    assert run["starting"]["found"] == 1


def test_modules_are_packed_without_the_host(run):
    assert run["packing"]["found"]


def test_the_interpreter_that_was_discovered_is_kept_for_later_tasks(run):
    assert list(run["facts"]) == ["discovered_interpreter_python"]


def test_a_template_can_decide_whether_a_task_runs_once(run):
    assert run["once"] == [True, False, False]


def test_the_controllers_code_has_the_tasks_environment_and_leaves_nothing(run):
    found = run["controller"]["found"]
    assert (found["inside"], found["outside"]) == (["set", str(run["folder"] / "kc")], None)
    assert found["is_playbook"] and found["tags"] == {}
    assert not Path(found["scratch"]).exists()


def test_changes_warnings_and_cordons_are_told(run):
    assert run["controller"]["changed"] and "a warning" in run["errors"]
    assert "may still be cordoned: node-a" in run["errors"]


def test_a_lost_host_fails_and_stays_in_the_run(run):
    assert (run["lost"]["failed"], run["lost"]["is_lost"], "unreachable" in run["lost"]) == (True, True, False)


def test_an_outcome_outlasts_the_loss_of_its_host(run):
    assert (run["lost_while_waiting"]["outcome"], run["lost_while_waiting"]["is_secret"]) == ("held", True)


def test_no_other_folder_reaches_into_ansible_core():
    def reaches(node):
        if isinstance(node, ast.Attribute):
            return node.attr in PRIVATE
        names = [found.name for found in node.names] if isinstance(node, ast.Import) else []
        names += [node.module] if isinstance(node, ast.ImportFrom) and not node.level else []
        return any(name.split(".")[0] == "ansible" and not name.startswith(PUBLIC) for name in names)

    files = (
        path for path in (PROJECT / "plugins").rglob("*.py") if any(map(reaches, ast.walk(ast.parse(path.read_text()))))
    )
    assert {path.parent.name for path in files} == {"_ansible"}
