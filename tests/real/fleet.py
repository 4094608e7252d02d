"""A cluster without the stand-in operator, and hosts whose stand-in kernel satisfies NVIDIA's programs."""

import contextlib
import threading
import time

from lab import cluster, hosts, processes
from lab.hosts import H100, Host
from lab.processes import wait_for
from support.ansible_runs import playbook

from . import folder, packages
from .driver import standin

POLICIES = "/apis/nvidia.com/v1/clusterpolicies"
WITH_HOST_DRIVER = Host("host-driver", gpus=(H100, H100), containerd="1.7", kubelet=True)
WITH_OPERATORS_DRIVER = Host("operator-driver", "ubuntu 24.04", containerd="2.1", kubelet=True)
HOSTS = (WITH_HOST_DRIVER, WITH_OPERATORS_DRIVER)

MAJORS = "Character devices:\n195 nvidia\n195 nvidia-modeset\n195 nvidiactl\n510 nvidia-uvm\n"
# What go-nvlib reads of a PCI device, besides its vendor, id and class.
PCI_FILES = {"numa_node": "0\n", "resource": "0x0 0x0 0x0\n", "config": "\0" * 256}
PCI_FILES |= {"subsystem_vendor": "0x10de\n", "subsystem_device": "0x16c1\n"}


VALUES = {
    # Each of these two would add the minute that its probe waits. One test has the exporter.
    "dcgmExporter": {"enabled": False},
    "driver": {"startupProbe": {"initialDelaySeconds": 1}},
    "toolkit": {
        "env": [
            # The plan's advice for containerd 2 with Debian's file of version 2.
            {"name": "RUNTIME_CONFIG_SOURCE", "value": "file"},
            # On a busy machine the installer's SIGHUP for containerd often reaches the installer itself.
            {"name": "RUNTIME_RESTART_MODE", "value": "systemd"},
        ]
    },
}


def play(name, inventory, *options, operator=folder.NEW, values=None, **variables):
    variables |= {"gpu_operator_chart": str(folder.chart(operator)), "gpu_operator_version": operator}
    values = VALUES | (values or {})
    return playbook(name, inventory, *options, gpu_operator_values=values, gpu_verify_timeout=400, **variables).passed()


def start():
    """In place of those of another story."""
    hosts.stop_all()
    cluster.stop()
    cluster.start()
    processes.stop("operator")
    packages.publish()
    hosts.start(*HOSTS, join=True)
    for host in HOSTS:
        _fit_kernel(host)


def _fit_kernel(host):
    for device in host.folder.glob("sys/bus/pci/devices/*"):
        for name, text in PCI_FILES.items():
            (device / name).write_text(text)
    host.write("/etc/lab/proc-devices", MAJORS)
    show_majors = "mount --bind /etc/lab/proc-devices /proc/devices"
    host.write("/etc/systemd/system/lab-boot.service.d/majors.conf", f"[Service]\nExecStartPre={show_majors}\n")
    # The kubelet reports this machine's kernel. NFD must agree with it, and so must not find the stand-in uname.
    host.write("/etc/systemd/system/lab-nfd.service.d/kernel.conf", "[Service]\nEnvironment=PATH=/usr/bin\n")
    host.ssh(f"{show_majors} && systemctl daemon-reload")
    host.write("/opt/lab/runc", host.read("/usr/local/sbin/runc"), 0o755)
    for name in ("runc", "cat", "describe-driver"):
        host.write(f"/usr/local/sbin/{name}", standin(name), 0o755)
    modprobe = "/usr/local/sbin/modprobe"
    host.write(modprobe, f"{host.read(modprobe)}/usr/local/sbin/describe-driver\n", 0o755)
    host.write("/usr/sbin/modprobe", standin("modprobe"), 0o755)


@contextlib.contextmanager
def late_nfd(seconds):
    """Counted from the operator's first report, so that a slow start cannot hide the delay from it."""

    def start_nfd():
        api = cluster.api()
        wait_for("the operator", lambda: is_over.is_set() or any("status" in p for p in api.items(POLICIES)), 1200)
        time.sleep(seconds)
        for host in HOSTS:
            wait_for(f"NFD on {host.name}", lambda host=host: host.ssh("systemctl enable --now lab-nfd && echo on"))

    for host in HOSTS:
        host.ssh("systemctl disable --now lab-nfd")
    is_over, starter = threading.Event(), threading.Thread(target=start_nfd)
    starter.start()
    try:
        yield
    finally:
        is_over.set()
        starter.join()
