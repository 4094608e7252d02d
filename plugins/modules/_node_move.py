#!/usr/bin/python
# Copyright: the gpufleet.nvidia maintainers
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: _node_move
short_description: Private. Opt a Node out of the operator's driver and toolkit, or in
description: Used while a node moves between the operator's driver and the host's. It may change in any release.
author: The gpufleet.nvidia maintainers (@gpufleet)
extends_documentation_fragment:
  - gpufleet.nvidia._cluster
options:
  name:
    description: The Node.
    type: str
    required: true
  state:
    description: V(out) also waits until the pods are gone. V(ended) deletes the record, and leaves the labels.
    type: str
    choices: [out, in, ended]
    required: true
  labels:
    description: The names of the deploy labels.
    type: list
    elements: str
    required: true
  record:
    description: What the Node keeps about the move.
    type: dict
    required: true
  timeout:
    description: Seconds to wait for the pods to go.
    type: int
    required: true
"""

EXAMPLES = "# None: only this collection's roles call it.\n"

import json
from typing import Any

from ..module_utils._kube.api.module import ClusterModule
from ..module_utils._kube.gpu_stack import move


def change(module: ClusterModule) -> dict[str, Any]:
    api, options = module.connect(), module.params
    name, state = options["name"], options["state"]
    if state == "ended":
        return move.mark(api, name, {}, None, module.check_mode)
    labels = dict.fromkeys(options["labels"], "true" if state == "in" else "false")
    result = move.mark(api, name, labels, json.dumps(options["record"], sort_keys=True), module.check_mode)
    if state == "out" and not module.check_mode:
        move.wait_until_left(api, name, options["labels"], options["timeout"])
    return result


def main() -> None:
    module = ClusterModule(
        {
            "name": {"type": "str", "required": True},
            "state": {"type": "str", "choices": ["out", "in", "ended"], "required": True},
            "labels": {"type": "list", "elements": "str", "required": True},
            "record": {"type": "dict", "required": True},
            "timeout": {"type": "int", "required": True},
        }
    )
    module.finish(lambda: change(module))


if __name__ == "__main__":
    main()
