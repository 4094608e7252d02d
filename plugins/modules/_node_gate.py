#!/usr/bin/python
# Copyright: the gpufleet.nvidia maintainers
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: _node_gate
short_description: Private. Require that a Node runs no GPU pod, or wait until it is Ready
description: Used around a node's reboot or restart of containerd. It may change in any release.
author: The gpufleet.nvidia maintainers (@gpufleet)
extends_documentation_fragment:
  - gpufleet.nvidia._cluster
options:
  name:
    description: The Node.
    type: str
    required: true
  state:
    description: What it must be.
    type: str
    choices: [idle, ready]
    required: true
  old_boot_id:
    description: The Node's boot id before a reboot.
    type: str
  boot_id:
    description: The boot id that the Node must report.
    type: str
  timeout:
    description: Seconds to wait for V(ready).
    type: int
    required: true
"""

EXAMPLES = "# None: only this collection's roles call it.\n"

from typing import Any

from ..module_utils._kube.api.module import ClusterModule
from ..module_utils._kube.maintenance import node_gate


def check(module: ClusterModule) -> dict[str, Any]:
    api, options = module.connect(), module.params
    if options["state"] == "idle":
        node_gate.require_idle(api, options["name"])
    else:
        node_gate.wait_until_ready(api, options["name"], options["timeout"], options["old_boot_id"], options["boot_id"])
    return {}


def main() -> None:
    module = ClusterModule(
        {
            "name": {"type": "str", "required": True},
            "state": {"type": "str", "choices": ["idle", "ready"], "required": True},
            "old_boot_id": {"type": "str"},
            "boot_id": {"type": "str"},
            "timeout": {"type": "int", "required": True},
        }
    )
    module.finish(lambda: check(module))


if __name__ == "__main__":
    main()
