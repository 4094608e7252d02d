"""Tell other controllers to leave a Node alone while it is out of service."""

from __future__ import annotations

from typing import TypedDict, cast

from ..api.client import Object

MARKS = {
    "annotations": {
        # cluster-autoscaler (ScaleDownDisabledKey) and Karpenter (DoNotDisruptAnnotationKey) delete empty nodes.
        "cluster-autoscaler.kubernetes.io/scale-down-disabled": "true",
        "karpenter.sh/do-not-disrupt": "true",
    },
    # NVSentinel quarantines a node whose driver goes away (its docs/runbooks/driver-upgrades.md).
    "labels": {"k8saas.nvidia.com/ManagedByNVSentinel": "false"},
}
# For each mark that we have set, the value before. None if there was none.
Earlier = dict[str, str | None]  # pylint: disable=unsupported-binary-operation


class Patch(TypedDict, total=False):
    """Of a Node, along with its record."""

    # None lifts it.
    cordon: bool | None
    is_done: bool
    labels: dict[str, str | None]
    annotations: dict[str, str | None]


def to_set(node: Object, earlier: Earlier) -> Patch:
    """The changes to the Node's metadata. Adds what they replace to `earlier`."""
    changes = {}
    for kind, marks in MARKS.items():
        found = node["metadata"].get(kind) or {}
        changes[kind] = {name: value for name, value in marks.items() if found.get(name) != value}
        earlier |= {name: found.get(name) for name in changes[kind]}
    return cast(Patch, changes)


def to_restore(node: Object, earlier: Earlier) -> Patch:
    """A mark that someone has changed meanwhile is theirs."""
    restored = {
        kind: {
            name: earlier[name]
            for name, value in marks.items()
            if name in earlier and (node["metadata"].get(kind) or {}).get(name) == value
        }
        for kind, marks in MARKS.items()
    }
    return cast(Patch, restored)
