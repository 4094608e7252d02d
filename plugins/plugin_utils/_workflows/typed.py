"""Read a typed value back from the JSON that it travels in between tasks."""

from __future__ import annotations

import json
import sys
from typing import TypeVar

from .._model.findings import Blocked, Finding

try:
    import msgspec
except ImportError:
    HAS_MSGSPEC = False
else:
    HAS_MSGSPEC = True

Typed = TypeVar("Typed")


def from_json(text: str, kind: type[Typed]) -> Typed:
    if not HAS_MSGSPEC:
        message = f"The Python package msgspec is not installed for {sys.executable}."
        raise Blocked(Finding("library_missing", message, "Install the collection's requirements.txt there with pip."))
    return msgspec.convert(json.loads(text), kind)


def learn(*kinds: type) -> None:
    """msgspec reads a class's annotations on first use, which takes longer than the conversion, and keeps them."""
    for kind in kinds if HAS_MSGSPEC else ():
        msgspec.convert([], list[kind])  # type: ignore[valid-type]
