"""CRI-O: its files on disk, and what the live daemon offers."""

import os
import socket
from typing import Any, Dict, Iterator, Optional

from ..shell import NodeError, read, which
from ..system import cri
from . import containerd, toml_read, toml_secrets, units
from .toml_read import lookup
from .units import option

UNIT = "crio.service"
DEFAULT_CONFIG = "/etc/crio/crio.conf"
DEFAULT_DROP_INS = "/etc/crio/crio.conf.d"
DEFAULT_SOCKET = "/var/run/crio/crio.sock"
# The last file wins, and this sorts after the toolkit's own 99-nvidia.toml.
DROP_IN = "99-nvidia_gpufleet.conf"
OCI = (None, "", "oci")


def facts(systemd: bool) -> Optional[Dict[str, Any]]:
    unit = units.find(UNIT, "", systemd)
    if not unit and not which("crio"):
        return None
    unit = unit or units.describe(UNIT, systemd)
    arguments = units.command_line(unit["pid"])
    folder = option(arguments, "config-dir", "d") or DEFAULT_DROP_INS
    drop_in = os.path.join(folder, DROP_IN)
    site: Dict[str, Any] = {"default": None, "runtimes": {}}
    listen = obstacle = None
    for path in [option(arguments, "config", "c") or DEFAULT_CONFIG, *_files_in(folder)]:
        try:
            settings = toml_read.load(read(path) or "") if path != drop_in else {}
        except ValueError as error:
            obstacle = {"message": f"CRI-O reads {path}, where {error}.", "fix": "Correct it, or move it elsewhere."}
            continue
        listen = lookup(settings, "crio", "api", "listen") or listen
        site["default"] = lookup(settings, "crio", "runtime", "default_runtime") or site["default"]
        # A later file replaces a handler's whole table.
        site["runtimes"].update(lookup(settings, "crio", "runtime", "runtimes") or {})
    found = containerd.survey(unit, option(arguments, "listen") or listen or DEFAULT_SOCKET, live)
    models = [site["runtimes"].get(name) for name in ([site["default"]] if site["default"] else ["crun", "runc"])]
    model: Dict[str, Any] = next((table for table in models if table and table.get("runtime_type") in OCI), {})
    # The environment can name a proxy with its password.
    environment = [entry for entry in model.pop("monitor_env", []) if not toml_secrets.hide(entry)[1]]
    model.update({"monitor_env": environment} if environment else {})
    return {**found, "drop_in": containerd.config_file(drop_in), "model": model, "obstacle": obstacle}


def _files_in(folder: str) -> Iterator[str]:
    """CRI-O loads every file, whatever its name and however deep (UpdateFromPath in pkg/config)."""
    for name in sorted(os.listdir(folder)) if os.path.isdir(folder) else []:
        path = os.path.join(folder, name)
        yield from _files_in(path) if os.path.isdir(path) and not os.path.islink(path) else [path]


def live_config(socket_path: str) -> Dict[str, Any]:
    """CRI-O serves it over HTTP on its CRI socket. Handlers that it rejected at start are left out."""
    # With TLS and e-mail headers it is slow to import, and most nodes have no CRI-O.
    import http.client

    cri.version(socket_path)
    connection = http.client.HTTPConnection("crio")
    try:
        with socket.socket(socket.AF_UNIX) as connection.sock:
            connection.sock.settimeout(10)
            connection.sock.connect(socket_path)
            connection.request("GET", "/config")
            reply = connection.getresponse()
            if reply.status != 200:
                raise NodeError(f"CRI-O answers a request for its configuration with status {reply.status}")
            return toml_read.load(reply.read().decode(errors="replace"))
    except (OSError, ValueError, http.client.HTTPException) as error:
        raise NodeError(f"cannot read CRI-O's configuration from {socket_path}: {error}") from error


def live(socket_path: str) -> Dict[str, Any]:
    runtime = lookup(live_config(socket_path), "crio", "runtime") or {}
    handlers = {
        name: {
            "type": handler.get("runtime_type") or "oci",
            "binary": handler.get("runtime_path", ""),
            "systemd_cgroup": runtime.get("cgroup_manager") == "systemd",
        }
        for name, handler in runtime.get("runtimes", {}).items()
    }
    return {
        "handlers": handlers,
        "default": runtime.get("default_runtime"),
        "cdi": True,
        "selinux": bool(runtime.get("selinux")),
        "cgroup_driver": None,
    }
