"""Order tags by version, and find those nearest to a missing one.

Most tags are <version>-<suffix>, where the suffix is an OS, or for a precompiled driver a kernel and an OS.
"""

from __future__ import annotations

import re
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cache
from os.path import commonprefix

NEAREST = 6
# Kept for the same version with other suffixes, which a long run of versions would crowd out.
OTHER_SUFFIXES = 2
# A longer number alone is a date or a commit.
VERSION = re.compile(r"v?(\d+(?:\.\d+)+|\d{1,4})")
PRE_RELEASE = re.compile(r"(alpha|beta|rc)\b|rc\d")


@dataclass(frozen=True)
class _Tag:
    text: str
    head: str
    suffix: str
    version: tuple[int, ...]
    age: tuple[object, ...]
    """Sorts the oldest first, and words before versions."""


@cache
def _read(text: str) -> _Tag:
    head, _hyphen, suffix = text.partition("-")
    match = VERSION.fullmatch(head)
    version = tuple(map(int, match[1].split("."))) if match else ()
    pieces = re.split(r"(\d+)", suffix if match else text)
    natural = tuple(int(piece) if index % 2 else piece for index, piece in enumerate(pieces))
    return _Tag(text, head, suffix, version, (version, not PRE_RELEASE.match(suffix), natural, text))


def in_version_order(tags: Iterable[str]) -> list[str]:
    return sorted(tags, key=lambda tag: _read(tag).age)


def nearest(missing: str | None, tags: Iterable[str]) -> list[str]:
    """Without a tag to go by, as for a digest, the newest."""
    # Sorting is stable, so whatever ties below stays newest first.
    known = [_read(tag) for tag in reversed(in_version_order(tags)) if tag != missing]
    if missing is None:
        return [tag.text for tag in known[:NEAREST]]
    wanted = _read(missing)
    same_suffix = [tag for tag in known if tag.suffix == wanted.suffix and (tag.version or _is_like(wanted, tag))]
    same_suffix.sort(key=lambda tag: _version_distance(wanted, tag))
    known.sort(key=lambda tag: _likeness(wanted, tag), reverse=True)
    same_version = [tag for tag in known if _has_same_version(wanted, tag) and tag.suffix != wanted.suffix]
    first = same_suffix[: NEAREST - min(len(same_version), OTHER_SUFFIXES)]
    return list(dict.fromkeys(tag.text for tag in first + same_version + known))[:NEAREST]


def _has_same_version(wanted: _Tag, tag: _Tag) -> bool:
    return tag.version == wanted.version if wanted.version else tag.head == wanted.head


def _is_like(wanted: _Tag, tag: _Tag) -> bool:
    return not wanted.version and wanted.head[:3].lower() == tag.head[:3].lower()


def _version_distance(wanted: _Tag, tag: _Tag) -> tuple[bool, int]:
    if not wanted.version:
        return not _is_like(wanted, tag), 0
    return tag.version != wanted.version, abs(tag.version[0] - wanted.version[0])


def _likeness(wanted: _Tag, tag: _Tag) -> tuple[bool, bool, int, int]:
    wanted_parts, parts = wanted.suffix.split("-"), tag.suffix.split("-")
    return (
        bool(wanted.suffix) and parts[-1] == wanted_parts[-1],
        bool(wanted.version) and tag.version[:1] == wanted.version[:1],
        len(set(parts) & set(wanted_parts) - {""}),
        len(commonprefix([tag.suffix, wanted.suffix])),  # noqa: RUF071
    )
