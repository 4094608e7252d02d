"""Private. One stage of carrying out a plan."""

from __future__ import annotations

from typing import ClassVar

from ..plugin_utils._ansible import preload
from ..plugin_utils._ansible.action import Action, Stages
from ..plugin_utils._workflows import state
from ..plugin_utils._workflows.apply import hosts, okd, releases, summing_up, talos, turn, verify

preload.for_workers(state.learn_types)


class ActionModule(Action):
    stages: ClassVar[Stages] = {
        "record_on_nodes": hosts.record_on_nodes,
        "record_on_host": hosts.record_on_host,
        "in_service": hosts.in_service,
        "concern": hosts.concern,
        "claim": turn.begin,
        "go_on": turn.go_on,
        "recover": turn.recover,
        "talos": talos.run,
        "talos_outcome": talos.outcome,
        "okd": okd.run,
        "releases": releases.run,
        "verify_host": verify.host,
        "verify_cluster": verify.cluster,
        "verify_stats": verify.publish,
        "note_failure": summing_up.note_failure,
        "sum_up": summing_up.run,
        "leave": summing_up.leave,
    }
