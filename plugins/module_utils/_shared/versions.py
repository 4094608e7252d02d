"""Compare versions by their numbers. PEP 440's parsers refuse many of ours, such as v1.30.4-eks-a737599."""

from __future__ import annotations

import re


def numbers(version: str, count: int = 3) -> tuple[int, ...]:
    """The first `count` of them, or as many as there are."""
    # Bounded, as a label can hold more digits than int() takes.
    return tuple(map(int, re.findall(r"[0-9]{1,9}", version)[:count]))
