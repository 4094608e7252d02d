"""The record on a node of what this collection installed there."""

from __future__ import annotations

import json
from collections.abc import Mapping
from dataclasses import asdict, dataclass
from typing import Any

from ...module_utils._node import paths, record_format
from .facts import NodeFacts
from .findings import Blocked, Finding


@dataclass(frozen=True)
class Record:
    version: str
    packages: dict[str, str]
    kernel_module: str | None = None
    # Records without these keys come from NVIDIA's repository, which was the only source.
    source: str = "nvidia"
    prebuilt: bool = False
    fabric: str | None = None
    # The packages that were here before the first install. Earlier releases did not note them.
    found: dict[str, str] | None = None

    @property
    def branch(self) -> str:
        return self.version.partition(".")[0]

    def text(self) -> str:
        return json.dumps({"format": paths.RECORD_FORMAT, **asdict(self)}, indent=2, sort_keys=True) + "\n"


def is_same_build(one: Mapping[str, object], other: Mapping[str, object]) -> bool:
    """Each has the fields of a record, of the desired packages or of a locked set."""
    return all(one[key] == other[key] for key in ("version", "kernel_module", "source", "prebuilt"))


def from_data(data: dict[str, Any]) -> Record:
    added = {key: data[key] for key in ("kernel_module", "source", "prebuilt", "fabric", "found") if key in data}
    return Record(str(data["version"]), dict(data["packages"]), **added)


def load(facts: NodeFacts, name: str) -> dict[str, Any] | None:
    """Any record in /var/lib/gpufleet, by its file's name. Raises Blocked."""
    text = facts["files"].get(paths.RECORD.format(name))
    try:
        return None if text is None else record_format.parse(name, text)
    except record_format.UnreadableRecord as error:
        raise Blocked(Finding("record_unreadable", error.message, error.fix)) from error


def read(facts: NodeFacts, component: str) -> Record | None:
    data = load(facts, component)
    return from_data(data) if data else None
