"""Read TOML on a node, where Python may be older than tomllib. It is lenient: the runtime is the judge of validity."""

import json
import re
from typing import Any, Dict, List, Match, Pattern

from .toml_secrets import STRING

BLANK = re.compile(r"(?:[\s\ufeff]|#[^\n]*)*")
KEY = re.compile(rf"{STRING}|[\w-]+")
SCALAR = re.compile(rf"{STRING}|[^,\]}}#\r\n]+")
ESCAPE = re.compile(r'\\(?:\s*\n\s*|u[0-9A-Fa-f]{4}|U[0-9A-Fa-f]{8}|["\\bfnrt])')


def load(text: str) -> Dict[str, Any]:
    """Dates and fractions stay text. Raises ValueError, whose message quotes nothing, since a line may be secret."""
    reader = _Reader(text)
    try:
        return reader.document()
    except (AttributeError, TypeError, IndexError) as error:
        raise reader.error() from error


def load_or_empty(text: str) -> Dict[str, Any]:
    """Where someone else, such as the planner, reports a file that is not TOML."""
    try:
        return load(text)
    except ValueError:
        return {}


def lookup(data: Any, *path: str) -> Any:
    for key in path:
        data = data.get(key) if isinstance(data, dict) else None
    return data


def merged(base: Dict[str, Any], over: Dict[str, Any]) -> Dict[str, Any]:
    both = {key for key in over if isinstance(base.get(key), dict) and isinstance(over[key], dict)}
    return {**base, **over, **{key: merged(base[key], over[key]) for key in both}}


def _unescape(match: Match[str]) -> str:
    letter = match.group()[1]
    if letter in "uU":
        return chr(int(match.group()[2:], 16))
    return "" if letter.isspace() else str(json.loads(f'"{match.group()}"'))


def _string(token: str) -> str:
    body = re.sub(r"^\r?\n", "", token[3:-3]) if token[:3] in ('"""', "'''") else token[1:-1]
    return ESCAPE.sub(_unescape, body) if token[0] == '"' else body


def _descend(table: Any, path: List[str]) -> Any:
    for key in path:
        table = table.setdefault(key, {})
        table = table[-1] if isinstance(table, list) else table
    return table


class _Reader:
    def __init__(self, text: str) -> None:
        self.text, self.position = text, 0

    def error(self) -> ValueError:
        return ValueError("line {} is not valid TOML".format(self.text.count("\n", 0, self.position) + 1))

    def document(self) -> Dict[str, Any]:
        root: Dict[str, Any] = {}
        table = root
        while self._skip_blanks() < len(self.text):
            if self._takes("[["):
                path, table = self._key("]]"), {}
                _descend(root, path[:-1]).setdefault(path[-1], []).append(table)
            elif self._takes("["):
                table = _descend(root, self._key("]"))
            else:
                self._pair(table)
        return root

    def _match(self, pattern: Pattern[str]) -> str:
        match = pattern.match(self.text, self.position)
        if not match:
            raise self.error()
        self.position = match.end()
        return match.group()

    def _skip_blanks(self) -> int:
        self._match(BLANK)
        return self.position

    def _takes(self, mark: str) -> bool:
        is_next = self.text.startswith(mark, self._skip_blanks())
        self.position += len(mark) if is_next else 0
        return is_next

    def _key(self, end: str) -> List[str]:
        path: List[str] = []
        while not path or self._takes("."):
            self._skip_blanks()
            token = self._match(KEY)
            path.append(_string(token) if token[0] in "\"'" else token)
        if not self._takes(end):
            raise self.error()
        return path

    def _pair(self, table: Dict[str, Any]) -> None:
        path = self._key("=")
        _descend(table, path[:-1])[path[-1]] = self._value()

    def _value(self) -> Any:
        if self._takes("["):
            items = []
            while not self._takes("]"):
                items.append(self._value())
                self._takes(",")
            return items
        if self._takes("{"):
            table: Dict[str, Any] = {}
            while not self._takes("}"):
                self._pair(table)
                self._takes(",")
            return table
        token = self._match(SCALAR).strip()
        if token[0] in "\"'":
            return _string(token)
        return int(token) if re.fullmatch(r"[+-]?\d+", token) else {"true": True, "false": False}.get(token, token)
