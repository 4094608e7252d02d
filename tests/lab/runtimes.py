"""The container runtimes of lab hosts. containerd and the kubelet are real; what starts them is a stand-in."""

import fcntl
import shutil

from . import build
from .paths import CACHE, STANDINS
from .processes import LabError, run, wait_for

# For molecule: each name, and its Host's options.
HOSTS = {
    "crio": {"runtime": "crio"},
    "k3s": {"runtime": "k3s", "containerd": "2.1"},
    "rke2": {"runtime": "rke2", "containerd": "2.1"},
    "microk8s": {"runtime": "microk8s", "containerd": "2.1"},
    "k0s-1-35": {"runtime": "k0s", "containerd": "1.7"},
    "k0s-1-36": {"runtime": "k0s", "containerd": "2.1"},
}

# No stable Debian has containerd 2 yet, and testing keeps one version. When it moves on, the next 2.x has to do.
CONTAINERD_2_SUITE, CONTAINERD_2_PINS = "forky", ("containerd=2.1.*", "containerd=2.*")
CONTAINERD_2 = CACHE / "containerd-2.1"

# Each runtime's unit, its command, and the type of that unit.
UNITS = {
    "crio": ("crio", "/usr/local/bin/crio", "notify"),
    "k3s": ("k3s", "/usr/local/bin/k3s \\\n    server \\\n\t'--token' \\\n\t'hunter2-cluster'", "notify"),
    "rke2": ("rke2-agent", "/usr/local/bin/rke2 agent", "notify"),
    "microk8s": ("snap.microk8s.daemon-containerd", "/opt/lab/runtimes/microk8s-containerd", "notify"),
    "k0s": ("k0sworker", "/usr/local/bin/k0s worker", "simple"),
}
PROGRAMS = {"crio": "crio.py", "k3s": "rancher.py", "rke2": "rancher.py", "k0s": "k0s.py"}
SOCKETS = {
    "containerd": "/run/containerd/containerd.sock",
    "crio": "/run/crio/crio.sock",
    "k3s": "/run/k3s/containerd/containerd.sock",
    "rke2": "/run/k3s/containerd/containerd.sock",
    "microk8s": "/var/snap/microk8s/common/run/containerd.sock",
    "k0s": "/run/k0s/containerd.sock",
}
# As CRI-O's own packages lay it out: nothing is on PATH.
CRIO_DEFAULTS = """\
[crio.image]
pause_image = "lab.invalid/pause:3.10"

[crio.runtime]
default_runtime = "crun"

[crio.runtime.runtimes.crun]
runtime_path = "/usr/libexec/crio/crun"
runtime_root = "/run/crun"
monitor_path = "/usr/libexec/crio/conmon"
"""


def ensure():
    """Fetch what the hosts' runtimes need, before the sandbox cuts the network off."""
    with (CACHE / "containerd-2.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        build.once(CONTAINERD_2, "containerd 2.1", _fetch_containerd_2)
        build.once(build.POD_PROGRAMS, "busybox and the CNI plugins", _fetch_pod_programs)


def _fetch_containerd_2(folder):
    with build.debian_suite(CONTAINERD_2_SUITE, folder) as unpack:
        try:
            unpack(CONTAINERD_2_PINS[0])
        except LabError:
            print(f"lab: Debian {CONTAINERD_2_SUITE} no longer has containerd 2.1, so a later one takes its place")
            unpack(CONTAINERD_2_PINS[1])


def _fetch_pod_programs(folder):
    with build.debian_suite("bookworm", folder) as unpack:
        unpack(*build.POD_PACKAGES)


def install(host):
    if host.containerd != "1.6":
        unpacked = CONTAINERD_2 if host.containerd == "2.1" else build.DEBIAN / f"containerd-{host.containerd}"
        shutil.copytree(unpacked / "usr/bin", host.root / "usr/bin", dirs_exist_ok=True)
    for file in (STANDINS / "runtimes").glob("[!_]*"):
        host.write(f"/opt/lab/runtimes/{file.name}", file.read_text(), 0o755)
    (host.root / "usr/local/bin/parked-kubelet").symlink_to("/opt/lab/runtimes/parked-kubelet")
    host.write("/etc/lab/cri-socket", SOCKETS[host.runtime])
    if host.runtime != "containerd":
        _install_stand_in(host)


def _install_stand_in(host):
    """containerd.service stays beside it: Docker's on k3s hosts, and a forgotten one with a live CRI on the others."""
    unit, command, start_type = UNITS[host.runtime]
    service = f"[Service]\nType={start_type}\nKillMode=process\nExecStart={command}\nRestart=always\nRestartSec=5\n"
    host.write(f"/etc/systemd/system/{unit}.service", f"{service}[Install]\nWantedBy=multi-user.target\n")
    run("systemctl", f"--root={host.root}", "enable", f"{unit}.service")
    if host.runtime in PROGRAMS:
        (host.root / "usr/local/bin" / host.runtime).symlink_to(f"/opt/lab/runtimes/{PROGRAMS[host.runtime]}")
    if host.runtime == "k3s":
        host.write("/etc/containerd/config.toml", 'disabled_plugins = ["cri"]\n')
    if host.runtime == "microk8s":
        template = (STANDINS / "runtimes/microk8s-template.toml").read_text()
        host.write("/var/snap/microk8s/x1/args/containerd-template.toml", template, 0o660)
        host.write(
            "/var/snap/microk8s/x1/args/kubelet", "--container-runtime-endpoint=${SNAP_COMMON}/run/containerd.sock"
        )
        host.write("/snap/microk8s/current/bin/containerd", '#!/bin/sh\nexec /usr/bin/containerd "$@"\n', 0o755)
        (host.root / "var/snap/microk8s/current").symlink_to("x1")
    if host.runtime == "crio":
        host.write("/etc/crio/crio.conf.d/10-crio.conf", CRIO_DEFAULTS)
        host.write("/usr/libexec/crio/conmon", "#!/bin/sh\n", 0o755)
        (host.root / "usr/sbin/runc").rename(host.root / "usr/libexec/crio/crun")
        (host.root / "usr/bin/runc").unlink(missing_ok=True)
        run("systemctl", f"--root={host.root}", "enable", add_kubelet(host, f"unix:///var{SOCKETS['crio']}", "systemd"))


def add_kubelet(host, endpoint, cgroup_driver):
    """As kubeadm sets one up. Returns its unit."""
    header = "kind: KubeletConfiguration\napiVersion: kubelet.config.k8s.io/v1beta1\n"
    host.write("/var/lib/kubelet/config.yaml", f"{header}cgroupDriver: {cgroup_driver}\n")
    command = f"parked-kubelet --config=/var/lib/kubelet/config.yaml --container-runtime-endpoint={endpoint}"
    host.write(
        "/etc/systemd/system/kubelet.service",
        f"[Service]\nKillSignal=SIGKILL\nExecStart=/usr/local/bin/{command}\n[Install]\nWantedBy=multi-user.target\n",
    )
    return "kubelet.service"


def mounts(host):
    (host.folder / "containerd").mkdir()
    return [
        f"--bind={host.folder}/containerd:/var/lib/containerd",
        f"--bind-ro={build.conda_prefix('cluster')}:/opt/kubernetes",
    ]


def wait(host):
    checks = ["systemctl is-active containerd"]
    if host.runtime != "containerd":
        checks.append(f"systemctl is-active {UNITS[host.runtime][0]}")
    if host.runtime == "k0s":
        checks.append(f"ctr --address {SOCKETS['k0s']} version")
    if host.runtime in ("crio", "rke2", "k0s"):
        checks.append("pgrep -x kubelet")
    wait_for(f"{host.runtime} on {host.name}", lambda: host.ssh(" && ".join(checks)), log=host.name)
