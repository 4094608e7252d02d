"""The node's side of the driver's progress record. The planner decides what it says."""

import json
import os
from typing import Any, Dict

from .. import paths
from ..atomic import write
from ..shell import NodeError, read
from .manager import Manager, Wanted, pairs
from .store import Store, locked


def _read(path: str) -> Dict[str, Any]:
    try:
        return dict(json.loads(read(path) or "{}"))
    except (ValueError, TypeError) as error:
        raise NodeError(f"{path} is damaged.") from error


def worth_keeping(manager: Manager) -> Wanted:
    """The installed driver, the one before it, and what an unverified change needs in either direction."""
    progress = _read(paths.PROGRESS)
    change = progress.get("change") or {}
    drivers = [_read(paths.RECORD.format("driver")), progress.get("previous"), change.get("way_back")]
    kept = [item for found in drivers if found for key in ("packages", "others") for item in found.get(key, {}).items()]
    # Prebuilt modules are not part of the recorded set.
    kept += [(name, state["version"]) for name, state in manager.installed().items() if "nvidia" in name]
    return kept + pairs((change.get("transaction") or {}).get("stored", []))


def committed(progress: Dict[str, Any]) -> str:
    return json.dumps({**progress, **progress["change"]["outcome"], "change": None}, indent=2, sort_keys=True) + "\n"


def commit(manager: Manager) -> bool:
    """Returns whether a change was unverified."""
    if not os.path.exists(paths.PROGRESS):
        return False
    with locked():
        progress = _read(paths.PROGRESS)
        if not progress.get("change"):
            return False
        write(paths.PROGRESS, committed(progress).encode())
        Store(manager, "driver").keep_only(worth_keeping(manager))
    return True
