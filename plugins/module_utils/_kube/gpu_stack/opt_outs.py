"""Keep a Node's opt-outs from the operator's driver and toolkit in force.

The operator deletes them from a Node that lacks a PCI label of NFD's, and sets them to true once it has one. It accepts
three such labels, and NFD removes only those that it sets itself. So we pin one that NFD does not set.
"""

from __future__ import annotations

from ..api.client import Api, Object
from ..api.results import Changed, of_difference
from ..helm import origin
from ..nodes import node_labels
from . import move

# JSON in origin's format, with the names of the `labels` that we have set in NFD's place.
PINNED = "gpufleet.nvidia/pinned-labels"
OFF = ("false", "pre-installed")


def pinned(metadata: Object) -> list[str]:
    names = origin.read({"metadata": metadata}, PINNED).get("labels")
    return [name for name in names if isinstance(name, str)] if isinstance(names, list) else []


def record(metadata: Object, labels: dict[str, str]) -> dict[str, str]:
    return {PINNED: origin.annotation(labels=sorted({*pinned(metadata), *labels}))[origin.KEY]}


def unpinning(metadata: Object) -> dict[str, None]:
    """The labels to delete. One that NFD has set since is NFD's."""
    adopted = node_labels.listed_by_nfd(metadata.get("annotations") or {}, "feature-labels")
    return {name: None for name in pinned(metadata) if name in metadata.get("labels", {}) and name not in adopted}


def restore(api: Api, wanted: dict[str, list[str]], dry_run: bool) -> Changed:
    """`wanted` has the deploy labels that must be off on each Node."""
    before, after = {}, {}
    for metadata in (node["metadata"] for node in api.items("/api/v1/nodes")):
        name, labels = metadata["name"], metadata.get("labels", {})
        # Another run may have begun to move or remove the node since the plan.
        if move.RECORD in (metadata.get("annotations") or {}) or labels.get(node_labels.OPERANDS) == "false":
            continue
        if lost := [label for label in wanted.get(name, []) if labels.get(label) not in OFF]:
            before[name], after[name] = {label: labels.get(label) for label in lost}, dict.fromkeys(lost, "false")
            if not dry_run:
                api.patch(f"/api/v1/nodes/{name}", {"metadata": {"labels": after[name]}})
    return of_difference(before, after)
