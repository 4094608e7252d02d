"""Bring a TOML text to given data by adding and changing values, with its comments and layout kept."""

from __future__ import annotations

import sys
from collections.abc import Iterator
from typing import Any

try:
    import tomlkit

    if sys.version_info >= (3, 11):
        import tomllib
    else:
        import tomli as tomllib
except ImportError as error:
    MISSING: str | None = error.name
else:
    MISSING = None

Path = tuple[str, ...]


def load(text: str) -> dict[str, Any]:
    """Not with tomlkit, which lets a table be defined twice where containerd does not. Raises ValueError."""
    if MISSING:
        raise ValueError(
            f"the controller lacks the Python package {MISSING}; install the collection's requirements.txt"
        )
    try:
        return dict(tomllib.loads(text.removeprefix("\ufeff")))
    except tomllib.TOMLDecodeError as error:
        raise ValueError(f"it is not valid TOML: {error}") from error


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
        return load(text) == expected
    except ValueError:
        return False


def edit(text: str, wanted: dict[str, Any]) -> str:
    result = text.removeprefix("\ufeff").replace("\r\n", "\n")
    data = load(result)
    changes = list(_changes(data, wanted))
    for path, value in changes:
        table = data
        for key in path[:-1]:
            table = table[key]
        table[path[-1]] = value
        edited = next((attempt for attempt in _attempts(result, path, value) if _holds(attempt, data)), None)
        if edited is None:
            raise ValueError(f"{'.'.join(path)} cannot be set safely in this layout; write it with ordinary [tables]")
        result = edited
    if not changes:
        return text
    return result.replace("\n", "\r\n") if "\r\n" in text else result
