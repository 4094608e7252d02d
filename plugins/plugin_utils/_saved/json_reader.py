"""Reads saved JSON: one value, or several in a row as jq prints them."""

from __future__ import annotations

import io
import json
import re
from array import array
from itertools import accumulate
from typing import Any

from . import yaml_reader
from .shapes import CORRECT_IT, Shape, shown
from .text import CHUNK_CHARACTERS, Unreadable

START = re.compile(rb"\s*[\[{]")
WHITESPACE = re.compile(r"\s*")
# Most of a Node's size. They are dropped as each Node ends, so that they never add up.
BULKY_LISTS = ("images", "managedFields")
NOT_STRUCTURE = bytes(set(range(256)) - set(b'"[]{}'))
# As signed bytes, 1 and -1.
DEPTH_STEPS = bytes.maketrans(b"[{]}", b"\x01\x01\xff\xff")


def documents(text: bytes, any_object: Shape) -> list[Any]:
    """Each value. Numbers stay as they were written."""
    steps = _depth_steps(text)
    if max(accumulate(steps), default=0) > yaml_reader.MAX_DEPTH:
        raise yaml_reader.too_deep()
    try:
        return _values(_compact(text))
    except json.JSONDecodeError as error:
        line = error.lineno
        is_cut_short = sum(steps) > 0 and not error.doc[error.pos :].strip().count("\n")
    if is_cut_short:
        raise Unreadable(f"is cut short: its JSON stops unfinished on line {line}")
    # YAML's flow style starts the same way, and also covers JSON with comments, last commas or `---` lines.
    try:
        return yaml_reader.documents(text, any_object)
    except Unreadable:
        raise Unreadable(f"is not valid JSON on line {line}", CORRECT_IT) from None


def _depth_steps(text: bytes) -> array[int]:
    """The brackets outside strings, to measure the nesting: `json` recurses, and takes no limit."""
    structure = text.replace(b"\\\\", b"").replace(b'\\"', b"").translate(None, NOT_STRUCTURE).replace(b'""', b"")
    return array("b", "".join(structure.decode().split('"')[::2]).encode().translate(DEPTH_STEPS))


def _compact(text: bytes) -> str:
    """Indentation is over half of what kubectl prints, and one unescaped emoji makes a str four times as large."""
    pieces = []
    stream = io.TextIOWrapper(io.BytesIO(text), "utf-8")
    while piece := re.sub(r"\n +", "\n", stream.read(CHUNK_CHARACTERS)):
        pieces.append(piece if piece.isascii() else re.sub(r"[^\0-\x7f]+", lambda run: json.dumps(run[0])[1:-1], piece))
    return "".join(pieces)


def _values(text: str) -> list[Any]:
    decoder = json.JSONDecoder(object_pairs_hook=_object, parse_float=str, parse_int=str, parse_constant=str)
    found = []
    end = 0
    while (blank := WHITESPACE.match(text, end)) and blank.end() < len(text):
        value, end = decoder.raw_decode(text, blank.end())
        found.append(value)
    return found


def _object(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    found = dict(pairs)
    if len(found) < len(pairs):
        for key, value in pairs:
            if found[key] != value:
                raise Unreadable(f"gives the key {shown(key)} two values in one JSON object", CORRECT_IT)
    for key in BULKY_LISTS:
        if key in found and isinstance(found[key], list):
            found[key] = []
    return found
