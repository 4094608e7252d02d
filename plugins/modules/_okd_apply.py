#!/usr/bin/python
# Copyright: the gpufleet.nvidia maintainers
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: _okd_apply
short_description: Private. Apply OpenShift's cluster-wide objects, and label nodes into a pool
description: Used by the role gpu_okd. It may change in any release.
author: The gpufleet.nvidia maintainers (@gpufleet)
extends_documentation_fragment:
  - gpufleet.nvidia._cluster
options:
  objects:
    description: They are applied in this order, once the API server has accepted all of them in a dry run.
    type: list
    elements: dict
    default: []
  idle_nodes:
    description: The Nodes that this will drain. Nothing is changed if a pod uses a GPU of theirs.
    type: list
    elements: str
    default: []
"""

EXAMPLES = "# None: only this collection's roles call it.\n"

from typing import Any

from ..module_utils._kube.api.client import Object
from ..module_utils._kube.api.errors import ClusterError
from ..module_utils._kube.api.module import ClusterModule
from ..module_utils._kube.maintenance import node_gate
from ..module_utils._kube.openshift import pool_state


def essence(found: Object | None, wanted: Object) -> Object:
    """The parts that we set. Controllers change the others all the time."""
    if not found:
        return {}
    shown = {part: found["metadata"].get(part, {}) for part in ("labels", "annotations")}
    ours = {part: {key: held.get(key) for key in wanted["metadata"].get(part, {})} for part, held in shown.items()}
    return ours | {"spec": {key: found.get("spec", {}).get(key) for key in wanted.get("spec", {})}}


def apply(module: ClusterModule) -> dict[str, Any]:
    api, changes, diff = module.connect(), [], []
    for wanted in module.params["objects"]:
        name = f"{wanted['kind']} {wanted['metadata']['name']}"
        path = api.path_of(wanted, "default")
        found = api.get(path) if path else None
        # Applying labels to a Node that has gone would make a new one.
        if not path or (wanted["kind"] == "Node" and not found):
            raise ClusterError("cluster_error", f"The cluster has no place for {name} any more.", "Plan again.")
        before = essence(found, wanted)
        after = essence(api.apply(path, wanted, dryRun="All", fieldValidation="Strict"), wanted)
        if before != after:
            is_build, is_edit = wanted["kind"] == "MachineOSConfig", before.get("spec") != after["spec"]
            changes.append((path, pool_state.marked(wanted, found, is_edit) if found and is_build else wanted))
            diff.append({"before": before, "after": after, "before_header": name, "after_header": name})
    if changes and not module.check_mode:
        for node in module.params["idle_nodes"]:
            node_gate.require_idle(api, node)
        for path, wanted in changes:
            api.apply(path, wanted)
    return {"changed": bool(changes), "diff": diff}


def main() -> None:
    module = ClusterModule(
        {
            "objects": {"type": "list", "elements": "dict", "default": []},
            "idle_nodes": {"type": "list", "elements": "str", "default": []},
        }
    )
    module.finish(lambda: apply(module))


if __name__ == "__main__":
    main()
