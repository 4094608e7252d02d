#!/usr/bin/python
# Copyright: the gpufleet.nvidia maintainers
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: _node_state
short_description: Private. Move a Node through one state of a rolling change
description:
  - Run on the controller by the action _node_service, which shows what it writes to standard error.
  - It may change in any release.
author: The gpufleet.nvidia maintainers (@gpufleet)
extends_documentation_fragment:
  - gpufleet.nvidia._cluster
options:
  state:
    description:
      - What to do. The last three are for no Node, and need no O(order).
      - V(forget) deletes the Leases that no run holds. The other two are for the Lease around the cluster's step.
    type: str
    choices: [take, out, confirm, resume, retreat, back, hold, forget, take_cluster, free_cluster]
    required: true
  order:
    description: What the planner has decided for the node.
    type: dict
  machine:
    description: For V(confirm), the host's C(name) and its present C(boot_id).
    type: dict
  claim:
    description: What the planner has decided for V(take_cluster).
    type: dict
  run:
    description: The run's C(id), the C(pid) of its ansible-playbook, and a C(lock) file for its heartbeat.
    type: dict
  limit:
    description: How many nodes may be out of service at once.
    type: int
    default: 1
  fleet:
    description: The Nodes that count against O(limit) even if they show no GPU.
    type: list
    elements: str
    default: []
  target:
    description: The change, in words.
    type: str
    default: ""
  failed:
    description: Whether V(back) follows a failure.
    type: bool
    default: false
  reason:
    description: What has failed.
    type: str
    default: ""
  timeouts:
    description: Seconds for the C(drain), for C(jobs), for C(others) that are at work, and for an C(outage) of the API.
    type: dict
    required: true
"""

EXAMPLES = "# None: only this collection's roles call it.\n"

import contextlib
import sys
from typing import Any

from ..module_utils._kube.api import libraries
from ..module_utils._kube.api.errors import ClusterError
from ..module_utils._kube.api.module import CONNECTION, ClusterModule
from ..module_utils._kube.api.patient_api import PatientApi
from ..module_utils._kube.maintenance import cluster_claim, heartbeat, leases
from ..module_utils._kube.maintenance.node_service import NodeService


def say(line: str) -> None:
    with contextlib.suppress(OSError):
        sys.stderr.write(f"{line}\n")
        sys.stderr.flush()


def move(module: ClusterModule) -> dict[str, Any]:
    given, state, timeouts = module.params, module.params["state"], module.params["timeouts"]
    if module.check_mode and state != "forget":
        return {"is_stale": False, "is_unfinished": False, "boot_id": given["order"]["seen"]["boot_id"]}
    libraries.require()
    api = PatientApi(given, timeouts["outage"], say)
    if state == "forget":
        idle = leases.idle(api)
        for lease in () if module.check_mode else idle:
            leases.delete(api, lease)
        return {"changed": bool(idle)}

    if state == "free_cluster":
        cluster_claim.release(api, given["run"]["id"])
        return {}
    claimed = leases.CLUSTER if state == "take_cluster" else leases.name_for(given["order"]["node"])

    def keep_alive() -> None:
        run = given["run"]
        if not heartbeat.is_alive(run["pid"]):
            leases.release(api, claimed, run["id"])
            raise ClusterError("claim_lost", "ansible-playbook has ended.", "Run again.")
        heartbeat.ensure({name: given[name] for name in CONNECTION}, run["id"], run["pid"], run["lock"])

    if state == "take_cluster":
        cluster_claim.take(api, given["run"]["id"], given["claim"], timeouts["others"], keep_alive)
        return {}
    service, result = NodeService(api, given["order"], given["run"]["id"], keep_alive), {}
    if state == "take":
        result = service.take(given["limit"], given["fleet"], given["target"], timeouts["drain"], timeouts["others"])
    elif state == "out":
        result = service.out(timeouts["drain"], timeouts["jobs"])
    elif state == "confirm":
        result = service.confirm(given["machine"], timeouts["drain"], timeouts["jobs"])
    elif state == "resume":
        service.resume()
    elif state == "retreat":
        service.retreat(given["reason"], timeouts["drain"])
    elif state == "hold":
        service.hold(given["reason"])
    else:
        if given["failed"]:
            service.stop_rollout(given["reason"])
        result = service.back()
    return result | {"changed": service.changed}


def main() -> None:
    states = ["take", "out", "confirm", "resume", "retreat", "back", "hold", "forget", "take_cluster", "free_cluster"]
    module = ClusterModule(
        {
            "state": {"type": "str", "choices": states, "required": True},
            "order": {"type": "dict"},
            "machine": {"type": "dict"},
            "claim": {"type": "dict"},
            "run": {"type": "dict"},
            "limit": {"type": "int", "default": 1},
            "fleet": {"type": "list", "elements": "str", "default": []},
            "target": {"type": "str", "default": ""},
            "failed": {"type": "bool", "default": False},
            "reason": {"type": "str", "default": ""},
            "timeouts": {"type": "dict", "required": True},
        }
    )
    module.finish(lambda: move(module), problem_is_result=True)


if __name__ == "__main__":
    main()
