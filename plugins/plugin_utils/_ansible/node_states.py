"""Run the module _node_state on the controller, whichever host the task is for, and pass its progress on at once."""

from __future__ import annotations

import multiprocessing
import os
from typing import Any

from ansible import constants

from . import exit_notice
from .action import Action


def move(action: Action, settings: dict[str, Any], run: str, **arguments: Any) -> dict[str, Any]:
    """`settings` are the host's, as data. A failure has its finding's `code`."""
    drain, playbook = settings["drain"], multiprocessing.parent_process()
    work = settings["reboot_timeout"] + settings["verify_timeout"]
    arguments |= {
        "run": {
            "id": run,
            "pid": playbook.pid if playbook else os.getpid(),
            "lock": f"{vars(constants)['DEFAULT_LOCAL_TMP']}/gpufleet-heartbeat-{run}",
        },
        "timeouts": {
            "drain": drain["timeout"],
            "jobs": drain["wait_timeout"],
            # A node's change, and its way back.
            "others": 2 * (drain["timeout"] + work) + (drain["wait_timeout"] if drain["wait_for"] else 0),
            "outage": settings["reboot_timeout"],
        },
        "kubeconfig": settings["kubeconfig"],
        "context": settings["kube_context"],
    }
    name = arguments.get("order", {}).get("node", "the cluster")
    state, is_real = arguments["state"], not action.is_check
    if is_real and state == "out" and arguments["order"]["evict"] != "none":
        exit_notice.note(name)
        # For a run that is killed outright, as AWX does to cancel it.
        action.show(f"{name}: draining. If the run is interrupted, the node stays cordoned until the next one.")
    result = action.local_module("_node_state", name, **{key: it for key, it in arguments.items() if it is not None})
    if problem := result.get("problem"):
        return {"failed": True, "code": problem["code"], "msg": f"{problem['message']} {problem['fix']}".strip()}
    if result.get("failed"):
        return {"failed": True, "code": "cluster_error", "msg": f"{result['msg']} Run again."}
    if is_real and result.get("is_unfinished"):
        exit_notice.note(name)
    elif state == "back":
        exit_notice.forget(name)
    return {key: value for key, value in result.items() if key != "invocation"}
