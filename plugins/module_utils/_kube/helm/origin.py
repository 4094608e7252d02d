"""What was in the cluster before the collection came, kept on the objects themselves for `remove`."""

from __future__ import annotations

import json
from typing import Any

from ..api.client import Api, Object
from ..api.errors import from_newer_release
from ..nodes import node_labels
from . import history
from .program import MANAGED_LABEL

FORMAT = 1
# An annotation with JSON. On a CRD and on Helm's Secrets it is also a label, with the format as its value.
KEY = "gpufleet.nvidia/origin"
# The same format, for a Node that `remove` has taken out of a release that stays.
BEFORE_REMOVAL = "gpufleet.nvidia/before-removal"
RUNTIME_CLASSES = "/apis/node.k8s.io/v1/runtimeclasses"
# The operator makes these, or takes them over.
HANDLERS = ("nvidia", "nvidia-cdi", "nvidia-legacy")


def annotation(**facts: Any) -> dict[str, str]:
    return {KEY: json.dumps({"format": FORMAT, **facts}, sort_keys=True)}


def read(found: Object | None, key: str = KEY) -> Object:
    """Empty where nothing was recorded, which makes removal leave the object."""
    if not found:
        return {}
    try:
        record = dict(json.loads((found["metadata"].get("annotations") or {}).get(key, "{}")))
        is_newer = record.get("format", 0) > FORMAT
    except (ValueError, TypeError):
        return {}
    if is_newer:
        raise from_newer_release(f"The annotation {key} of {found['metadata']['name']} is")
    return record


def of_namespace(api: Api, found: Object | None, wanted: dict[str, str | None]) -> dict[str, str]:
    labels = found["metadata"].get("labels", {}) if found else {}
    classes = {
        runtime_class["metadata"]["name"]: runtime_class["handler"]
        for runtime_class in api.items(RUNTIME_CLASSES)
        if runtime_class["metadata"]["name"] in HANDLERS
        and MANAGED_LABEL not in runtime_class["metadata"].get("labels", {})
        and not runtime_class["metadata"].get("ownerReferences")
    }
    return annotation(created=not found, labels={name: labels.get(name) for name in wanted}, runtime_classes=classes)


def of_node(found: Object) -> dict[str, str]:
    return annotation(labels=node_labels.of_operator(found["metadata"].get("labels", {})))


def of_leaving_node(labels: dict[str, str]) -> dict[str, str]:
    """Its opt-outs cannot be told from the removal's afterwards, and the operator deletes them all."""
    if node_labels.REMOVED in labels:
        return {}
    off = {name: value for name, value in labels.items() if name.startswith(node_labels.DEPLOY) and value == "false"}
    return {BEFORE_REMOVAL: annotation(labels=off)[KEY]}


def is_installed_by_us(revisions: list[Object]) -> bool:
    """As against one that we took over. `revisions` are Helm's Secrets."""
    labels = [secret["metadata"]["labels"] for secret in revisions]
    return any(KEY in found or (found["version"] == "1" and MANAGED_LABEL in found) for found in labels)


def mark_release(api: Api, release: str, namespace: str) -> None:
    """Helm keeps only ten revisions, so what the first one shows is handed on."""
    revisions = history.secrets(api, release, namespace)
    if is_installed_by_us(revisions) and KEY not in revisions[-1]["metadata"]["labels"]:
        path = f"/api/v1/namespaces/{namespace}/secrets/{revisions[-1]['metadata']['name']}"
        api.patch(path, {"metadata": {"labels": {KEY: str(FORMAT)}}})


def mark_crd(api: Api, path: str, release: str, namespace: str) -> None:
    """With a patch, as our next apply would drop what an earlier apply had set."""
    marks = {"labels": {KEY: str(FORMAT)}, "annotations": annotation(created_for=f"{namespace}/{release}")}
    api.patch(path, {"metadata": marks})
