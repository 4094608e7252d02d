"""Which values a chart does not read, and which of a release's values would be lost or changed."""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import Any

from ..._shared import secrets
from ..api.client import Object
from .chart import Values


def lost(old: Values, new: Any, prefix: str = "") -> Iterator[str]:
    for key, value in old.items():
        is_kept = isinstance(new, dict) and key in new
        if isinstance(value, dict):
            yield from lost(value, new[key] if is_kept else None, f"{prefix}{key}.")
        elif not is_kept:
            yield f"{prefix}{key}"


def changed(old: Values, new: Values) -> list[Object]:
    """Each has its `path`, and the `old` and `new` value without secrets."""

    def walk(path: list[str], before: Any, after: Any, shown: tuple[Any, Any]) -> Iterator[Object]:
        if all(isinstance(side, dict) for side in (before, after, *shown)):
            for key in sorted(before.keys() & after.keys()):
                yield from walk([*path, key], before[key], after[key], (shown[0][key], shown[1][key]))
        elif before != after:
            yield {"path": path, "old": shown[0], "new": shown[1]}

    return list(walk([], old, new, (secrets.hide(old), secrets.hide(new))))


def unknown(values: Values, defaults: Values, text: str) -> list[list[str]]:
    """The paths of keys that have no default, and that `text`, the templates and their output, does not mention.

    Charts read many keys that have no default, and pass whole sections on, so nothing less will do as proof.
    """
    words = set(re.findall(r"\w+", text))

    def walk(path: list[str], given: Values, known: Values) -> Iterator[list[str]]:
        for key, value in given.items():
            if key not in known and value is not None and not words.issuperset(re.findall(r"\w+", str(key))):
                yield [*path, key]
            # An empty default stands for a section with keys of the user's choice.
            elif isinstance(value, dict) and isinstance(known.get(key), dict) and known[key]:
                yield from walk([*path, key], value, known[key])

    return list(walk([], values, defaults))
