"""Apply OpenShift's cluster-wide objects, and label nodes into a pool."""

from __future__ import annotations

from ..api.client import Api, Object
from ..api.errors import ClusterError
from ..api.results import Changed
from ..maintenance import node_gate
from . import pool_state


def _essence(found: Object | None, wanted: Object) -> Object:
    """The parts that we set. Controllers change the others all the time."""
    if not found:
        return {}
    shown = {part: found["metadata"].get(part, {}) for part in ("labels", "annotations")}
    ours = {part: {key: held.get(key) for key in wanted["metadata"].get(part, {})} for part, held in shown.items()}
    return ours | {"spec": {key: found.get("spec", {}).get(key) for key in wanted.get("spec", {})}}


def apply(api: Api, objects: list[Object], idle_nodes: list[str], is_check: bool) -> Changed:
    """In order, once all have passed a dry run, and only if no pod uses a GPU of the `idle_nodes` that this drains."""
    changes, diff = [], []
    for wanted in objects:
        name = f"{wanted['kind']} {wanted['metadata']['name']}"
        path = api.path_of(wanted, "default")
        found = api.get(path) if path else None
        # Applying labels to a Node that has gone would make a new one.
        if not path or (wanted["kind"] == "Node" and not found):
            raise ClusterError("cluster_error", f"The cluster has no place for {name} any more.", "Plan again.")
        before = _essence(found, wanted)
        after = _essence(api.apply(path, wanted, dryRun="All", fieldValidation="Strict"), wanted)
        if before != after:
            is_build, is_edit = wanted["kind"] == "MachineOSConfig", before.get("spec") != after["spec"]
            changes.append((path, pool_state.marked(wanted, found, is_edit) if found and is_build else wanted))
            diff.append({"before": before, "after": after, "before_header": name, "after_header": name})
    if changes and not is_check:
        for node in idle_nodes:
            node_gate.require_idle(api, node)
        for path, wanted in changes:
            api.apply(path, wanted)
    return {"changed": bool(changes), "diff": diff}
