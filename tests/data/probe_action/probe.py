"""An action that only calls the Runner, so that a test sees what each of its methods gives on this ansible-core."""

import os
from pathlib import Path
from typing import ClassVar

from ansible_collections.gpufleet.nvidia.plugins.plugin_utils._ansible import tags
from ansible_collections.gpufleet.nvidia.plugins.plugin_utils._ansible.action import Action
from ansible_collections.gpufleet.nvidia.plugins.plugin_utils._model.findings import Blocked


def kinds(value):
    inside = [*value, *value.values()] if isinstance(value, dict) else value if isinstance(value, list) else []
    return {type(value).__name__}.union(*map(kinds, inside))


def variables(runner):
    found = {
        "own": runner.variable("nested"),
        "of_host": runner.host_variables("other", ["size", "absent"]),
        "of_group": runner.group_variables("gpu_nodes", ["size", "doubled", "needs_a_host"]),
    }
    try:
        runner.variable("broken")
    except Blocked as error:
        found["broken"] = error.findings[0].code
    return {"found": found | {"kinds": sorted(kinds(found))}}


def host(runner):
    echoed = runner.module("ansible.builtin.command", argv=["printenv", "OF_THE_TASK"])
    runner.fetch("/proc/sys/kernel/random/boot_id", runner.scratch / "fetched")
    found = {
        "echoed": echoed["stdout"],
        "fails": runner.module("ansible.builtin.command", argv=["false"])["failed"],
        "private": runner.module("_node_files").get("changed"),
        "boot_ids": [runner.boot_id(), (runner.scratch / "fetched").read_text().strip()],
        "awaited": "elapsed" in runner.await_connection(30),
    }
    return {"found": found}


def controller(runner):
    with runner.on_controller():
        inside = [os.environ["OF_THE_TASK"], os.environ["KUBECONFIG"]]
    runner.report({"changed": True, "warnings": ["a warning"]})
    runner.note_cordon("node-a", True)
    playbook = Path(f"/proc/{runner.playbook_pid}/cmdline").read_text()
    found = {"inside": inside, "outside": os.environ.get("OF_THE_TASK"), "is_playbook": "play.yml" in playbook}
    return {"found": found | {"scratch": str(runner.scratch), "tags": tags.refuse(runner)}}


def lost_while_waiting(runner):
    """As after a module that was not pipelined."""
    runner._connection._shell.tmpdir, runner._cleanup_remote_tmp = "/tmp/ansible-tmp-1/", True
    return {"outcome": "held", "is_secret": runner.is_secret}


def settings(runner):
    def told(read):
        return read.findings[0].code if isinstance(read, Blocked) else [read[0].node_name, read[0].kube_context]

    return {"found": list(map(told, runner.settings_of(["here", "other", "unnamed"]))), "own": told(runner.settings())}


def starting(runner):
    return {"found": runner.module("ansible.legacy.importing")["compiled"]}


def packing(runner):
    runner.pack(["_node_files", "no_such_module"])
    return {"found": [path.name for path in runner.scratch.glob("ansiballz_cache/*_node_files*")]}


def discovery(runner):
    return {"found": runner.module("ansible.builtin.ping")["ping"]}


def lost(runner):
    return runner.module("ansible.builtin.ping")


STAGES = variables, host, controller, settings, starting, packing, discovery, lost, lost_while_waiting


class ActionModule(Action):
    stages: ClassVar = {stage.__name__: stage for stage in STAGES}
