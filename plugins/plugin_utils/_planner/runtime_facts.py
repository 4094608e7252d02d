"""What node_facts says of the container runtime and the toolkit's programs."""

from __future__ import annotations

from typing import Any, TypedDict


class Toolkit(TypedDict):
    runtime_binary: str | None
    from_operator: bool


class ConfigFile(TypedDict):
    path: str
    checksum: str
    text: str


class Containerd(TypedDict):
    other: str | None
    binary: str | None
    version: str | None
    active: bool
    socket: str
    files: list[ConfigFile]
    live: dict[str, Any] | None
    error: str | None


class RuntimeFacts(TypedDict):
    toolkit: Toolkit
    containerd: Containerd
