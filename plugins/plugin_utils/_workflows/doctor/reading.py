"""What a log or a message says, by the table of known errors, and the line that says it."""

from __future__ import annotations

import functools
from dataclasses import dataclass

from ... import _diagnosis
from ..._diagnosis.signature import Depth


@dataclass(frozen=True)
class Reading:
    code: str
    cause: str
    fix: str
    line: str
    # Otherwise it says what is broken, and not why.
    is_cause: bool
    is_guess: bool


@functools.lru_cache(maxsize=1024)
def recognise(text: str) -> Reading | None:
    found = _diagnosis.recognise(text)
    if not found:
        return None
    code, lines = found[0].code, [line for line in text.splitlines() if line.strip()]
    while len(lines) > 1:
        halves = (lines[len(lines) // 2 :], lines[: len(lines) // 2])
        telling = (half for half in halves if any(one.code == code for one in _diagnosis.recognise("\n".join(half))))
        if not (half := next(telling, None)):
            break
        lines = half
    line, depth = " ".join(lines[-4:]).strip(), found[0].depth
    is_guess = depth is Depth.VAGUE and not _diagnosis.recognise(text, may_guess=False)
    return Reading(code, found[0].cause, found[0].fix, line, depth is Depth.CAUSE, is_guess)


def last_lines(text: str, count: int = 3) -> list[str]:
    return [line.strip() for line in text.splitlines() if line.strip()][-count:]
