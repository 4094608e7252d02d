"""Bring a TOML text to given data, with its comments and layout kept."""

from __future__ import annotations

import re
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
Table = dict[str, Any]


def load(text: str) -> Table:
    """Not with tomlkit, which lets a table be defined twice where containerd does not. Raises ValueError."""
    if MISSING:
        raise ValueError(
            f"the controller lacks the Python package {MISSING}; install the collection's requirements.txt"
        )
    try:
        return dict(tomllib.loads(text.removeprefix("\ufeff")))
    except tomllib.TOMLDecodeError as error:
        raise ValueError(f"it is not valid TOML: {error}") from error


def _changes(current: Table, wanted: Table, path: Path = ()) -> Iterator[tuple[Path, Any]]:
    for key, value in wanted.items():
        if isinstance(value, dict) and isinstance(current.get(key), dict):
            yield from _changes(current[key], value, (*path, key))
        elif key not in current or current[key] != value:
            yield (*path, key), value


def _nested(path: Path, value: Any) -> Any:
    return {path[0]: _nested(path[1:], value)} if path else value


def _set(table: Any, path: Path, value: Any) -> None:
    for key in path[:-1]:
        table = table[key]
    table[path[-1]] = value


def _attempts(text: str, path: Path, value: Any) -> Iterator[str]:
    def appended(data: Any) -> str:
        return f"{text.rstrip()}\n\n{tomlkit.dumps(data)}".lstrip("\n")

    # A new table at the end cannot come between a comment and the lines that it is about.
    if len(path) > 1 or isinstance(value, dict):
        yield appended(_nested(path, value))
    document = tomlkit.parse(text)
    _set(document, path, value)
    yield tomlkit.dumps(document)


def _holds(text: str, expected: Table) -> bool:
    try:
        return load(text) == expected
    except ValueError:
        return False


def edit(text: str, wanted: Table) -> str:
    result = text.removeprefix("\ufeff").replace("\r\n", "\n")
    data = load(result)
    changes = list(_changes(data, wanted))
    for path, value in changes:
        _set(data, path, value)
        edited = next((attempt for attempt in _attempts(result, path, value) if _holds(attempt, data)), None)
        if edited is None:
            raise ValueError(f"{'.'.join(path)} cannot be set safely in this layout; write it with ordinary [tables]")
        result = edited
    if not changes:
        return text
    return result.replace("\n", "\r\n") if "\r\n" in text else result


def _statements(text: str) -> Iterator[tuple[str, Table]]:
    """Each header, key, comment and blank line, with the data that it has on its own."""
    lines = ""
    for line in re.findall(r".*\n|.+", text):
        lines += line
        try:
            data = load(lines)
        except ValueError:
            continue
        yield lines, data
        lines = ""


def _is_header(lines: str) -> bool:
    return lines.lstrip("\ufeff \t").startswith("[")


def _header_path(data: Any) -> Path:
    return next(((key, *_header_path(value)) for key, value in data.items()), ()) if isinstance(data, dict) else ()


def _survives(data: Any, wanted: Any) -> bool:
    if not (data and isinstance(data, dict) and isinstance(wanted, dict)):
        return True
    return any(key in wanted and _survives(value, wanted[key]) for key, value in data.items())


def _without_lines(text: str, wanted: Table, original: str) -> str:
    """Line by line, as tomlkit deletes with a table the comments that follow it."""
    old_headers = [data for lines, data in _statements(original) if _is_header(lines)]
    sections: list[list[tuple[str, Table]]] = [[("", {})]]
    for lines, data in _statements(text):
        if _is_header(lines):
            sections.append([])
        sections[-1].append((lines, data))
    kept: list[str] = []
    for (header, table), *body in sections:
        path = _header_path(table)
        staying = [(lines, data) for lines, data in body if not data or _survives(_nested(path, data), wanted)]
        was_emptied = len(staying) < len(body) and not any(data for _lines, data in staying)
        if _survives(table, wanted) and not (was_emptied and table not in old_headers):
            kept.append(header)
        elif kept and not kept[-1].strip():
            kept.pop()
        kept += [lines for lines, _data in staying]
    return "".join(kept)


def _delete(table: Any, current: Table, wanted: Table) -> None:
    for key, value in current.items():
        if key not in wanted:
            del table[key]
        elif isinstance(value, dict) and isinstance(wanted[key], dict) and value != wanted[key]:
            _delete(table[key], value, wanted[key])


def revert(text: str, wanted: Table, original: str) -> str:
    """Unlike edit(), this also deletes. `original` is the text before the edits that are being undone."""
    if wanted == load(original) and re.findall("#[^\r\n]*", text) == re.findall("#[^\r\n]*", original):
        return original
    result = edit(_without_lines(text, wanted, original), wanted)
    if not _holds(result, wanted):
        # What is left is inside inline tables.
        document = tomlkit.parse(result)
        _delete(document, load(result), wanted)
        result = tomlkit.dumps(document)
    if not _holds(result, wanted):
        raise ValueError("the nvidia handler cannot be taken out safely in this layout")
    return result
