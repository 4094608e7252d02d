"""containerd: its files on disk, and what the live daemon offers."""

import glob
import hashlib
import os
import re
from typing import Any, Callable, Dict, List, Optional

from ..network import state as network_state
from ..shell import NodeError, read_bytes, run, which
from ..system import cri
from . import toml_read, toml_secrets, units
from .units import option

UNIT = "containerd.service"
DEFAULT_CONFIG = "/etc/containerd/config.toml"
DEFAULT_SOCKET = "/run/containerd/containerd.sock"
# Config version 4 moved the first into the second.
SOCKET_KEYS = (("grpc", "address"), ("plugins", "io.containerd.server.v1.grpc", "address"))
# Before these patch releases, a relative import with a * starts at the daemon's working directory (resolveImports).
RELATIVE_GLOBS_SINCE = {"1.6": 29, "1.7": 16}


def facts(systemd: bool) -> Dict[str, Any]:
    """The containerd of containerd.service, which need not be the kubelet's."""
    unit = units.describe(UNIT, systemd)
    arguments = units.command_line(unit["pid"]) if unit["active"] else units.start_command(UNIT)
    binary = os.path.realpath("/proc/{}/exe".format(unit["pid"]))
    if unit["active"] and os.path.basename(binary) == "containerd" and os.path.exists(binary):
        version = _live_version(option(arguments, "address", "a") or DEFAULT_SOCKET, unit["pid"]) or version_of(binary)
    else:
        binary = which("containerd") or ""
        version = version_of(binary)
    series, _separator, patch = (version or "0.0.0").rpartition(".")
    globs_from = "/" if int(patch) < RELATIVE_GLOBS_SINCE.get(series, 0) else None
    files = config_files(option(arguments, "config", "c") or DEFAULT_CONFIG, globs_from)
    socket_path = option(arguments, "address", "a") or _configured_socket(files) or DEFAULT_SOCKET
    return {**survey(unit, socket_path), "binary": binary or None, "version": version, "files": files}


def live(socket_path: str) -> Dict[str, Any]:
    """A projection, because the whole configuration holds registry credentials."""
    config = cri.live_config(socket_path)
    handlers = {}
    for name, runtime in (config["containerd"].get("runtimes") or {}).items():
        options = runtime.get("options") or {}
        handlers[name] = {
            "type": runtime.get("runtimeType", ""),
            "binary": options.get("BinaryName", ""),
            "systemd_cgroup": bool(options.get("SystemdCgroup")),
        }
    cdi = config.get("enableCDI")
    if cdi is None:
        # Before 1.7 there is no CDI. From 2.4 there is no switch for it.
        cdi = not cri.version(socket_path).startswith("1.")
    return {
        "handlers": handlers,
        "default": config["containerd"]["defaultRuntimeName"],
        "cdi": bool(cdi),
        "selinux": bool(config.get("enableSelinux")),
        "cgroup_driver": cri.cgroup_driver(socket_path),
    }


def survey(unit: Dict[str, Any], socket_path: str, ask: Callable[[str], Dict[str, Any]] = live) -> Dict[str, Any]:
    """The facts that every runtime has. _model/runtime_facts.py describes them."""
    found: Dict[str, Any] = {
        **dict.fromkeys(("binary", "version", "live", "error", "external", "generated", "drop_in", "obstacle")),
        **{key: unit[key] for key in ("active", "enabled", "kill_mode")},
        "unit": unit["name"],
        "socket": os.path.realpath(socket_path),
        "control_plane": False,
        "files": [],
        "model": {},
        "proxy": network_state.shown_proxy(unit["name"], socket_path) if unit["active"] else None,
    }
    if unit["active"]:
        try:
            found.update(live=ask(socket_path), version=cri.version(socket_path))
        except NodeError as error:
            found["error"] = "{}\n{}".format(error, units.last_words(unit["name"])).strip()
    return found


def _live_version(socket_path: str, pid: int) -> Optional[str]:
    """To start the program only for its version costs more than any other fact."""
    try:
        version = re.match(r"\d+\.\d+\.\d+", cri.version(socket_path) if cri.server_pid(socket_path) == pid else "")
    except NodeError:
        return None
    return version.group() if version else None


def version_of(binary: str) -> Optional[str]:
    version = re.search(r" v?(\d+\.\d+\.\d+)", run([binary, "--version"]).out) if binary else None
    return version.group(1) if version else None


def checksum(data: Optional[bytes]) -> str:
    return hashlib.sha256(data or b"").hexdigest()


def _configured_socket(files: List[Dict[str, Any]]) -> Optional[str]:
    configs = (toml_read.load_or_empty(file["text"]) for file in reversed(files))
    sockets = (toml_read.lookup(config, *key) for config in configs for key in SOCKET_KEYS)
    return next((path for path in sockets if path and isinstance(path, str)), None)


def imported_patterns(text: str) -> List[str]:
    match = re.search(r"(?m)^[\s\ufeff]*imports\s*=\s*\[([^\]]*)", re.sub(r"#.*", "", text))
    return re.findall(r"""["']([^"']+)["']""", match.group(1)) if match else []


def config_file(path: str) -> Dict[str, Any]:
    data = read_bytes(path)
    text = (data or b"").decode(errors="replace")
    return {"path": path, "checksum": checksum(data), "text": toml_secrets.hide(text)[0]}


def config_files(main: str, globs_from: Optional[str] = None) -> List[Dict[str, Any]]:
    """The main file and its imports, in the order that containerd loads them."""
    queue = [main]
    files = []
    for path in queue:
        files.append(config_file(path))
        for pattern in imported_patterns(files[-1]["text"]):
            folder = globs_from if globs_from and "*" in pattern else os.path.dirname(path)
            matches = sorted(glob.glob(os.path.normpath(os.path.join(folder, pattern))))
            queue.extend(match for match in matches if match not in queue)
    return files
