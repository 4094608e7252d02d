"""Code that runs in the controller's process finds its files as a module on the controller would."""

import json
import os
import subprocess
import sys
from pathlib import Path

from lab.paths import PROJECT


def test_a_relative_path_in_the_plays_environment_starts_at_the_playbook_and_nothing_there_is_imported(tmp_path):
    (tmp_path / "plays").mkdir()
    (tmp_path / "plays/kc").write_text("[not a kubeconfig")
    (tmp_path / "plays/jmespath.py").write_text("raise SystemExit('imported')")
    tasks = [
        {"gpufleet.nvidia._plan": {"stage": "settings"}, "register": "__gpu_plan_settings"},
        {"gpufleet.nvidia._plan": {"stage": "survey", "parts": "cluster"}, "register": "survey"},
        {"ansible.builtin.debug": {"msg": "{{ (survey.typed | string) }}"}},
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
