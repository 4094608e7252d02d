"""Reads saved YAML from the parser's events, building only what is kept.

PyYAML's loader takes three times the memory and lets a repeated key pass. rapidyaml crashes on deep nesting.
"""

from __future__ import annotations

import io
import re
from itertools import islice
from typing import Any

import yaml
from yaml import AliasEvent, MappingEndEvent, MappingStartEvent, ScalarEvent, SequenceEndEvent, SequenceStartEvent

from .shapes import CORRECT_IT, Shape, Text, TextMap
from .text import Unreadable

MAX_DEPTH = 100
MAX_ALIASED_VALUES = 5_000_000
NULLS = frozenset(("", "~", "null", "Null", "NULL"))
NO_BREAK_SPACE = "\xa0".encode()
MERGE_KEY = "<<"
# An anchored value may be used anywhere, so all of it is kept.
EVERYTHING = TextMap()
# status.images is half of a Node's events. Where it is laid out exactly as kubectl does, with nothing else in it, it is
# blanked before parsing. Any other layout is parsed and skipped.
IMAGE_LIST = re.compile(
    rb"\n( {2,4})images:\n(?:\1- names:\n(?:\1  - \w[\w./:@-]*\w\n){1,20}\1  sizeBytes: \d+\n){1,1000}(?=\1(?:- |\w))"
)


class Located(dict[str, Any]):
    """An object that knows where it starts."""

    line: int


def documents(text: bytes, any_object: Shape) -> list[Any]:
    """Each document, with at least the parts that `any_object` names. Scalars are text or None."""
    if NO_BREAK_SPACE in text:
        # Web pages indent with them. YAML would take them as part of the key, and move that key to an outer level.
        text = re.sub(rb"\n[ \xc2\xa0]*\xc2\xa0", lambda indent: indent[0].replace(NO_BREAK_SPACE, b" "), text)
    try:
        return _Reader(IMAGE_LIST.sub(_blanked, text), any_object).documents()
    except yaml.MarkedYAMLError as error:
        raise _invalid(text, error) from None
    except (yaml.YAMLError, ValueError, OverflowError):
        raise Unreadable("is not valid YAML: it has a character or an escape that YAML forbids", CORRECT_IT) from None


def too_deep(where: str = "") -> Unreadable:
    return Unreadable(f"is nested deeper than the limit of {MAX_DEPTH} levels{where}")


def _blanked(images: re.Match[bytes]) -> bytes:
    """As many lines as before, so that messages give the right line."""
    return b"\n%bimages:" % images[1] + b"\n" * (images[0].count(b"\n") - 1)


def _invalid(text: bytes, error: yaml.MarkedYAMLError) -> Unreadable:
    """The parser's own message is not used, since it quotes the file."""
    line = error.problem_mark.line + 1 if error.problem_mark else 1
    start = error.context_mark.line + 1 if error.context_mark else line
    if re.match(rb" *\t", _line_text(text, line)):
        return Unreadable(f"is not valid YAML: line {line} is indented with a tab", CORRECT_IT)
    for suspect in (line, start, max(line - 1, 1)):
        if NO_BREAK_SPACE in _line_text(text, suspect):
            return Unreadable(f"is not valid YAML: line {suspect} has a no-break space, as web pages do", CORRECT_IT)
    if line > text.count(b"\n"):
        return Unreadable(f"is cut short, or is not valid YAML: what starts on line {start} is never finished")
    within = f", in what starts on line {start}" if start != line else ""
    return Unreadable(f"is not valid YAML on line {line}{within}", CORRECT_IT)


def _line_text(text: bytes, line: int) -> bytes:
    return next(islice(io.BytesIO(text), line - 1, None), b"")


def _line(event: Any) -> int:
    return int(event.start_mark.line) + 1


class _Reader:
    def __init__(self, text: bytes, any_object: Shape) -> None:
        self.any_object = any_object
        parser: Any = yaml.CBaseLoader(text) if yaml.__with_libyaml__ else yaml.BaseLoader(text)
        self.next_event = parser.get_event
        # Each anchor's value, and how many values it stands for once its own aliases are written out.
        self.anchors: dict[str, tuple[Any, int]] = {}
        self.built_values = 0
        self.aliased_values = 0

    def documents(self) -> list[Any]:
        found = []
        while (event := self.next_event()) is not None:
            if isinstance(event, yaml.DocumentStartEvent):
                self.anchors.clear()
                found.append(self.value(self.next_event(), self.any_object, 1))
        return found

    def value(self, event: Any, shape: Shape, depth: int) -> Any:
        if isinstance(event, AliasEvent):
            return self.aliased(event)
        if event.anchor is None:
            return self.build(event, shape, depth)
        before = self.built_values + self.aliased_values
        value = self.build(event, EVERYTHING, depth)
        self.anchors[event.anchor] = value, self.built_values + self.aliased_values - before + 1
        return value

    def aliased(self, event: Any) -> Any:
        if event.anchor not in self.anchors:
            raise Unreadable(f"has an alias on line {_line(event)} with no finished anchor before it", CORRECT_IT)
        value, size = self.anchors[event.anchor]
        self.aliased_values += size
        if self.aliased_values > MAX_ALIASED_VALUES:
            raise Unreadable(
                f"has aliases that expand past the limit of {MAX_ALIASED_VALUES:,} values, on line {_line(event)}"
            )
        return value

    def build(self, event: Any, shape: Shape, depth: int) -> Any:
        if isinstance(event, ScalarEvent):
            is_null = event.value in NULLS and (event.implicit[0] or str(event.tag).endswith(":null"))
            return None if is_null else event.value
        if depth > MAX_DEPTH:
            raise too_deep(f", on line {_line(event)}")
        if isinstance(shape, Text):
            # Only its type will be reported.
            self.skip(event, depth)
            return {} if isinstance(event, MappingStartEvent) else []
        if isinstance(event, MappingStartEvent):
            return self.mapping(event, shape, depth)
        item_shape = shape[0] if isinstance(shape, list) else shape
        items = []
        while not isinstance(event := self.next_event(), SequenceEndEvent):
            items.append(self.value(event, item_shape, depth + 1))
        self.built_values += len(items)
        return items

    def mapping(self, start: Any, shape: Shape, depth: int) -> dict[str, Any]:
        found: dict[str, Any] = {}
        if shape is self.any_object or start.anchor is not None:
            found = Located()
            found.line = _line(start)
        wanted = shape if isinstance(shape, dict) else None
        inherited: dict[str, Any] = {}
        next_event = self.next_event
        while not isinstance(key_event := next_event(), MappingEndEvent):
            is_plain_key = isinstance(key_event, ScalarEvent) and not key_event.anchor
            key = key_event.value if is_plain_key else self.key(key_event, depth)
            event = next_event()
            # Most of a file is plain pairs, which are worth sparing two calls.
            plain = isinstance(event, ScalarEvent) and event.anchor is None
            if key == MERGE_KEY:
                self.inherit(inherited, event, shape, depth)
                continue
            if wanted is not None and key not in wanted:
                if not plain:
                    self.skip(event, depth + 1)
                continue
            if plain and event.value not in NULLS:
                value = event.value
            else:
                value = self.value(event, EVERYTHING if wanted is None else wanted[key], depth + 1)
            if key in found and not (isinstance(value, str) and found[key] == value):
                raise Unreadable(
                    f"repeats a key on line {_line(key_event)}",
                    "If files were joined, put a line of `---` between them. Otherwise remove one of the two keys.",
                )
            found[key] = value
        self.built_values += len(found)
        for key, value in inherited.items():
            found.setdefault(key, value)
        return found

    def key(self, event: Any, depth: int) -> str:
        key = self.value(event, EVERYTHING, depth + 1)
        if not isinstance(key, str):
            raise Unreadable(
                f"has a key that is not text, as in an unfilled template, on line {_line(event)}", CORRECT_IT
            )
        return key

    def inherit(self, inherited: dict[str, Any], event: Any, shape: Shape, depth: int) -> None:
        merged = self.value(event, shape, depth + 1)
        for source in merged if isinstance(merged, list) else [merged]:
            if not isinstance(source, dict):
                raise Unreadable(f"merges something that is not a mapping, on line {_line(event)}", CORRECT_IT)
            for key, value in source.items():
                inherited.setdefault(key, value)

    def skip(self, event: Any, depth: int) -> None:
        """Passes over the value that starts at this event, keeping only its anchors."""
        next_event = self.next_event
        level = depth
        while True:
            kind = type(event)
            if kind is MappingEndEvent or kind is SequenceEndEvent:
                level -= 1
            elif event.anchor is not None:
                self.value(event, EVERYTHING, level)
            elif kind is MappingStartEvent or kind is SequenceStartEvent:
                if level > MAX_DEPTH:
                    raise too_deep(f", on line {_line(event)}")
                level += 1
            if level == depth:
                return
            event = next_event()
