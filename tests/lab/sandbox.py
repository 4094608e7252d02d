"""Run a command in private process, mount and network namespaces.

When the command ends, however it ends, the kernel takes every process and mount with it. The network has only
loopback, so nothing in the lab can reach a real registry, repository or cluster.
"""

import os
import signal
import subprocess
import sys
from pathlib import Path

from . import build, cgroups, runtimes
from .paths import BYTECODE, CACHES, RUN, SOURCE
from .processes import run


def is_inside():
    return "GPU_LAB" in os.environ and RUN.is_dir()


def enter(command):
    build.ensure()
    runtimes.ensure()
    cgroups.claim()
    sandbox = subprocess.Popen(
        [
            *("setpriv", "--pdeathsig", "KILL"),
            *("unshare", "--mount", "--net", "--pid", "--fork", "--kill-child", "--mount-proc"),
            *(sys.executable, "-m", "lab", "init", "--", *command),
        ],
        env=_environment(),
    )
    received = []

    def end(number, _frame):
        received.append(number)
        sandbox.kill()

    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, end)
    status = sandbox.wait()
    cgroups.remove(cgroups.groups())
    return 128 + received[0] if received else status


def _environment():
    def leads_outside(name):
        return name.lower().endswith("_proxy") or name.startswith(("K8S_AUTH_", "KUBERNETES_", "HELM_"))

    # Some tests run in other folders.
    chart = (
        {"GPU_LAB_CHART": str(Path(os.environ["GPU_LAB_CHART"]).resolve())} if os.environ.get("GPU_LAB_CHART") else {}
    )
    programs = RUN / "bin", Path(sys.executable).parent
    return {name: value for name, value in os.environ.items() if not leads_outside(name)} | {
        **chart,
        "PATH": os.pathsep.join([*map(str, programs), os.environ["PATH"], "/usr/sbin", "/sbin"]),
        "PYTHONPATH": os.pathsep.join(map(str, (SOURCE.parent, CACHES))),
        "ANSIBLE_CALLBACK_PLUGINS": str(CACHES / "callbacks"),
        "KUBECONFIG": str(RUN / "kubeconfig"),
        "KUBECACHEDIR": str(RUN / "kube-cache"),
        "ANSIBLE_SSH_CONTROL_PATH_DIR": str(RUN / "ssh-control"),
        # For SSH's greeting and for sudo, while several sandboxes share two cores.
        "ANSIBLE_TIMEOUT": "30",
        "ANSIBLE_LOCAL_TEMP": str(RUN / "ansible-temp"),
        # Outside, molecule would remember hosts that went with the last sandbox, and not start them.
        "MOLECULE_EPHEMERAL_DIRECTORY": str(RUN / "molecule"),
        **{f"HELM_{kind.upper()}_HOME": str(RUN / "helm" / kind) for kind in ("cache", "config", "data")},
    }


def init(command):
    """Process 1 of the sandbox."""
    run("mount", "-t", "tmpfs", "-o", "mode=755", "tmpfs", "/run")
    # testinfra keeps its SSH connections here, by address, and every sandbox uses the same addresses.
    (connections := Path.home() / ".ansible/cp").mkdir(parents=True, exist_ok=True)
    run("mount", "-t", "tmpfs", "-o", "mode=700", "tmpfs", connections)
    run("ip", "link", "set", "lo", "up")
    os.umask(0o022)
    (RUN / "bin").mkdir(parents=True)
    BYTECODE.mkdir()
    BYTECODE.chmod(0o777)
    helm = "helm3" if os.environ.get("GPU_LAB_HELM") == "3" else "cluster"
    for name, prefix in {"helm": helm, "kubectl": "cluster", "helm3": "helm3"}.items():
        (RUN / "bin" / name).symlink_to(build.conda_prefix(prefix) / "bin" / name.removesuffix("3"))
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    child = os.posix_spawnp(command[0], command, os.environ, setsigdef=[signal.SIGPIPE])
    while True:
        pid, status = os.wait()
        if pid == child:
            return abs(os.waitstatus_to_exitcode(status))
