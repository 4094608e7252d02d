"""The package facts of a made-up host, and its repositories' answers."""

from __future__ import annotations

from typing import Any

from ansible_collections.gpufleet.nvidia.plugins.module_utils._node import paths
from ansible_collections.gpufleet.nvidia.plugins.module_utils._node.facts import storage
from ansible_collections.gpufleet.nvidia.plugins.module_utils._node.packages.managers import FAMILIES

DRIVER_VERSION, TOOLKIT_VERSION = "580.178.04", "1.20.0"


def facts(system: str) -> dict[str, Any]:
    manager = next((name for name, family in FAMILIES.items() if system.split()[0] in family), None)
    nothing: dict[str, Any] = {"installed": {}, "sources": {}, "files": {}, "kernel_packages": {}, "stored": []}
    idle: dict[str, Any] = {"is_readable": True, "unfinished": {}, "lock": None}
    room = {"unwritable": {}, "free_bytes": dict.fromkeys([paths.STATE_DIR, storage.BOOT], 2**30), "initramfs_bytes": 0}
    return {"packages": {"manager": manager, **nothing, **idle}, "compilers": {}, "storage": room}


def answer(request: dict[str, Any]) -> Any:
    """From a repository that has what is asked for."""
    if "rehearse" in request:
        return {"removals": request["uninstall"]}
    version = request["version"] or (DRIVER_VERSION if request["component"] == "driver" else TOOLKIT_VERSION)
    members = dict.fromkeys(request["packages"], f"{version}-1")
    found = {"key": "example key", "version": version, "headers": request["headers"]}
    found |= {"way_back": request["way_back"], "unobtainable": [], "foreign": [], "shortages": []}
    return found | {"members": members, "installs": members, "removals": [], "held": []}
