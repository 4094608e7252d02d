"""Modules that run on the controller from source must behave as Ansible's own way of running them does."""

import json
import os
import subprocess
import sys
from pathlib import Path

from ansible_collections.gpufleet.nvidia.plugins.plugin_utils._ansible import unpacked
from lab.paths import PROJECT


def test_a_relative_path_in_the_plays_environment_starts_at_the_playbook_and_nothing_there_is_imported(tmp_path):
    (tmp_path / "plays").mkdir()
    (tmp_path / "plays/kc").write_text("[not a kubeconfig")
    (tmp_path / "plays/jmespath.py").write_text("raise SystemExit('imported')")
    where = dict.fromkeys(("name", "namespace", "plugin_name", "plugin_namespace"), "x")
    tasks = [
        {"gpufleet.nvidia._cluster_survey": where, "register": "survey"},
        {"ansible.builtin.debug": {"var": "survey.problems[0].message"}},
    ]
    play = {"hosts": "localhost", "gather_facts": False, "environment": {"K8S_AUTH_KUBECONFIG": "kc"}, "tasks": tasks}
    (tmp_path / "plays/play.yml").write_text(json.dumps([play]))
    others = {name: value for name, value in os.environ.items() if not name.startswith("K8S_AUTH_")}
    done = subprocess.run(
        [Path(sys.executable).with_name("ansible-playbook"), "plays/play.yml"],
        cwd=tmp_path,
        env=others | {"ANSIBLE_COLLECTIONS_PATH": str(PROJECT / "collections")},
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
    )
    assert "kc is not a kubeconfig file." in done.stdout, done.stdout + done.stderr


def test_a_module_that_gives_no_result_is_a_failure_with_its_last_words(tmp_path):
    result = unpacked.run("absent", {"text": "x" * 200_000}, {}, str(tmp_path), print)
    assert result["failed"]
    assert "absent ended with status 1 and no result. ImportError: No module named" in result["msg"]
