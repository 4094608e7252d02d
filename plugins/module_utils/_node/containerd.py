"""The container runtime: its files on disk, and what the live daemon offers."""

import glob
import hashlib
import os
import re
from typing import Any, Dict, List, Optional

from . import cri, system, toml_secrets
from .shell import NodeError, read, read_bytes, run, which

UNIT = "containerd.service"
DEFAULT_CONFIG = "/etc/containerd/config.toml"
DEFAULT_SOCKET = "/run/containerd/containerd.sock"

# A socket that exists tells which of these is in use; their folders can outlive them.
OTHER_RUNTIMES = {
    "/run/k3s/containerd/containerd.sock": "k3s or RKE2",
    "/run/k0s/containerd.sock": "k0s",
    "/var/snap/microk8s/common/run/containerd.sock": "MicroK8s",
    "/run/crio/crio.sock": "CRI-O",
}


def facts(systemd: bool) -> Dict[str, Any]:
    unit = system.unit(UNIT, systemd)
    arguments = (read("/proc/{}/cmdline".format(unit["pid"])) or "").split("\0")
    binary = os.path.realpath("/proc/{}/exe".format(unit["pid"]))
    if not unit["active"] or os.path.basename(binary) != "containerd" or not os.path.exists(binary):
        binary = which("containerd") or ""
    version = re.search(r" v?(\d+\.\d+\.\d+)", run([binary, "--version"]).out) if binary else None
    files = _config_files(_option(arguments, "config") or DEFAULT_CONFIG)
    socket_path = _option(arguments, "address") or _configured_socket(files[0]["text"]) or DEFAULT_SOCKET
    found: Dict[str, Any] = {
        "other": next((name for path, name in OTHER_RUNTIMES.items() if os.path.exists(path)), None),
        "binary": binary or None,
        "version": version.group(1) if version else None,
        "active": unit["active"],
        "socket": socket_path,
        "files": files,
        "live": None,
        "error": None,
    }
    if unit["active"]:
        try:
            found["live"] = live(socket_path)
        except NodeError as error:
            found["error"] = f"{error}\n{last_words()}".strip()
    return found


def last_words() -> str:
    return toml_secrets.hide(system.unit_log(UNIT) or "")[0]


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
    return {
        "handlers": handlers,
        "default": config["containerd"]["defaultRuntimeName"],
        "cdi": bool(config.get("enableCDI")),
    }


def checksum(data: Optional[bytes]) -> str:
    return hashlib.sha256(data or b"").hexdigest()


def _option(arguments: List[str], name: str) -> Optional[str]:
    words = [word for argument in arguments for word in argument.split("=", 1)]
    flags = ("--" + name, "-" + name, "-" + name[0])
    return next((value for flag, value in zip(words, words[1:]) if flag in flags), None)


def _configured_socket(text: str) -> Optional[str]:
    match = re.search(r"""(?m)^\s*\[grpc\][^\[]*?^\s*address\s*=\s*["']([^"']+)""", text)
    return match.group(1) if match else None


def imported_patterns(text: str) -> List[str]:
    match = re.search(r"(?m)^[\s\ufeff]*imports\s*=\s*\[([^\]]*)", re.sub(r"#.*", "", text))
    return re.findall(r"""["']([^"']+)["']""", match.group(1)) if match else []


def _config_files(main: str) -> List[Dict[str, Any]]:
    """The main file and its imports, in the order that containerd loads them."""
    queue = [main]
    files = []
    for path in queue:
        data = read_bytes(path)
        text = (data or b"").decode(errors="replace")
        files.append({"path": path, "checksum": checksum(data), "text": toml_secrets.hide(text)[0]})
        for pattern in imported_patterns(text):
            matches = sorted(glob.glob(os.path.normpath(os.path.join(os.path.dirname(path), pattern))))
            queue.extend(match for match in matches if match not in queue)
    return files
