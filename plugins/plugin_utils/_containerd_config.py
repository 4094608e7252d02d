"""Add the nvidia handler and CDI to a containerd configuration, keeping all else as it is."""

from __future__ import annotations

import re
from typing import Any

from . import _toml_edit

NVIDIA_RUNTIME = "/usr/bin/nvidia-container-runtime"
RUNC_SHIM = "io.containerd.runc.v2"
CDI_SINCE = (1, 7)
CDI_BY_DEFAULT_SINCE = (2, 0)
# Before this, an imported file replaces a plugin's whole table (cmd/containerd/server/config).
IMPORTS_MERGE_SINCE = (2, 0)

# Config version: the plugin that holds the runtimes, and the first containerd that reads that version.
SCHEMAS = {
    1: ("cri", (1, 0)),
    2: ("io.containerd.grpc.v1.cri", (1, 3)),
    3: ("io.containerd.cri.v1.runtime", (2, 0)),
    4: ("io.containerd.cri.v1.runtime", (2, 3)),
}


class ConfigError(ValueError):
    pass


def release(containerd_version: str) -> tuple[int, int]:
    match = re.search(r"(\d+)\.(\d+)", containerd_version)
    if not match:
        raise ConfigError(f"{containerd_version!r} is not a containerd version such as 1.7.24")
    return int(match[1]), int(match[2])


def _parse(text: str) -> dict[str, Any]:
    try:
        return _toml_edit.load(text)
    except ValueError as error:
        raise ConfigError(str(error)) from error


def schema_version(text: str, containerd_version: str) -> int:
    """From the file: containerd's dump shows the version that it migrated to, not the one that it reads."""
    data = _parse(text)
    running = release(containerd_version)
    version = data.get("version", 1) if data else (3 if running >= SCHEMAS[3][1] else 2)
    if not isinstance(version, int) or version not in SCHEMAS or running < SCHEMAS[version][1]:
        raise ConfigError(f"containerd {containerd_version} does not read config version {version!r}")
    return version


def has_cri_table(text: str, version: int) -> bool:
    return SCHEMAS[version][0] in _parse(text).get("plugins", {})


def has_handler(text: str, version: int) -> bool:
    return "nvidia" in _table_at(_parse(text), ["plugins", SCHEMAS[version][0], "containerd", "runtimes"])


def _table_at(data: dict[str, Any], path: list[str]) -> dict[str, Any]:
    for depth, key in enumerate(path, start=1):
        data = data.setdefault(key, {})
        if not isinstance(data, dict):
            raise ConfigError(f"{'.'.join(path[:depth])} is not a table")
    return data


def _handler(runtimes: dict[str, Any], default_name: str, binary: str, systemd_cgroup: bool | None) -> dict[str, Any]:
    """A copy of the runc-like runtime that pods use now, so that its cgroup driver and limits carry over."""
    candidates = (runtimes.get(name) for name in ("nvidia", default_name, "runc", "crun"))
    model: dict[str, Any] = next(
        (
            found
            for found in candidates
            if isinstance(found, dict) and "runc" in (found.get("runtime_type") or RUNC_SHIM)
        ),
        {},
    )
    options = dict(model.get("options", {}), BinaryName=binary)
    if systemd_cgroup is None:
        systemd_cgroup = runtimes.get(default_name, {}).get("options", {}).get("SystemdCgroup")
    if systemd_cgroup is not None:
        options["SystemdCgroup"] = systemd_cgroup
    return model | {"runtime_type": model.get("runtime_type") or RUNC_SHIM, "options": options}


def with_nvidia(
    text: str,
    containerd_version: str,
    systemd_cgroup: bool | None = None,
    *,
    version: int | None = None,
    binary: str = NVIDIA_RUNTIME,
    as_default: bool = False,
) -> str:
    """`version` is the main file's, when the text is one of its imports."""
    wanted = _parse(text)
    version = version or schema_version(text, containerd_version)
    if not wanted:
        wanted["version"] = version
    plugin = SCHEMAS[version][0]
    if {"cri", plugin, SCHEMAS[2][0]} & set(wanted.get("disabled_plugins", [])):
        raise ConfigError("it lists the CRI plugin in disabled_plugins, so Kubernetes cannot use this containerd")

    runtimes = _table_at(wanted, ["plugins", plugin, "containerd", "runtimes"])
    cri = wanted["plugins"][plugin]
    default_name = cri["containerd"].get("default_runtime_name", "runc")
    # In 1.x, naming any runtime drops the built-in runc, and the CRI plugin then fails to load.
    if release(containerd_version) < (2, 0) and not runtimes:
        runtimes["runc"] = {"runtime_type": RUNC_SHIM}
    before = runtimes.get("nvidia")
    runtimes["nvidia"] = _handler(runtimes, default_name, binary, systemd_cgroup)
    if as_default:
        cri["containerd"]["default_runtime_name"] = "nvidia"
    # Spelling out a default is not worth a restart of its own.
    is_complete = release(containerd_version) >= CDI_BY_DEFAULT_SINCE and before == runtimes["nvidia"]
    if release(containerd_version) >= CDI_SINCE and not cri.get("enable_cdi", is_complete):
        cri["enable_cdi"] = True
    try:
        return _toml_edit.edit(text, wanted)
    except ValueError as error:
        raise ConfigError(str(error)) from error
