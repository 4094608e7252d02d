"""Private. Publish which hosts have passed the verify playbook."""

from __future__ import annotations

from typing import Any

from ..plugin_utils._ansible.action import Action
from ..plugin_utils._planner.approval.slices import Job
from ..plugin_utils._planner.reports import stats


class ActionModule(Action):
    def act(self, arguments: dict[str, Any]) -> dict[str, Any]:
        hosts = [str(host) for host in self.variables["ansible_play_hosts_all"]]
        passed = {host for host in hosts if "__gpu_verify_passed" in self.variables["hostvars"][host]}
        return stats.publish(Job.of(self.variables), "verify", stats.of_verify(hosts, passed))
