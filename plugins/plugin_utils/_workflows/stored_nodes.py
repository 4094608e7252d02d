"""The survey's Nodes, in files of the run. In a variable, each host's every task would parse all of them."""

from __future__ import annotations

import hashlib
import json
from collections.abc import Iterator, Mapping
from functools import cached_property
from pathlib import Path

from .._model.facts import ClusterNode

ALL = "all"


def _file(folder: Path, name: str) -> Path:
    """A Node's name may be as long as a file's."""
    return folder / hashlib.sha256(name.encode()).hexdigest()


def store(folder: Path, nodes: Mapping[str, ClusterNode]) -> None:
    (folder / ALL).write_text(json.dumps(nodes))
    for name, node in nodes.items():
        _file(folder, name).write_text(json.dumps(node))


def read_all(folder: Path) -> dict[str, ClusterNode]:
    return dict(json.loads((folder / ALL).read_text()))


class OnDemand(Mapping[str, ClusterNode]):
    """Only to go through them reads them all."""

    def __init__(self, folder: Path) -> None:
        self.folder, self._read = folder, dict[str, ClusterNode]()

    def __getitem__(self, name: str) -> ClusterNode:
        if name not in self._read and name and (file := _file(self.folder, name)).exists():
            self._read[name] = json.loads(file.read_text())
        return self._read[name]

    @cached_property
    def _names(self) -> list[str]:
        self._read = read_all(self.folder) | self._read
        return list(self._read)

    def __iter__(self) -> Iterator[str]:
        return iter(self._names)

    def __len__(self) -> int:
        return len(self._names)

    def __or__(self, other: Mapping[str, ClusterNode]) -> dict[str, ClusterNode]:
        return {**self, **other}
