#!/usr/bin/python
# Copyright: the gpufleet.nvidia maintainers
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: _node_mig
short_description: Private. Have the MIG manager apply a profile on a drained node
description: Used by the rolling change. It may change in any release.
author: The gpufleet.nvidia maintainers (@gpufleet)
extends_documentation_fragment:
  - gpufleet.nvidia._cluster
options:
  node:
    description: The Node's name.
    type: str
    required: true
  namespace:
    description: The operator's namespace.
    type: str
    required: true
  profile:
    description: The name of the MIG config.
    type: str
    required: true
  previous:
    description: The profile that a later run is to return to, should this one be cut off.
    type: str
    required: true
  timeout:
    description: Seconds for the manager to start and to finish.
    type: int
    required: true
  may_reboot:
    description: Whether the manager's failure is returned as C(needs_reboot).
    type: bool
    default: false
"""

EXAMPLES = "# None: only this collection's roles call it.\n"

from typing import Any

from ..module_utils._kube.api.module import ClusterModule
from ..module_utils._kube.gpu_stack import mig


def converge(module: ClusterModule) -> dict[str, Any]:
    options = module.params
    change = mig.Change(module.connect(), options["node"], options["namespace"], options["profile"], options["timeout"])
    labels, annotations = change.read()
    if mig.is_settled(labels, annotations, change.profile):
        return {"needs_reboot": False}
    is_done = module.check_mode or change.run(options["previous"], options["may_reboot"])
    diff = {"before": {mig.PROFILE: labels.get(mig.PROFILE)}, "after": {mig.PROFILE: change.profile}}
    return {"changed": True, "needs_reboot": not is_done, "diff": diff}


def main() -> None:
    kinds = {"node": "str", "namespace": "str", "profile": "str", "previous": "str", "timeout": "int"}
    required = {name: {"type": kind, "required": True} for name, kind in kinds.items()}
    module = ClusterModule({**required, "may_reboot": {"type": "bool", "default": False}})
    module.finish(lambda: converge(module))


if __name__ == "__main__":
    main()
