"""Private. Read one host and plan the removal there. Nothing on the host changes."""

from __future__ import annotations

from dataclasses import asdict
from typing import Any

from ..plugin_utils._plain import plain
from ..plugin_utils._planner import immutable, kernel_change, node, ownership, toolkit
from ..plugin_utils._planner.drain import safety
from ..plugin_utils._planner.facts import Cluster
from ..plugin_utils._planner.findings import Blocked
from ..plugin_utils._planner.remove import host
from ..plugin_utils._planner.settings import Settings
from . import _plan_node


class ActionModule(_plan_node.ActionModule):
    def act(self, arguments: dict[str, Any]) -> dict[str, Any]:
        plan = node.NodePlan(str(self.variables["inventory_hostname"]))
        try:
            settings, _warnings = self.settings()
            plan.drain, plan.allow_reboot = asdict(settings.drain), settings.allow_reboot
            self._plan_removal(plan, settings, (arguments["cluster"] or None) if settings.cluster_enabled else None)
        except Blocked as error:
            plan.blockers += error.findings
        return {"plan": asdict(plan)}

    def _plan_removal(self, plan: node.NodePlan, settings: Settings, cluster: Cluster | None) -> None:
        names = [plan.host, str(self.variable("ansible_host")) if "ansible_host" in self.variables else ""]
        found = node.find_node(cluster, settings, names) if cluster else None
        plan.platform = immutable.platform_of_host(settings, [], cluster, found)
        if not plan.platform:
            facts = plain(self._read("node_facts")["ansible_facts"]["gpufleet"])
            state = plain(self._read("_removal_facts")["state"])
            found = node.find_node(cluster, settings, [facts["hostname"], *names]) if cluster else None
            plan.kernels = kernel_change.kernels(facts)
            module = ownership.module_on_host(facts)
            plan.found_driver = module["version"] if module else None
            plan.toolkit["version"] = toolkit.installed_version(facts)
            plan.include("remove", lambda: host.plan(facts, state, settings))
            plan.machine = facts["ids"]
            if not cluster:
                plan.warnings += safety.undrained_warnings(plan, facts)
                plan.blockers += safety.controller_blockers(plan)
        plan.node = found["name"] if found else None
        # Its pods could not be drained.
        if cluster and not found and plan.steps:
            raise Blocked(node.not_in_cluster(cluster, settings.node_name or "the host"))
