"""The names of NVIDIA's system extensions (siderolabs/extensions v1.6 to v1.14, nvidia-gpu/)."""

from __future__ import annotations

from typing import NamedTuple

PREFIX = "siderolabs/"
OLDEST_RELEASE = (1, 6)
FIRST_WITH_CHANNELS = (1, 8)
CHANNELS = ("lts", "production")
MODULES = {"open": "nvidia-open-gpu-kernel-modules", "proprietary": "nonfree-kmod-nvidia"}
TOOLKIT = "nvidia-container-toolkit"
FABRIC_MANAGER = "nvidia-fabricmanager"
# The factory's alias for the old name leads to this spelling, under which no release has an extension.
MISSPELT_FABRIC_MANAGER = "nvidia-fabric-manager"


class Entry(NamedTuple):
    stem: str
    channel: str | None


ENTRIES = {
    f"{spelling}-{channel}" if channel else spelling: Entry(stem, channel)
    for spelling, stem in (
        *((stem, stem) for stem in (*MODULES.values(), TOOLKIT, FABRIC_MANAGER)),
        (MISSPELT_FABRIC_MANAGER, FABRIC_MANAGER),
    )
    for channel in (None, *CHANNELS)
}


def entry(name: str) -> Entry | None:
    """None for an extension that is not tied to a driver version, such as nvidia-gdrdrv-device."""
    return ENTRIES.get(name.removeprefix(PREFIX))
