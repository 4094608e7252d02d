"""Kubernetes distributions that bring their own containerd, and generate its configuration when they start."""

import glob
import os
import re
from typing import Any, Dict, List, Optional

from ..shell import read, run
from . import containerd, kubelet, units
from .units import option, yaml_value

# RKE2 uses this path too.
K3S_SOCKET = "/run/k3s/containerd/containerd.sock"
K3S_DOCKER_SOCKET = "/run/k3s/cri-dockerd/cri-dockerd.sock"
K3S_DROP_IN = "99-nvidia_gpufleet.yaml"
# The first that exists is used.
K3S_TEMPLATES = ("config-v3.toml.tmpl", "config.toml.tmpl")

K0S_SOCKET = "/run/k0s/containerd.sock"
K0S_CONFIG = "/etc/k0s/containerd.toml"
K0S_MARK = "# k0s_managed=true"
K0S_DROP_IN = "/etc/k0s/containerd.d/nvidia_gpufleet.toml"
K0S_CONTAINERD_2_SINCE = (1, 36)

MICROK8S_UNIT = "snap.microk8s.daemon-containerd.service"
MICROK8S_SNAP = "/snap/microk8s/current"
MICROK8S_ARGS = "/var/snap/microk8s/current/args"
MICROK8S_COMMON = "/var/snap/microk8s/common"


def rancher(name: str, systemd: bool) -> Optional[Dict[str, Any]]:
    """k3s or RKE2, which has the agent of k3s inside."""
    unit = units.find(f"{name}*.service", rf"{name} (.* )?(server|agent)\b", systemd)
    if not unit:
        return None
    command = units.start_command(unit["name"])
    config = option(command, "config", "c") or f"/etc/rancher/{name}/config.yaml"
    configs = [config, *sorted(glob.glob(f"{config}.d/*.yaml") + glob.glob(f"{config}.d/*.yml"))]

    def setting(key: str, letter: str = "") -> Optional[str]:
        return option(command, key, letter) or yaml_value(configs, key)

    uses_docker = "--docker" in command or setting("docker") == "true"
    external = K3S_DOCKER_SOCKET if uses_docker else kubelet.socket_of(setting("container-runtime-endpoint"))
    folder = "{}/agent/etc/containerd".format(setting("data-dir", "d") or f"/var/lib/rancher/{name}")
    return {
        **containerd.survey(unit, K3S_SOCKET),
        "external": external,
        "control_plane": "server" in command,
        "generated": f"{folder}/config.toml",
        "drop_in": containerd.config_file(f"{config}.d/{K3S_DROP_IN}"),
        "obstacle": _template_obstacle(name, folder),
    }


def _template_obstacle(name: str, folder: str) -> Optional[Dict[str, str]]:
    path = next((f"{folder}/{file}" for file in K3S_TEMPLATES if os.path.exists(f"{folder}/{file}")), None)
    if not path:
        return None
    text = re.sub(r"(?m)^\s*#.*", "", read(path) or "")
    lists_found_runtimes = bool(re.search(r'template\s+"base"|\.ExtraRuntimes', text))
    has_own_handler = bool(re.search(r"""(?m)^\s*\[.*runtimes\.["']?nvidia["']?\]""", text))
    if lists_found_runtimes and has_own_handler:
        message = f"{path} defines the handler nvidia. {name} adds it again, and containerd then does not start."
        return {"message": message, "fix": "Remove the handler from the template."}
    if not lists_found_runtimes and not has_own_handler:
        message = f"{path} replaces the template of {name}, and leaves out the runtimes that {name} finds."
        return {"message": message, "fix": 'Begin it with {{ template "base" . }}, and keep only your additions.'}
    return None


def k0s(systemd: bool) -> Optional[Dict[str, Any]]:
    unit = units.find("k0s*.service", r"k0s\S* (worker|controller .*--(single|enable-worker))", systemd)
    if not unit:
        return None
    command = units.start_command(unit["name"])
    found = containerd.survey(unit, K0S_SOCKET)
    release = re.search(r"v(\d+)\.(\d+)", run([command[0], "version"]).out)
    if release and not found["version"]:
        found["version"] = "2.0" if tuple(map(int, release.groups())) >= K0S_CONTAINERD_2_SINCE else "1.7"
    found["external"] = kubelet.socket_of((option(command, "cri-socket") or "").partition(":")[2])
    found["control_plane"] = "controller" in command
    main = read(K0S_CONFIG)
    if main is not None and main.splitlines()[:1] != [K0S_MARK]:
        binary = "{}/bin/containerd".format(option(command, "data-dir") or "/var/lib/k0s")
        files = containerd.config_files(K0S_CONFIG)
        return {**found, "files": files, "binary": binary if os.path.exists(binary) else None}
    others: List[str] = sorted(set(glob.glob(os.path.dirname(K0S_DROP_IN) + "/*.toml")) - {K0S_DROP_IN})
    return {
        **found,
        "files": [containerd.config_file(path) for path in others],
        "generated": K0S_CONFIG,
        "drop_in": containerd.config_file(K0S_DROP_IN),
    }


def microk8s(systemd: bool) -> Optional[Dict[str, Any]]:
    template = f"{MICROK8S_ARGS}/containerd-template.toml"
    if not os.path.exists(template):
        return None

    def arguments(program: str) -> List[str]:
        return units.words((read(f"{MICROK8S_ARGS}/{program}") or "").replace("${SNAP_COMMON}", MICROK8S_COMMON))

    socket_path = option(arguments("containerd"), "address", "a") or f"{MICROK8S_COMMON}/run/containerd.sock"
    found = containerd.survey(units.describe(MICROK8S_UNIT, systemd), socket_path)
    endpoint = kubelet.socket_of(option(arguments("kubelet"), "container-runtime-endpoint"))
    if yaml_value([f"{MICROK8S_SNAP}/meta/snap.yaml"], "confinement") == "strict":
        message = "This MicroK8s is strictly confined, so its containerd cannot run the host's NVIDIA runtime."
        found["obstacle"] = {"message": message, "fix": "Install MicroK8s from a classic channel."}
    return {
        **found,
        "version": found["version"] or containerd.version_of(f"{MICROK8S_SNAP}/bin/containerd"),
        "external": endpoint if endpoint != found["socket"] else None,
        "files": containerd.config_files(template),
        "generated": f"{MICROK8S_ARGS}/containerd.toml",
    }
