"""The runtime facts of a made-up host."""

from __future__ import annotations

from typing import Any


def facts() -> dict[str, Any]:
    return {
        "toolkit": {"runtime_binary": None, "from_operator": False},
        "containerd": {
            "other": None,
            "binary": "/usr/bin/containerd",
            "version": "1.7.24",
            "active": True,
            "socket": "/run/containerd/containerd.sock",
            "files": [{"path": "/etc/containerd/config.toml", "checksum": "", "text": "version = 2\n"}],
            "live": {"handlers": {}, "default": "runc", "cdi": False},
            "error": None,
        },
    }
