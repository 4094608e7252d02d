"""Image Factory schematics: read one, compute its id, and put NVIDIA's extensions in."""

from __future__ import annotations

import hashlib
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

from . import extension_table as table
from . import fields, go_reader, go_writer
from .fields import normalised

SchematicError = fields.SchematicError

VERSION = re.compile(r"v?(\d{1,4})\.(\d{1,4})(\.\d+([-+][\w.+-]+)?)?", re.ASCII)


@dataclass(frozen=True)
class NvidiaPart:
    kernel_module: str | None
    """None unless exactly one flavour is there."""
    channel: str | None
    """None unless all agree on one. Names without a suffix are lts."""
    toolkit: bool
    fabric_manager: bool
    names: tuple[str, ...]


def parse(schematic: Any) -> dict[str, Any]:
    """A new mapping with what the factory would keep, in its order, given a mapping, YAML or JSON text, or None."""
    if isinstance(schematic, str):
        try:
            schematic = go_reader.load("".join(["", schematic]))
        except go_reader.Unreadable as error:
            raise SchematicError(f"The schematic {error}. Correct it.") from None
        if isinstance(schematic, str) and schematic not in ("~", "null"):
            raise SchematicError("The schematic is one piece of text. Give its content, not its id or a file's name.")
    return normalised(schematic)


def canonical(schematic: Any) -> str:
    return go_writer.dump(parse(schematic))


def identify(schematic: Any) -> str:
    return hashlib.sha256(canonical(schematic).encode()).hexdigest()


def official_extensions(schematic: Any) -> list[str]:
    return list(parse(schematic)["customization"].get("systemExtensions", {}).get("officialExtensions", []))


def release(talos_version: Any) -> tuple[int, int]:
    # As a number, 1.10 is 1.1.
    match = VERSION.fullmatch(talos_version.strip()) if isinstance(talos_version, str) else None
    if not match:
        raise SchematicError(f'{talos_version!r} is not a Talos version. Give one in quotes, such as "v1.13.9".')
    return int(match[1]), int(match[2])


def extension_names(
    talos_version: str, kernel_module: str = "open", channel: str = "lts", fabric_manager: bool = False
) -> list[str]:
    """The module's, the toolkit's and, if asked for, Fabric Manager's."""
    running = release(talos_version)
    if running < table.OLDEST_RELEASE:
        raise SchematicError(
            f"Talos {talos_version} is older than 1.6, the oldest that is supported. Upgrade it first."
        )
    if kernel_module not in tuple(table.MODULES):
        raise SchematicError(f"kernel_module is {kernel_module!r}. It must be open or proprietary.")
    if channel not in table.CHANNELS:
        raise SchematicError(f"channel is {channel!r}. It must be lts or production.")
    has_channels = running >= table.FIRST_WITH_CHANNELS
    if channel != "lts" and not has_channels:
        raise SchematicError(
            f"Talos {talos_version} has no {channel} driver. Use the channel lts, or Talos 1.8 or later."
        )
    stems = [table.MODULES[kernel_module], table.TOOLKIT, *([table.FABRIC_MANAGER] if fabric_manager else [])]
    return [table.PREFIX + stem + (f"-{channel}" if has_channels else "") for stem in stems]


def nvidia_part(schematic_or_names: str | Mapping[str, Any] | Iterable[str] | None) -> NvidiaPart:
    """Names may lack `siderolabs/`, as those that a node reports do."""
    given = schematic_or_names
    names = official_extensions(given) if isinstance(given, str | Mapping | None) else given
    found = {name: entry for name in names if (entry := table.entry(name))}
    stems = {entry.stem for entry in found.values()}
    return NvidiaPart(
        kernel_module=_sole({flavour for flavour, stem in table.MODULES.items() if stem in stems}),
        channel=_sole({entry.channel or "lts" for entry in found.values()}),
        toolkit=table.TOOLKIT in stems,
        fabric_manager=table.FABRIC_MANAGER in stems,
        names=tuple(found),
    )


def _sole(values: set[str]) -> str | None:
    return next(iter(values)) if len(values) == 1 else None


def with_nvidia(
    schematic: Any, talos_version: str, kernel_module: str = "open", channel: str = "lts", fabric_manager: bool = False
) -> dict[str, Any]:
    """Wrong entries are replaced where they stand, and missing ones go last. A Fabric Manager that is there stays."""
    result = parse(schematic)
    before = official_extensions(result)
    has_fabric_manager = fabric_manager or nvidia_part(before).fabric_manager
    wanted = extension_names(talos_version, kernel_module, channel, has_fabric_manager)
    by_job = {_job(name): name for name in wanted}
    names: list[str] = []
    for name in before:
        right = by_job.get(_job(name), name)
        if right == name or right not in (*before, *names):
            names.append(right)
    names += [name for name in wanted if name not in names]
    result["customization"]["systemExtensions"] = {"officialExtensions": names}
    return parse(result)


def _job(name: str) -> str | None:
    entry = table.entry(name)
    if entry is None:
        return None
    return "module" if entry.stem in table.MODULES.values() else entry.stem
