"""What node_facts says of packages, and what resolving a request for them answers."""

from __future__ import annotations

from typing import TypedDict


class Package(TypedDict):
    version: str
    held: bool
    configured: bool


class Apt(TypedDict):
    packages: dict[str, Package]
    sources: dict[str, list[str]]


class PackageFacts(TypedDict):
    apt: Apt


class Answer(TypedDict, total=False):
    problem: str
    detail: str
    key: str | None
    version: str
    installs: dict[str, str]
    members: dict[str, str]
    headers: list[str]
    removals: list[str]
    held: list[str]
