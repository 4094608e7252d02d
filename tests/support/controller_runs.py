"""Run a playbook that needs neither hosts nor a cluster, so without the lab."""

import json
import os
import signal
import subprocess
import sys
from pathlib import Path

from lab.paths import PROJECT

from .ansible_runs import Run


def start(folder, *arguments):
    """`folder` is the working directory, so the reports land in it. No kubeconfig is found."""
    return subprocess.Popen(
        [Path(sys.executable).with_name("ansible-playbook"), *arguments],
        cwd=folder,
        env=os.environ
        | {"ANSIBLE_COLLECTIONS_PATH": str(PROJECT / "collections"), "KUBECONFIG": str(folder / "kubeconfig")},
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        umask=0o022,
        start_new_session=True,
        # A shell's background job ignores Ctrl-C, and ansible-core 2.16 would inherit that.
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    )


def run(folder, *arguments):
    with start(folder, *arguments) as process:
        output, _errors = process.communicate()
    plan = folder / "gpu-reports/plan.json"
    return Run(process.returncode, output, json.loads(plan.read_text()) if plan.exists() else None)
