#!/usr/bin/python
# Copyright: the gpufleet.nvidia maintainers
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: _cluster_labels
short_description: Private. Label namespaces, creating them if need be, and nodes
description: Used by the role gpu_operator. It may change in any release.
author: The gpufleet.nvidia maintainers (@gpufleet)
extends_documentation_fragment:
  - gpufleet.nvidia._cluster
options:
  labels:
    description: The labels to set on each C(namespaces/NAME) or C(nodes/NAME). Null deletes one, and others stay.
    type: dict
    default: {}
  pins:
    description: For each Node, labels to set in NFD's place. They go in one patch with its O(labels), and are recorded.
    type: dict
    default: {}
  opt_outs:
    description: For each Node, the deploy labels to turn off again if something has undone them. Given on its own.
    type: dict
    default: {}
"""

EXAMPLES = "# None: only this collection's roles call it.\n"

from typing import Any

from ..module_utils._kube.api.module import ClusterModule
from ..module_utils._kube.gpu_stack import opt_outs
from ..module_utils._kube.helm import origin
from ..module_utils._kube.nodes.operands import POLICIES


def label(module: ClusterModule) -> dict[str, Any]:
    api = module.connect()
    if module.params["opt_outs"]:
        return opt_outs.restore(api, module.params["opt_outs"], module.check_mode)
    before, after = {}, {}
    # Once an operator runs, a Node's labels no longer show what it had before.
    is_first = not api.items(POLICIES)
    given, pins = module.params["labels"], {f"nodes/{name}": pin for name, pin in module.params["pins"].items()}
    for target in given | pins:
        wanted = given.get(target, {}) | pins.get(target, {})
        collection, name = target.split("/")
        found = api.get(f"/api/v1/{target}")
        labels = found["metadata"].get("labels", {}) if found else {}
        # A Node can be deleted at any time, as by an autoscaler. If it is in the run, verification says so.
        if (collection == "nodes" and not found) or all(labels.get(key) == value for key, value in wanted.items()):
            continue
        before[target], after[target] = {key: labels[key] for key in wanted if key in labels}, wanted
        if module.check_mode:
            continue
        metadata = {"labels": wanted}
        if collection == "namespaces" and not origin.read(found):
            metadata["annotations"] = origin.of_namespace(api, found, wanted)
        elif found and is_first and not origin.read(found):
            metadata["annotations"] = origin.of_node(found)
        if found and target in pins:
            metadata["annotations"] = metadata.get("annotations", {}) | opt_outs.record(found["metadata"], pins[target])
        if not found and collection == "namespaces":
            api.call("POST", "/api/v1/namespaces", {"metadata": {"name": name, **metadata}})
        else:
            api.patch(f"/api/v1/{target}", {"metadata": metadata})
    return {"changed": bool(after), "diff": {"before": before, "after": after}}


def main() -> None:
    module = ClusterModule({name: {"type": "dict", "default": {}} for name in ("labels", "pins", "opt_outs")})
    module.finish(lambda: label(module))


if __name__ == "__main__":
    main()
