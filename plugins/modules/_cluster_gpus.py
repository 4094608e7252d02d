#!/usr/bin/python
# Copyright: the gpufleet.nvidia maintainers
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: _cluster_gpus
short_description: Private. Keep the record of each Node's GPUs
description: Used by the playbooks site, rollback and remove. It may change in any release.
author: The gpufleet.nvidia maintainers (@gpufleet)
extends_documentation_fragment:
  - gpufleet.nvidia._cluster
options:
  records:
    description: The record of each Node. Null deletes it.
    type: dict
    default: {}
  recount:
    description: Nodes whose GPUs only their labels show. More than the record has are recorded, and fewer fail.
    type: list
    elements: str
    default: []
"""

EXAMPLES = "# None: only this collection's roles call it.\n"

from typing import Any

from ..module_utils._kube.api.client import Object
from ..module_utils._kube.api.errors import ClusterError
from ..module_utils._kube.api.module import ClusterModule
from ..module_utils._kube.nodes import gpu_record


def recounted(name: str, metadata: Object) -> dict[str, str]:
    recorded = gpu_record.of_node(name, metadata.get("annotations", {}))
    found = gpu_record.from_labels(metadata.get("labels", {}))
    if recorded and found and (loss := gpu_record.loss(recorded, found)):
        raise ClusterError("gpu_lost", f"{name}: {loss[0]}", loss[1])
    return {name: found.text()} if found and (not recorded or found.count > recorded.count) else {}


def record(module: ClusterModule) -> dict[str, Any]:
    api, wanted = module.connect(), dict(module.params["records"])
    live = {node["metadata"]["name"]: node["metadata"] for node in api.items("/api/v1/nodes")}
    for name in sorted(live.keys() & set(module.params["recount"])):
        wanted |= recounted(name, live[name])
    before, after = {}, {}
    for name in sorted(live.keys() & wanted.keys()):
        earlier = live[name].get("annotations", {}).get(gpu_record.ANNOTATION)
        if earlier == wanted[name]:
            continue
        try:
            if not module.check_mode:
                api.patch(f"/api/v1/nodes/{name}", {"metadata": {"annotations": {gpu_record.ANNOTATION: wanted[name]}}})
        except ClusterError as error:
            # A run with no other step on a Node needs no right to patch it.
            if error.status != 403:
                raise
            fix = "Let these credentials patch nodes, and run again."
            module.warn(f"The record of the GPUs of {name} was left as it is. {error.message} {fix}")
            continue
        before[name], after[name] = earlier, wanted[name]
    return {"changed": bool(after), "diff": {"before": before, "after": after}}


def main() -> None:
    module = ClusterModule(
        {"records": {"type": "dict", "default": {}}, "recount": {"type": "list", "elements": "str", "default": []}}
    )
    module.finish(lambda: record(module))


if __name__ == "__main__":
    main()
