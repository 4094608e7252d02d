"""Check a custom resource against its CRD before either is in the cluster."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import Any

from ..api.client import Object

TYPES: dict[str, tuple[type, ...]] = {
    "object": (dict,),
    "array": (list,),
    "string": (str,),
    "boolean": (bool,),
    "integer": (int,),
    "number": (int, float),
}


def faults(manifest: Object, crds: list[Object]) -> Iterator[tuple[str, str]]:
    """("dropped" or "rejected", why) for each field that the API server would not store as it is."""
    if spec := of_spec(manifest, crds):
        yield from _walk(manifest.get("spec"), spec, f"{manifest['kind']} spec")


def of_spec(manifest: Object, crds: Sequence[Object]) -> Object:
    """Empty if none of the CRDs has a schema for it."""
    wanted = manifest["apiVersion"], manifest["kind"]
    for crd in (found["spec"] for found in crds):
        for version in crd["versions"]:
            if (f"{crd['group']}/{version['name']}", crd["names"]["kind"]) == wanted:
                return dict(version["schema"]["openAPIV3Schema"].get("properties", {}).get("spec") or {})
    return {}


def as_stored(value: Any, schema: Object) -> Any:
    """With the schema's defaults, and without the fields that it does not know."""
    if isinstance(value, list):
        return [as_stored(item, schema.get("items", {})) for item in value]
    if not isinstance(value, dict) or not schema:
        return value
    fields, stored = schema.get("properties", {}), {}
    defaults = {key: field["default"] for key, field in fields.items() if "default" in field}
    for key, item in (defaults | {key: item for key, item in value.items() if item is not None}).items():
        known = fields.get(key, schema.get("additionalProperties"))
        if known or schema.get("x-kubernetes-preserve-unknown-fields"):
            stored[key] = as_stored(item, known if isinstance(known, dict) else {})
    return stored


def _walk(value: Any, schema: Object, path: str) -> Iterator[tuple[str, str]]:
    if value is None:
        return
    if "type" in schema and type(value) not in TYPES[schema["type"]]:
        yield "rejected", f"{path} must be of type {schema['type']}"
    elif "enum" in schema and value not in schema["enum"]:
        yield "rejected", f"{path} must be one of {', '.join(map(str, schema['enum']))}"
    elif isinstance(value, list):
        for index, item in enumerate(value):
            yield from _walk(item, schema.get("items", {}), f"{path}[{index}]")
    elif isinstance(value, dict):
        for key, item in value.items():
            known = schema.get("properties", {}).get(key, schema.get("additionalProperties"))
            if isinstance(known, dict):
                yield from _walk(item, known, f"{path}.{key}")
            elif not known and item is not None and not schema.get("x-kubernetes-preserve-unknown-fields"):
                yield "dropped", f"{path}.{key} is not a field of the chart's CRD"
