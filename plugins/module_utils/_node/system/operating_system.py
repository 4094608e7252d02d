"""The operating system, the firmware and systemd's units."""

import os
import shlex
import socket
from typing import Any, Dict, Optional

from ..shell import last_lines, read, read_word, run

OS_RELEASE_KEYS = ("ID", "ID_LIKE", "VERSION_ID", "VARIANT_ID", "OSTREE_VERSION", "PRETTY_NAME")
ID_FILES = {
    "boot_id": "/proc/sys/kernel/random/boot_id",
    "machine_id": "/etc/machine-id",
    "system_uuid": "/sys/class/dmi/id/product_uuid",
}

# "static" and "indirect" units are started by udev or another unit, and cannot be enabled.
STARTS_AT_BOOT = ("enabled", "static", "indirect", "alias", "generated")


def parse_assignments(text: str) -> Dict[str, str]:
    """The NAME=value lines of os-release and similar shell-style files."""
    values = {}
    for line in text.lstrip("\ufeff").splitlines():
        name, equals, value = line.strip().partition("=")
        if equals and name.isidentifier():
            try:
                values[name] = " ".join(shlex.split(value, comments=True))
            except ValueError:
                values[name] = value.strip("\"'")
    return values


def os_release() -> Dict[str, str]:
    return parse_assignments(read("/etc/os-release") or read("/usr/lib/os-release") or "")


def facts() -> Dict[str, Any]:
    release = os_release()
    environment = _environment()
    return {
        "hostname": socket.gethostname(),
        "ids": _ids(),
        "machine": os.uname().machine,
        "os": {key.lower(): release.get(key, "") for key in OS_RELEASE_KEYS},
        "environment": environment,
        "systemd": environment != "chroot" and os.path.isdir("/run/systemd/system"),
    }


def _ids() -> Dict[str, str]:
    """From the files that the kubelet reads, through cAdvisor, for its Node's status."""
    ids = {}
    for name, path in ID_FILES.items():
        try:
            ids[name] = read_word(path)
        except OSError:
            # Some firmware has no UUID to give, and only root may ask.
            ids[name] = ""
    return ids


def _environment() -> str:
    try:
        if not os.path.samefile("/", "/proc/1/root"):
            return "chroot"
    except FileNotFoundError:
        return "chroot"
    except PermissionError:
        pass
    marked = any(os.path.exists(marker) for marker in ("/.dockerenv", "/run/.containerenv"))
    return "container" if marked or read_word("/run/systemd/container") else "machine"


def unit(name: str, systemd: bool, *more: str) -> Dict[str, Any]:
    """`more` names further properties, which it has under systemd's names."""
    # is-enabled reads the unit files, so it also answers where systemd is not running.
    enablement = run(["systemctl", "is-enabled", name]).out.strip()
    wanted = ",".join(("ActiveState", "MainPID", *more))
    shown = run(["systemctl", "show", "--property=" + wanted, name]).out if systemd else ""
    properties = parse_assignments(shown)
    return {
        "enablement": enablement or "not-found",
        "active": properties.get("ActiveState") == "active",
        "pid": int(properties.get("MainPID", "0")),
        **{key: properties.get(key) for key in more},
    }


def unit_with_log(name: str, systemd: bool) -> Dict[str, Any]:
    found = unit(name, systemd)
    is_troubled = systemd and found["enablement"] != "not-found" and not found["active"]
    return dict(found, log=unit_log(name) if is_troubled else None)


def unit_log(name: str) -> Optional[str]:
    """The unit's last errors, or failing that its last lines."""
    lines = run(["journalctl", "--unit", name, "--boot", "--lines=150", "--output=cat", "--quiet"]).out.splitlines()
    telling = [line for line in lines if "level=info" not in line]
    return last_lines("\n".join(line[:400] for line in telling or lines)) or None
