"""What node_facts says of packages, and what resolving a request for them answers."""

from __future__ import annotations

from typing import TypedDict

from .package_index import Repository


class Package(TypedDict):
    version: str
    held: bool
    configured: bool


class KernelPackage(TypedDict):
    name: str
    version: str


class Locked(TypedDict):
    """What a lock file has for one host."""

    host: str
    is_used: bool
    url: str | None
    system: str
    systems: list[str]
    repository: Repository | None


class LockHolder(TypedDict):
    path: str
    pid: int
    program: str


class Compiler(TypedDict):
    program: str
    is_installed: bool


class Storage(TypedDict):
    # Of the places that steps may write to, those that cannot be written, each with the reason.
    unwritable: dict[str, str]
    free_bytes: dict[str, int]
    # Of the largest image.
    initramfs_bytes: int


class Additions(TypedDict, total=False):
    """Made on the controller."""

    locked: Locked


class Packages(Additions):
    # None where the system's own is unknown or missing.
    manager: str | None
    installed: dict[str, Package]
    is_readable: bool
    # dpkg's state of every half-installed package, also of those that `installed` leaves out.
    unfinished: dict[str, str]
    lock: LockHolder | None
    # Digests of the repositories' locations, by file.
    sources: dict[str, list[str]]
    # Our own repository definitions and keys.
    files: dict[str, str | None]
    kernel_packages: dict[str, KernelPackage]
    # The driver's package files on the node, by their stored_name.
    stored: list[str]


class Shortage(TypedDict):
    path: str
    needed: int
    free: int


class PackageFacts(TypedDict):
    packages: Packages
    # By kernel, where its configuration says.
    compilers: dict[str, Compiler]
    storage: Storage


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
    # The last known good packages that the change displaces, and the names of those whose files cannot be had.
    way_back: dict[str, str]
    unobtainable: list[str]
    # Installed driver packages of other architectures, which the store does not hold.
    foreign: list[str]
    shortages: list[Shortage]
