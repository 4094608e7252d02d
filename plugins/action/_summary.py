"""Private. End a stage of the run. After a failure, or the last stage, show what has become of each node."""

from __future__ import annotations

from typing import Any

from ..plugin_utils._ansible.action import Action
from ..plugin_utils._ansible.plain import plain
from ..plugin_utils._host import kernel_change
from ..plugin_utils._planner.approval.slices import Job
from ..plugin_utils._planner.reports import stats, summary
from ..plugin_utils._workflows.apply import unplanned


class ActionModule(Action):
    def act(self, arguments: dict[str, Any]) -> dict[str, Any]:
        stage, expected, hostvars = arguments["stage"], arguments["expected"], self.variables["hostvars"]
        in_play = list(self.variables["ansible_play_hosts"])
        lost = (set(self.variables["ansible_play_hosts_all"]) - set(in_play)) & expected.keys()
        failures = {host: {"state": "lost", "reason": ""} for host in sorted(lost)}
        for host in sorted(self.variables["groups"].get("__gpu_failed", [])):
            failures[host] = plain(hostvars[host]["__gpu_rolling_failure"])
        result = {}
        if (failures or stage == "verify") and not self._task.check_mode:
            rolled = (host for host, about in expected.items() if {"early", "late"} & set(about["stages"]))
            done = {host: plain(hostvars[host].get("__gpu_rolling_done", [])) for host in rolled}
            unreachable, left_out = unplanned.hosts(self.variables, expected)
            expected, shown = summary.with_unreachable(expected, failures, unreachable)
            steps = plain(self.variables["__gpu_plan_fleet"].get("cluster_steps", []))
            self.show(summary.render(expected, done, shown, stage, steps, left_out))
            self._show_kernels()
            states = summary.states(expected, done, shown, stage)
            result = stats.publish(Job.of(self.variables), "summary", stats.of_summary(states))
        # A host that is lost cannot stop the run by itself.
        return result | {"to_fail": [host for host in in_play if host in failures] or in_play[: bool(failures)]}

    def _show_kernels(self) -> None:
        planned = plain(self.variables["__gpu_plan_fleet"].get("kernels", {}))
        own = {host: self.variables["hostvars"][host] for host in planned}
        begun = [host for host in planned if "__gpu_rolling_begun" in own[host]]
        seen = {host: own[host].get("__gpu_verify_host", {}).get("kernel") for host in planned}
        for line in kernel_change.summary(planned, begun, seen):
            self.show(line)
