"""What the two image filters have in common."""

from __future__ import annotations

from typing import Any

from .._images.cluster import text
from .plain import plain

# Unquoted, YAML reads this release line as a number and drops its zero.
_SHORTENED = {25.1: "25.10"}


def operator_version(value: Any) -> str:
    value = plain(value)
    return _SHORTENED.get(value, text(value)) if isinstance(value, float) else text(value)
