"""What the cluster's CRDs lack of those that the running operator was released with. Helm never upgrades a CRD."""

from __future__ import annotations

import base64
import re
from collections.abc import Iterator

from ..api.client import Object
from ..helm import chart, schema


def fields(crd: Object) -> set[str]:
    """Of its spec, to the depth at which the operator's releases differ."""

    def below(found: Object, prefix: str, depth: int) -> Iterator[str]:
        for name, inner in found.get("properties", {}).items() if depth else ():
            yield prefix + name
            yield from below(inner, f"{prefix}{name}.", depth - 1)

    schemas = (version.get("schema", {}).get("openAPIV3Schema", {}) for version in crd["spec"].get("versions", []))
    return {name for found in schemas for name in below(found.get("properties", {}).get("spec", {}), "", 3)}


def _documents(text: str | bytes) -> list[Object]:
    return [found for found in chart.parse_manifests(text) if isinstance(found, dict) and "kind" in found]


def of_chart(record: Object) -> list[Object]:
    """From Helm's record of a release."""
    files = (found for found in record["chart"].get("files") or [] if re.fullmatch(r"crds/.+\.ya?ml", found["name"]))
    documents = (found for file in files for found in _documents(base64.b64decode(file["data"] or "")))
    return [found for found in documents if found.get("apiVersion") == "apiextensions.k8s.io/v1"]


def dropped(record: Object, released: Object, live: Object) -> list[str]:
    """The fields that the release sets, and that only the older CRD has no place for."""
    manifests = _documents(record.get("manifest") or "")
    return sorted(name for it in manifests for name in schema.dropped(it, [live]) - schema.dropped(it, [released]))
