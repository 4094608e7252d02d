"""Turn Ansible's lazy, tagged and vaulted values into plain data."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from jinja2 import Undefined


def plain(value: Any) -> Any:
    if isinstance(value, Undefined):
        value._fail_with_undefined_error()
    if isinstance(value, Mapping):
        return {plain(key): plain(item) for key, item in value.items()}
    if isinstance(value, (list, tuple)):
        return [plain(item) for item in value]
    if value is None or isinstance(value, bool):
        return value
    if isinstance(value, int):
        return int(value)
    if isinstance(value, float):
        return float(value)
    # str() hands some subclasses back as they are.
    return "".join(["", str(value)])
