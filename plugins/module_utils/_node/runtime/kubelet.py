"""Which runtime the kubelet talks to, and with which cgroup driver."""

import glob
import os
import re
from typing import Any, Dict, Iterator, Optional

from ..shell import read, run
from . import containerd
from .units import command_line, option, words, yaml_value

KUBEADM_FLAGS = "/var/lib/kubelet/kubeadm-flags.env"
KUBEADM_CONFIGS = ["/var/lib/kubelet/config.yaml", "/var/lib/kubelet/instance-config.yaml"]
# From here the runtime's cgroup driver, if it reports one, overrides the kubelet's own (KubeletCgroupDriverFromCRI).
ASKS_RUNTIME_SINCE = (1, 31)


def facts(can_see_processes: bool) -> Optional[Dict[str, Any]]:
    """The kubelets inside k3s and MicroK8s are not processes; distributions.py reads their settings."""
    pid = next(_running(), None) if can_see_processes else None
    if pid:
        arguments = command_line(pid)
        drop_ins = option(arguments, "config-dir")
        configs = [option(arguments, "config") or ""]
        configs += sorted(glob.glob(f"{drop_ins}/**/*.conf", recursive=True)) if drop_ins else []
        version = re.search(r"v(\d+)\.(\d+)", run([f"/proc/{pid}/exe", "--version"]).out)
        asks = bool(version and tuple(map(int, version.groups())) >= ASKS_RUNTIME_SINCE)
    else:
        arguments, configs, asks = words((read(KUBEADM_FLAGS) or "").replace('"', " ")), KUBEADM_CONFIGS, True
    endpoint = option(arguments, "container-runtime-endpoint") or yaml_value(configs, "containerRuntimeEndpoint")
    driver = option(arguments, "cgroup-driver") or yaml_value(configs, "cgroupDriver")
    if pid:
        endpoint, driver = endpoint or containerd.DEFAULT_SOCKET, driver or "cgroupfs"
    if not endpoint and not driver:
        return None
    return {"running": bool(pid), "socket": socket_of(endpoint), "cgroup_driver": driver, "asks_runtime": asks}


def socket_of(endpoint: Optional[str]) -> Optional[str]:
    return os.path.realpath(re.sub("^unix://", "", endpoint)) if endpoint else None


def _running() -> Iterator[int]:
    """Not those in containers, such as the nodes of kind."""
    for path in glob.glob("/proc/[0-9]*/comm"):
        folder = os.path.dirname(path)
        try:
            if read(path) == "kubelet\n" and os.readlink(f"{folder}/ns/pid") == os.readlink("/proc/self/ns/pid"):
                yield int(os.path.basename(folder))
        except OSError:
            continue
