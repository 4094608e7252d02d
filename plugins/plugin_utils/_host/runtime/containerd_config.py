"""Add the nvidia handler and CDI to a containerd configuration, keeping all else as it is. Raises ValueError."""

from __future__ import annotations

import functools
import re
from typing import Any

from ....module_utils._node.runtime.toml_read import lookup, merged
from .toml_edit import Table, edit, load, revert

NVIDIA_RUNTIME = "/usr/bin/nvidia-container-runtime"
RUNC_SHIM = "io.containerd.runc.v2"
# What is set in a handler that was there already.
HANDLER_KEYS = ("BinaryName", "SystemdCgroup", "runtime_type")
CDI_SINCE = (1, 7)
CDI_BY_DEFAULT_SINCE = (2, 0)
# These two are from RELEASES.md. The first is where enable_cdi went.
CDI_ALWAYS_SINCE = (2, 4)
SHIMS_REMOVED_IN = {"io.containerd.runc.v1": (2, 0), "io.containerd.runtime.v1.linux": (2, 0)}
# A later release gets the rules of this one.
NEWEST = (2, 4)
# Before this, an imported file replaces a plugin's whole table (cmd/containerd/server/config).
IMPORTS_MERGE_SINCE = (2, 0)
# Before this, containerd 2 migrates its files once, after merging them. Keys of an older version than the newest file's
# are then lost, and a file without a version counts as version 3 (LoadConfig, v2.0.0 to v2.2.7).
MIGRATES_EACH_FILE_SINCE = (2, 3)

# Config version: the plugin that holds the runtimes, and the first containerd that reads that version.
SCHEMAS = {
    1: ("cri", (1, 0)),
    2: ("io.containerd.grpc.v1.cri", (1, 3)),
    3: ("io.containerd.cri.v1.runtime", (2, 0)),
    4: ("io.containerd.cri.v1.runtime", (2, 3)),
}


def release(containerd_version: str) -> tuple[int, int]:
    match = re.search(r"(\d+)\.(\d+)", containerd_version)
    if not match:
        raise ValueError(f"{containerd_version!r} is not a containerd version such as 1.7.24")
    return int(match[1]), int(match[2])


def lacks_shim(containerd_version: str, runtime_type: str) -> bool:
    return runtime_type in SHIMS_REMOVED_IN and release(containerd_version) >= SHIMS_REMOVED_IN[runtime_type]


def schema_version(text: str, containerd_version: str) -> int:
    """From the file: containerd's dump shows the version that it migrated to, not the one that it reads."""
    data = load(text)
    running = release(containerd_version)
    version = data.get("version", 1) if data else (3 if running >= SCHEMAS[3][1] else 2)
    if isinstance(version, int) and version > max(SCHEMAS) and running > NEWEST:
        return max(SCHEMAS)
    if not isinstance(version, int) or version not in SCHEMAS or running < SCHEMAS[version][1]:
        raise ValueError(f"containerd {containerd_version} does not read config version {version!r}")
    return 3 if "version" not in data and _migrates_once(containerd_version) else version


def _migrates_once(containerd_version: str) -> bool:
    return IMPORTS_MERGE_SINCE <= release(containerd_version) < MIGRATES_EACH_FILE_SINCE


def disables_cri(text: str) -> bool:
    try:
        disabled = load(text).get("disabled_plugins")
    except ValueError:
        return False
    return isinstance(disabled, list) and any(plugin in disabled for plugin, _since in SCHEMAS.values())


def cri_table(text: str, version: int) -> Table | None:
    table = lookup(load(text), "plugins", SCHEMAS[version][0])
    return table if isinstance(table, dict) else None


def file_in_charge(texts: list[str], containerd_version: str) -> tuple[int, int, Table]:
    """Which of a main file and its imports has the last word on the handler, its schema, and the merged CRI table."""
    main = schema_version(texts[0], containerd_version)
    if release(containerd_version) < IMPORTS_MERGE_SINCE:
        index = max((index for index, text in enumerate(texts) if cri_table(text, main) is not None), default=0)
        return index, main, cri_table(texts[index], main) or {}
    versions = [schema_version(text, containerd_version) if "version" in load(text) else main for text in texts]
    heeded = [
        index
        for index, version in enumerate(versions)
        if version == max(versions) or not _migrates_once(containerd_version)
    ]
    tables = {index: table for index in heeded if (table := cri_table(texts[index], versions[index])) is not None}
    index = max((index for index, table in tables.items() if _can_override_us(table)), default=heeded[0])
    return index, versions[index], functools.reduce(merged, tables.values(), {})


def _can_override_us(cri: Table) -> bool:
    keys = (["enable_cdi"], ["containerd", "default_runtime_name"], ["containerd", "runtimes", "nvidia"])
    return any(lookup(cri, *key) is not None for key in keys)


def _table_at(data: Table, path: list[str]) -> Table:
    for depth, key in enumerate(path, start=1):
        data = data.setdefault(key, {})
        if not isinstance(data, dict):
            raise ValueError(f"{'.'.join(path[:depth])} is not a table")
    return data


def _handler(runtimes: Table, default_name: str, binary: str, systemd_cgroup: bool | None) -> Table:
    """A copy of the runc-like runtime that pods use now, so that its cgroup driver and limits carry over."""
    candidates = (runtimes.get(name) for name in ("nvidia", default_name, "runc", "crun"))
    tables = (found for found in candidates if isinstance(found, dict))
    model: Table = next((found for found in tables if "runc" in (found.get("runtime_type") or RUNC_SHIM)), {})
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
    effective: Table | None = None,
) -> str:
    """When the text is one of several files, `version` is its schema, and `effective` the CRI table of them all."""
    wanted = load(text)
    version = version or schema_version(text, containerd_version)
    if not wanted:
        wanted["version"] = version
    plugin = SCHEMAS[version][0]
    if disables_cri(text):
        raise ValueError("it lists the CRI plugin in disabled_plugins, so Kubernetes cannot use this containerd")

    runtimes = _table_at(wanted, ["plugins", plugin, "containerd", "runtimes"])
    cri = wanted["plugins"][plugin]
    whole = merged(effective or {}, cri)
    known = dict(_table_at(whole, ["containerd", "runtimes"]))
    # In 1.x, naming any runtime drops the built-in runc, and the CRI plugin then fails to load.
    if release(containerd_version) < (2, 0) and not known:
        runtimes["runc"] = {"runtime_type": RUNC_SHIM}
    handler = _handler(known, whole["containerd"].get("default_runtime_name", "runc"), binary, systemd_cgroup)
    if lacks_shim(containerd_version, handler["runtime_type"]):
        handler["runtime_type"] = RUNC_SHIM
    runtimes["nvidia"] = handler
    if as_default:
        cri["containerd"]["default_runtime_name"] = "nvidia"
    # Spelling out a default is not worth a restart of its own.
    is_complete = release(containerd_version) >= CDI_BY_DEFAULT_SINCE and known.get("nvidia") == handler
    if CDI_SINCE <= release(containerd_version) < CDI_ALWAYS_SINCE and not whole.get("enable_cdi", is_complete):
        cri["enable_cdi"] = True
    return edit(text, wanted)


def _put_back(table: Table, old: Any, key: str) -> None:
    if lookup(old, key) is None:
        table.pop(key, None)
    # A placeholder means something only in the text that it came from.
    elif "<hidden " not in str(old[key]):
        table[key] = old[key]


def _prune(table: Table, old: Any, path: list[str]) -> None:
    """The tables on this path that were added, and are empty again."""
    if path and isinstance(table.get(path[0]), dict):
        _prune(table[path[0]], lookup(old, path[0]), path[1:])
        if not table[path[0]] and lookup(old, path[0]) is None:
            del table[path[0]]


def _undo_in(cri: Table, old: Any, keys: list[str]) -> None:
    section, old_section = cri.get("containerd", {}), lookup(old, "containerd")
    runtimes, old_runtimes = section.get("runtimes", {}), lookup(old_section, "runtimes")
    if isinstance(lookup(old_runtimes, "nvidia", "options"), dict) and "options" in runtimes.get("nvidia", {}):
        for key in ("BinaryName", "SystemdCgroup"):
            if key in keys:
                _put_back(runtimes["nvidia"]["options"], old_runtimes["nvidia"]["options"], key)
        if "runtime_type" in keys:
            _put_back(runtimes["nvidia"], old_runtimes["nvidia"], "runtime_type")
    elif "nvidia" in runtimes:
        _put_back(runtimes, old_runtimes, "nvidia")
    # In 1.x it must stay beside any handler that someone has added since.
    if not old_runtimes and runtimes == {"runc": {"runtime_type": RUNC_SHIM}}:
        runtimes.clear()
    if "enable_cdi" in keys and cri.get("enable_cdi") is True:
        _put_back(cri, old, "enable_cdi")
    if section.get("default_runtime_name") == "nvidia" and ("default_runtime_name" in keys or "nvidia" not in runtimes):
        _put_back(section, old_section, "default_runtime_name")


def without_nvidia(text: str, original: str, keys: list[str]) -> str:
    """Undo with_nvidia(), and keep all other edits. `keys` are the settings that it changed."""
    wanted, old = load(text), load(original)
    # The file may have been migrated to another config version since.
    plugins = [plugin for plugin, _since in SCHEMAS.values()]
    old_tables = [table for plugin in plugins if (table := lookup(old, "plugins", plugin))]
    for plugin in dict.fromkeys(plugins):
        if isinstance(cri := lookup(wanted, "plugins", plugin), dict):
            _undo_in(cri, lookup(old, "plugins", plugin) or next(iter(old_tables), {}), keys)
            _prune(wanted, old, ["plugins", plugin, "containerd", "runtimes"])
    if not old and list(wanted) == ["version"]:
        wanted = {}
    return revert(text, wanted, original)
