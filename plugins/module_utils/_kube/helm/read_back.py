"""Read a custom resource back. A dry run cannot show what the cluster loses, because it loses the same."""

from __future__ import annotations

from ..api.client import Api, Object
from ..api.errors import ClusterError
from . import drift, schema


def _lacking(sent: object, kept: object, path: str) -> list[str]:
    if isinstance(sent, dict) and isinstance(kept, dict):
        return [found for key in sent for found in _lacking(sent[key], kept.get(key), f"{path}.{key}")]
    if isinstance(sent, list) and isinstance(kept, list):
        pairs = enumerate(zip(sent, kept, strict=False))
        return [found for index, pair in pairs for found in _lacking(*pair, f"{path}[{index}]")]
    return [path] if kept is None else []


def lacking(sent: Object, stored: Object) -> list[str]:
    """The fields of the spec that did not arrive."""
    wanted, kept = (drift.essence(side).get("spec", {}) for side in (sent, stored))
    return _lacking(wanted, kept, f"{sent['kind']} spec")


def require(api: Api, manifest: Object, namespace: str, crds: list[Object]) -> None:
    """A field that the chart's own CRD lacks is expected to go, and has been warned of."""
    path, foreseen = api.path_of(manifest, namespace), schema.dropped(manifest, crds)
    fields = lacking(manifest, (path and api.get(path)) or {"metadata": {}})
    if lost := [field for field in fields if not any(f"{known}.".startswith(f"{field}.") for known in foreseen)]:
        message = f"{drift.name_of(manifest)} was read back without {', '.join(lost)}."
        fix = "Find what puts an older CRD back, or the admission webhook that removes fields, and run again."
        raise ClusterError("cluster_error", message, fix)
