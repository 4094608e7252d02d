"""The shapes of what a removal reads of a host and of the cluster."""

from __future__ import annotations

from typing import TypedDict


class Original(TypedDict):
    """A runtime's file before our first edit of it."""

    path: str
    existed: bool
    # None if the copy is lost.
    text: str | None
    # The settings that we changed. Release 0.1 did not record them.
    keys: list[str] | None


class HostState(TypedDict):
    has_state: bool
    originals: list[Original]
    initramfs_pending: bool
    reboot_pending: bool
    gpu_users: list[str]
    # Files that the toolkit's package makes, and that were not there before.
    generated: list[str]
    # The installed packages that we brought, and those of them that nothing else needs.
    ours: list[str]
    removable: list[str]
    rpm_keys: dict[str, list[str]]


class Teardown(TypedDict):
    """What becomes of the cluster's objects once no node needs them."""

    # For each release that exists: "ours", "taken over" or "foreign".
    releases: dict[str, str]
    steps: list[str]
    # What stays, and why.
    left: list[str]
