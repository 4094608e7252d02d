"""What applying a manifest would make of a live object, worked out without the API server.

What only the live object has is taken for a default, so a field that someone added is not seen.
"""

from __future__ import annotations

import base64
from typing import Any

from ..api.client import Object
from ..api.libraries import kubernetes

# Lists that the API server merges by their items' names, so that others may add to them.
BY_NAME = ("containers", "initContainers", "env", "volumes")
QUANTITIES = ("limits", "requests", "sizeLimit")


def applied(live: Object, manifest: Object) -> Object:
    if texts := manifest.get("stringData"):
        encoded = {key: base64.b64encode(str(text).encode()).decode() for key, text in texts.items()}
        manifest = manifest | {"stringData": {}, "data": manifest.get("data", {}) | encoded}
    return dict(_laid_over(live, manifest, ()))


def _laid_over(live: Any, wanted: Any, path: tuple[str, ...]) -> Any:
    if isinstance(live, dict) and isinstance(wanted, dict):
        # The server stores no zero value of an optional field.
        stored = {key: item for key, item in wanted.items() if item or key in live}
        return live | {key: _laid_over(live.get(key), item, (*path, key)) for key, item in stored.items()}
    if isinstance(live, list) and isinstance(wanted, list):
        if path[-1] in BY_NAME and all(isinstance(item, dict) and "name" in item for item in live + wanted):
            found, asked = ({item["name"]: item for item in side} for side in (live, wanted))
            return list(_laid_over(found, asked, path).values())
        if len(live) == len(wanted):
            return [_laid_over(*pair, path) for pair in zip(live, wanted, strict=True)]
    elif live != wanted and set(path[-2:]) & set(QUANTITIES) and _is_same_quantity(live, wanted):
        return live
    return wanted


def _is_same_quantity(left: Any, right: Any) -> bool:
    parse = kubernetes().utils.parse_quantity
    try:
        return bool(parse(str(left)) == parse(str(right)))
    except ValueError:
        return False
