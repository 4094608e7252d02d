#!/usr/bin/python
# Copyright: the gpufleet.nvidia maintainers
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: _okd_pool_news
short_description: Private. Wait for the next news of a MachineConfigPool's roll-out
description: Used by the role gpu_okd, which shows each answer and asks again. It may change in any release.
author: The gpufleet.nvidia maintainers (@gpufleet)
extends_documentation_fragment:
  - gpufleet.nvidia._cluster
options:
  goal:
    description: The pool, and the nodes, image or mirrors that it must have.
    type: dict
    required: true
  last:
    description: What was awaited in the last answer.
    type: str
  after_outage:
    description: Whether the last answer was that the API server is away.
    type: bool
    default: false
  seconds:
    description: How long to wait for news.
    type: float
    required: true
"""

EXAMPLES = "# None: only this collection's roles call it.\n"

from ..module_utils._kube.api.module import ClusterModule
from ..module_utils._kube.openshift import pool_wait


def main() -> None:
    module = ClusterModule(
        {
            "goal": {"type": "dict", "required": True},
            "last": {"type": "str"},
            "after_outage": {"type": "bool", "default": False},
            "seconds": {"type": "float", "required": True},
        }
    )
    given = module.params
    goal = pool_wait.Goal(**given["goal"])
    module.finish(
        lambda: pool_wait.next_news(module.connect(), goal, given["last"], given["seconds"], given["after_outage"])
    )


if __name__ == "__main__":
    main()
