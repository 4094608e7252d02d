"""The one file that gives each kind of runtime the nvidia handler, and its new text."""

from __future__ import annotations

import contextlib
import functools
import re
from collections.abc import Iterator
from dataclasses import dataclass, replace

from ....module_utils._node.runtime.toml_read import lookup, merged
from ..._model.findings import Blocked, Finding
from ..._model.runtime_facts import ConfigFile, Runtime
from . import containerd_config as config
from . import toml_edit
from .toml_edit import Table

HEADER = "# Written by gpufleet.nvidia, which overwrites changes.\n"
K0S_UPGRADE_NOTE = "# k0s 1.36 does not start with this file. Delete it for that upgrade, then run gpu_runtime again.\n"
# Each would make CRI-O run another program than runtime_path.
CRIO_NOT_COPIED = ("platform_runtime_paths", "inherit_default_runtime", "runtime_config_path")


@dataclass(frozen=True)
class DesiredHandler:
    binary: str
    systemd_cgroup: bool | None
    as_default: bool


Edit = tuple[ConfigFile, str]


def edit(kind: str, runtime: Runtime, desired: DesiredHandler) -> Edit:
    drop_in = runtime["drop_in"]
    for file in runtime["files"]:
        with _editing(file):
            toml_edit.load(file["text"])
    with _editing(drop_in or runtime["files"][0]):
        if not drop_in:
            return _site_file(runtime, desired)
        # gpu_runtime_default=false leaves the default as it is, even where an earlier run set it.
        if re.search(r"(?m)^default.runtime\w* ?[=:]", drop_in["text"]):
            desired = replace(desired, as_default=True)
        return drop_in, {"crio": _crio, "k0s": _k0s}.get(kind, _rancher)(runtime, desired)


@contextlib.contextmanager
def _editing(file: ConfigFile) -> Iterator[None]:
    try:
        yield
    except ValueError as error:
        message = f"Cannot edit {file['path']}: {error}."
        raise Blocked(Finding("runtime_config", message, "Correct that first.")) from error


def _with_nvidia(text: str, runtime: Runtime, desired: DesiredHandler, schema: int, effective: Table) -> str:
    handlers = lookup(effective, "containerd", "runtimes")
    names = list(handlers) if isinstance(handlers, dict) else []
    # False is the default, and worth a line only where a copied handler would say otherwise.
    mentions_systemd = any(lookup(handlers, name, "options", "SystemdCgroup") for name in names)
    return config.with_nvidia(
        text,
        runtime["version"] or "",
        desired.systemd_cgroup if desired.systemd_cgroup or mentions_systemd else None,
        version=schema,
        binary=desired.binary,
        as_default=desired.as_default,
        effective=_without_secrets(effective),
    )


def _without_secrets(table: Table) -> Table:
    """A placeholder means something only in the file that it came from."""
    return {
        key: _without_secrets(value) if isinstance(value, dict) else value
        for key, value in table.items()
        if isinstance(value, dict) or "<hidden " not in str(value)
    }


def _site_file(runtime: Runtime, desired: DesiredHandler) -> Edit:
    """containerd's own files, MicroK8s's template, or the file of a k0s whose site has taken it over."""
    texts = [file["text"] for file in runtime["files"]]
    index, schema, effective = config.file_in_charge(texts, runtime["version"] or "")
    file = runtime["files"][index]
    with _editing(file):
        return file, _with_nvidia(file["text"], runtime, desired, schema, effective)


def _k0s(runtime: Runtime, desired: DesiredHandler) -> str:
    """k0s merges its drop-ins key by key, into defaults that have runc."""
    schema = config.schema_version("", runtime["version"] or "")
    tables = [config.cri_table(file["text"], schema) or {} for file in runtime["files"]]
    defaults = {"containerd": {"runtimes": {"runc": {"runtime_type": config.RUNC_SHIM}}}}
    text = _with_nvidia("", runtime, desired, schema, functools.reduce(merged, tables, defaults))
    return HEADER + (K0S_UPGRADE_NOTE if schema == 2 else "") + text


def _crio(runtime: Runtime, desired: DesiredHandler) -> str:
    """A copy of the default handler, since CRI-O does not start if it cannot find a handler's conmon."""
    handler = {key: value for key, value in runtime["model"].items() if key not in CRIO_NOT_COPIED}
    handler |= {"runtime_path": desired.binary, "runtime_type": "oci"}
    default = {"default_runtime": "nvidia"} if desired.as_default else {}
    return HEADER + toml_edit.edit("", {"crio": {"runtime": default | {"runtimes": {"nvidia": handler}}}})


def _rancher(_runtime: Runtime, desired: DesiredHandler) -> str:
    """k3s and RKE2 add the handler themselves, when they find its program at start."""
    return f"{HEADER}default-runtime: nvidia\n" if desired.as_default else ""
