"""Move image references to mirrors. Pure, and the standard library only."""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import Any

from .._shared.reference import DOCKER_HUB, is_host, split_host
from .access import canonical_host

PREFIX = re.compile(r"[\w.:\[\]-]+(/[\w.-]+)*/?", re.ASCII)


def _split(ref: str) -> tuple[str, str]:
    """The host and the rest, with Docker Hub's short names spelled out."""
    written, path = split_host(ref)
    host = canonical_host(written)
    return host, f"library/{path}" if host == DOCKER_HUB and "/" not in path else path


def host_of(ref: str) -> str:
    return _split(ref)[0]


def _spellings(prefix: str) -> list[str]:
    first, _slash, rest = prefix.rstrip("/").partition("/")
    host, path = (canonical_host(first), rest) if is_host(first) else (DOCKER_HUB, prefix.rstrip("/"))
    if not path:
        return [host]
    # On Docker Hub one word is an organisation or an official image.
    return [f"{host}/{path}", *([f"{host}/library/{path}"] if host == DOCKER_HUB and "/" not in path else [])]


def _remainder(full_ref: str, prefix: str) -> str | None:
    for spelling in _spellings(prefix):
        rest = full_ref[len(spelling) :]
        # After a bare host, a colon starts a port and so names another registry.
        if full_ref.startswith(spelling) and (not rest or rest[0] in ("/:@" if "/" in spelling else "/")):
            return rest
    return None


def rewrite(ref: str, mirrors: dict[str, str]) -> str:
    """The reference under the target of its longest prefix. One that is already under a target stays."""
    full_ref = "/".join(_split(ref))
    if not ref or any(_remainder(full_ref, target) is not None for target in mirrors.values()):
        return ref
    matches = [
        (len(rest), target.rstrip("/") + rest)
        for prefix, target in mirrors.items()
        if (rest := _remainder(full_ref, prefix)) is not None
    ]
    return min(matches)[1] if matches else ref


def faults(mirrors: dict[Any, Any]) -> Iterator[str]:
    for prefix, target in mirrors.items():
        for side in (prefix, target):
            if "@" in str(side):
                # Not quoted, since what precedes the @ may be a password.
                yield "a mirror holds a login or a digest"
            elif not isinstance(side, str) or not PREFIX.fullmatch(side):
                yield f"the mirror prefix {side!r} is not host[:port][/path]"
