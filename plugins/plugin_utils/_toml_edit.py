"""Bring a TOML text to given data by adding and changing values, with its comments and layout kept."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import tomlkit

Path = tuple[str, ...]


def _changes(current: dict[str, Any], wanted: dict[str, Any], path: Path = ()) -> Iterator[tuple[Path, Any]]:
    for key, value in wanted.items():
        if isinstance(value, dict) and isinstance(current.get(key), dict):
            yield from _changes(current[key], value, (*path, key))
        elif key not in current or current[key] != value:
            yield (*path, key), value


def _nested(path: Path, value: Any) -> Any:
    return {path[0]: _nested(path[1:], value)} if path else value


def _attempts(text: str, path: Path, value: Any) -> Iterator[str]:
    def appended(data: Any) -> str:
        return f"{text.rstrip()}\n\n{tomlkit.dumps(data)}".lstrip("\n")

    # A new table at the end cannot come between a comment and the lines that it is about.
    if len(path) > 1 or isinstance(value, dict):
        yield appended(_nested(path, value))
    document: Any = tomlkit.parse(text)
    table = document
    for key in path[:-1]:
        table = table[key]
    table[path[-1]] = value
    yield tomlkit.dumps(document)


def _holds(text: str, expected: dict[str, Any]) -> bool:
    try:
        return tomlkit.parse(text).unwrap() == expected
    except tomlkit.exceptions.TOMLKitError:
        return False


def edit(text: str, wanted: dict[str, Any]) -> str:
    """The caller must check the result: a change that cannot be made is left out."""
    result = text.removeprefix("\ufeff").replace("\r\n", "\n")
    data = tomlkit.parse(result).unwrap()
    changes = list(_changes(data, wanted))
    for path, value in changes:
        table = data
        for key in path[:-1]:
            table = table[key]
        table[path[-1]] = value
        result = next((attempt for attempt in _attempts(result, path, value) if _holds(attempt, data)), result)
    if not changes:
        return text
    return result.replace("\n", "\r\n") if "\r\n" in text else result
