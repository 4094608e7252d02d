"""The node's package manager."""

from typing import Any, Dict

from . import apt_state


def facts() -> Dict[str, Any]:
    return {"apt": apt_state.facts()}
