"""Write YAML byte for byte as Marshal of go.yaml.in/yaml/v4 does. A schematic's id is the hash of that text."""

from __future__ import annotations

import re
from datetime import date
from functools import cmp_to_key
from itertools import takewhile
from typing import Any

from . import go_scalars

INDENT = 4
LONGEST_SIMPLE_KEY = 128
BREAKS = "\n\r\x85\u2028\u2029"
BREAK = f"[{BREAKS}]"
GO_SPACES = BREAKS + " \t\v\f\xa0\u1680\u202f\u205f\u3000" + "".join(map(chr, range(0x2000, 0x200B)))
UNPRINTABLE = "[^\t\n -~\xa0-\ud7ff\ue000-\ufefe\uff00-\ufffd]"
BASE_60 = re.compile(r"[-+]?[0-9][0-9_]*(:[0-5]?[0-9])+(\.[0-9_]*)?")
NOT_PLAIN = re.compile(rf"""^(---|\.\.\.|[ #,\[\]{{}}&*!|>'"%@`]|[-?]( |\Z))|:( |\Z)| #| \Z|{BREAK}""")
NOT_SINGLE_QUOTED = re.compile(rf"{UNPRINTABLE}|\t| {BREAK}|{BREAK} ")
NOT_LITERAL = re.compile(rf"{UNPRINTABLE}| {BREAK}| \Z")
ESCAPED = re.compile(rf'{UNPRINTABLE}|{BREAK}|[\t"\\]')
ESCAPES = dict(zip('\0\a\b\t\n\v\f\r\x1b"\\\x85\xa0\u2028\u2029', '0abtnvfre"\\N_LP', strict=True))
# The order of Go's reflect.Kind, by which keys of different types sort.
KINDS = (bool, int, float, type(None), str, date)


def dump(document: dict[Any, Any]) -> str:
    """Keys are written in the order given."""
    return _ended(_collection(document, 0))


def in_map_order(mapping: dict[Any, Any]) -> dict[Any, Any]:
    return {key: mapping[key] for key in sorted(mapping, key=cmp_to_key(lambda a, b: -1 if _before(a, b) else 1))}


def _before(left: Any, right: Any) -> bool:
    if isinstance(left, str) and isinstance(right, str):
        return _naturally_before(left, right)
    if isinstance(left, int | float) and isinstance(right, int | float):
        return left < right
    first, second = ([isinstance(key, kind) for kind in KINDS].index(True) for key in (left, right))
    return first < second


def _naturally_before(left: str, right: str) -> bool:
    at = next((index for index, (a, b) in enumerate(zip(left, right, strict=False)) if a != b), None)
    if at is None:
        return len(left) < len(right)
    a, b, shared_digits = left[at], right[at], _digits(left[:at][::-1])
    if a.isalpha() and b.isalpha():
        return a < b
    if a.isalpha() or b.isalpha():
        return a.isalpha() if shared_digits else b.isalpha()
    # Zeros count inside a number, though not at its start.
    lead = "1" if "0" in (a, b) and shared_digits.strip("0") else "0"
    ours, theirs = _digits(left[at:]), _digits(right[at:])
    return (_int64(lead + ours), len(ours), a) < (_int64(lead + theirs), len(theirs), b)


def _int64(digits: str) -> int:
    """Overflows as Go's does. Digits before the last 64 cannot change the result."""
    return (int(digits[-64:]) + (1 << 63)) % (1 << 64) - (1 << 63)


def _digits(text: str) -> str:
    return "".join(takewhile(str.isdecimal, text))


def _ended(text: str) -> str:
    return text if text[-1] in BREAKS else text + "\n"


def _is_block(value: Any) -> bool:
    return isinstance(value, dict | list) and bool(value)


def _collection(value: dict[Any, Any] | list[Any], column: int) -> str:
    """Its first line starts where the caller stands, which is at that column."""
    if isinstance(value, list):
        entries = [f"- {_node(item, column + 2)}" for item in value]
    else:
        entries = [_pair(key, item, column) for key, item in value.items()]
    return (" " * column).join(map(_ended, entries))


def _pair(key: Any, value: Any, column: int) -> str:
    inner = (column // INDENT + 1) * INDENT
    if isinstance(key, str) and (re.search(BREAK, key) or len(key.encode()) > LONGEST_SIMPLE_KEY):
        gap = " " * (inner - column - 1 if _is_block(value) else 1)
        return f"? {_ended(_node(key, inner))}{' ' * column}:{gap}{_node(value, inner)}"
    gap = "\n" + " " * inner if _is_block(value) else " "
    return f"{_node(key, inner)}:{gap}{_node(value, inner)}"


def _node(value: Any, column: int) -> str:
    if isinstance(value, dict | list):
        return _collection(value, column) if value else str(value)
    return _string(value, column) if isinstance(value, str) else go_scalars.spell(value)


def _string(text: str, column: int) -> str:
    if "\n" in text:
        return _literal(text, column) if text.strip(GO_SPACES) and not NOT_LITERAL.search(text) else _escaped(text)
    if _reads_as_something_else(text) or NOT_SINGLE_QUOTED.search(text):
        return _escaped(text)
    if NOT_PLAIN.search(text):
        return "'" + _indented(text.replace("'", "''"), column) + "'"
    return text


def _reads_as_something_else(text: str) -> bool:
    to_older_readers = text in go_scalars.OLD_BOOLEANS or text == "<<" or BASE_60.fullmatch(text)
    return bool(to_older_readers) or not isinstance(go_scalars.resolve(text), str)


def _indented(text: str, column: int) -> str:
    return re.sub(f"(?<={BREAK})(?=[^{BREAKS}])", " " * column, text)


def _literal(text: str, column: int) -> str:
    hint = str(INDENT) if text[0] == " " else ""
    chomping = "-" if text[-1] not in BREAKS else "+" if text[-2] in BREAKS else ""
    return _indented(f"|{hint}{chomping}\n{text}", column)


def _escaped(text: str) -> str:
    # The library looks for a byte order mark at the start only, and on finding one escapes every character.
    escape = re.compile("(?s).") if text.startswith("\ufeff") else ESCAPED
    return '"' + escape.sub(lambda match: "\\" + _escape(match[0]), text) + '"'


def _escape(character: str) -> str:
    code = ord(character)
    return ESCAPES.get(character) or (
        f"x{code:02X}" if code < 0x100 else f"u{code:04X}" if code < 0x10000 else f"U{code:08X}"
    )
