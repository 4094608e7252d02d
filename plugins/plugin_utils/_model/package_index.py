"""The lock file's section on packages: one repository for each kind of system. docs/formats.md describes it."""

from __future__ import annotations

import re
from typing import Any, TypedDict

from ...module_utils._node.packages.names import stored_name
from .findings import Blocked, Finding, unknown_format

FORMAT = 1
ENDINGS = {"apt": ".deb", "dnf": ".rpm"}
NAME = r"\w[\w.+~^-]*"


class File(TypedDict):
    # Below the repository's folder.
    path: str
    size: int
    sha256: str


class PackageFile(File):
    name: str
    version: str


class LockedSet(TypedDict):
    """A driver, a toolkit or OFED."""

    component: str
    version: str
    kernel_module: str | None
    source: str
    prebuilt: bool
    members: dict[str, str]
    # Those that it was exported from, and their kernels.
    hosts: list[str]
    kernels: list[str]


class Repository(TypedDict):
    manager: str
    sets: list[LockedSet]
    indexes: list[File]
    packages: list[PackageFile]


def system_name(release: dict[str, str], machine: str) -> str:
    """Also its repository's folder."""
    return re.sub(r"[^\w.]+", "-", "-".join(filter(None, [release["id"], release["version_id"], machine])))


def file_name(manager: str, name: str, version: str) -> str:
    return stored_name(name, version) + ENDINGS[manager]


def section(repositories: dict[str, Repository]) -> dict[str, Any]:
    return {"format": FORMAT, "repositories": repositories}


def repositories(found: dict[str, Any], origin: str) -> dict[str, Repository]:
    """Of a section, which may be empty. Raises Blocked."""
    if not found:
        return {}
    if found.get("format") != FORMAT:
        raise unknown_format(f"The section on packages in {origin}", found.get("format"), FORMAT)
    try:
        if all(re.fullmatch(NAME, name) and _is_sound(one) for name, one in found["repositories"].items()):
            return dict(found["repositories"])
    except (KeyError, TypeError, AttributeError):
        pass
    message = f"The section on packages in {origin} is damaged."
    raise Blocked(Finding("lock_unreadable", message, "Export and import again."))


def _is_sound(repository: Any) -> bool:
    """Its paths and versions end up in commands on the nodes."""
    forms = [(one["version"], r"\d+(\.\d+)+\S*") for one in repository["sets"]]
    forms += [(repository["manager"], "|".join(ENDINGS))]
    for one in repository["sets"]:
        forms += [(one["source"], "nvidia|distribution"), (one["kernel_module"] or "", "open|proprietary|")]
        forms += [(text, ".+") for text in (one["component"], *one["hosts"], *one["kernels"], *one["members"].values())]
        forms += [(repr(one["prebuilt"]), "True|False")]
    for file in [*repository["indexes"], *repository["packages"]]:
        forms += [(file["path"], f"(repodata/)?{NAME}"), (file["sha256"], "[0-9a-f]{64}"), (repr(file["size"]), r"\d+")]
    forms += [(file[key], NAME.replace(".", ".:")) for file in repository["packages"] for key in ("name", "version")]
    return all(re.fullmatch(form, text) for text, form in forms)
