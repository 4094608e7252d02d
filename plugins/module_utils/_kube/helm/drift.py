"""Compare rendered objects with the live ones. The API server does the defaulting, through dry runs."""

from __future__ import annotations

import difflib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from ..._shared import secrets
from ..._shared.steps import Step, step
from ..api.client import FIELD_MANAGER, Api, Object
from ..api.errors import ClusterError
from ..api.libraries import yaml
from . import overlay, schema


@dataclass(frozen=True)
class Difference:
    name: str
    live: Object | None
    wanted: Object | None

    def step(self) -> Step:
        if self.live is None:
            return step("create_object", "create {name}", name=self.name)
        if self.wanted is None:
            return deleting(self.name)
        fields = list(differing_paths(self.live, self.wanted))
        return step(
            "update_object", "update {name} ({fields})", name=self.name, fields=fields[:4] + ["..."] * bool(fields[4:])
        )

    def diff(self) -> str:
        before, after = (
            yaml.safe_dump(secrets.hide(side)).splitlines(keepends=True) if side else []
            for side in (self.live, self.wanted)
        )
        lines = difflib.unified_diff(before, after, f"live: {self.name}", f"wanted: {self.name}")
        return "".join(lines) or f"{self.step().text}: the values are secret\n"


def deleting(name: str) -> Step:
    return step("delete_object", "delete {name}", name=name)


def name_of(manifest: Object) -> str:
    return f"{manifest['kind']}/{manifest['metadata']['name']}"


def differing_paths(left: Any, right: Any, path: str = "") -> Iterator[str]:
    if isinstance(left, dict) and isinstance(right, dict):
        for key in sorted(left.keys() | right.keys()):
            yield from differing_paths(left.get(key), right.get(key), f"{path}.{key}".lstrip("."))
    elif left != right:
        yield path


def _without(value: Any, blanks: tuple[Any, ...]) -> Any:
    if isinstance(value, list):
        return [_without(item, blanks) for item in value]
    if not isinstance(value, dict):
        return value
    items = ((key, _without(item, blanks)) for key, item in value.items())
    return {key: item for key, item in items if item not in blanks}


def essence(manifest: Object) -> Object:
    """An object without its status, the server's bookkeeping, and empty fields."""
    metadata = {key: manifest["metadata"].get(key) for key in ("name", "labels", "annotations")}
    return dict(_without(manifest | {"metadata": metadata, "status": None}, (None, {}, [])))


def replace_spec(api: Api, path: str, live: Object, manifest: Object, **query: Any) -> Object:
    """Unlike a patch, this also removes fields that someone added."""
    return api.call("PUT", path, live | {"spec": manifest["spec"]}, fieldManager=FIELD_MANAGER, **query)


def _foreseen(live: Object, manifest: Object, whole_spec: bool, crds: Sequence[Object]) -> Object:
    """In place of a dry run, which only those who may write can ask for."""
    if whole_spec and (spec := schema.of_spec(manifest, crds)):
        return live | {"spec": schema.as_stored(manifest["spec"], spec)}
    return overlay.applied(live, _without(manifest, (None,)))


def compare(
    api: Api, manifest: Object, namespace: str, whole_spec: bool = False, crds: Sequence[Object] = ()
) -> Difference | None:
    path = api.path_of(manifest, namespace)
    live = api.get(path) if path else None
    if not path or not live:
        return Difference(name_of(manifest), None, essence(manifest))
    try:
        if whole_spec:
            wanted = replace_spec(api, path, live, manifest, dryRun="All")
        else:
            wanted = api.apply(path, _without(manifest, (None,)), dryRun="All")
    except ClusterError as error:
        if error.status == 409:
            # Its controller wrote the status between our read and the dry run.
            wanted = replace_spec(api, path, api.call("GET", path), manifest, dryRun="All")
        elif error.code == "cluster_denied" and error.status == 403:
            wanted = _foreseen(live, manifest, whole_spec, crds)
        elif error.status in (400, 422, 500):
            # Not valid on top of what is there now, for example until its CRD is updated.
            wanted = manifest
        else:
            raise
    before, after = essence(live), essence(wanted)
    return None if before == after else Difference(name_of(manifest), before, after)
