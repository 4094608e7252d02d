"""Check a custom resource against its CRD before either is in the cluster."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from ..api.client import Object

TYPES: dict[str, tuple[type, ...]] = {
    "object": (dict,),
    "array": (list,),
    "string": (str,),
    "boolean": (bool,),
    "integer": (int,),
    "number": (int, float),
}


class Fault(NamedTuple):
    """A field that the API server would not store as it is."""

    path: str
    # What it must be. None for one that is dropped.
    expected: str | None

    @property
    def text(self) -> str:
        return f"{self.path} must be {self.expected}" if self.expected else self.unknown_to("the chart's")

    def unknown_to(self, whose: str) -> str:
        return f"{self.path} is not a field of {whose} CRD"


def faults(manifest: Object, crds: list[Object]) -> list[Fault]:
    spec = of_spec(manifest, crds)
    return list(_walk(manifest.get("spec"), spec, f"{manifest['kind']} spec")) if spec else []


def dropped(manifest: Object, crds: list[Object]) -> set[str]:
    return {fault.path for fault in faults(manifest, crds) if not fault.expected}


def rejections(found: list[Fault]) -> list[str]:
    return [fault.text for fault in found if fault.expected]


def is_defined(manifest: Object, crds: Sequence[Object]) -> bool:
    wanted = manifest["apiVersion"].split("/")[0], manifest["kind"]
    return any((crd["spec"]["group"], crd["spec"]["names"]["kind"]) == wanted for crd in crds)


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


def _walk(value: Any, schema: Object, path: str) -> Iterator[Fault]:
    if value is None:
        return
    if "type" in schema and type(value) not in TYPES[schema["type"]]:
        yield Fault(path, f"of type {schema['type']}")
    elif "enum" in schema and value not in schema["enum"]:
        yield Fault(path, f"one of {', '.join(map(str, schema['enum']))}")
    elif isinstance(value, list):
        for index, item in enumerate(value):
            yield from _walk(item, schema.get("items", {}), f"{path}[{index}]")
    elif isinstance(value, dict):
        for key, item in value.items():
            known = schema.get("properties", {}).get(key, schema.get("additionalProperties"))
            if isinstance(known, dict):
                yield from _walk(item, known, f"{path}.{key}")
            elif not known and item is not None and not schema.get("x-kubernetes-preserve-unknown-fields"):
                yield Fault(f"{path}.{key}", None)
