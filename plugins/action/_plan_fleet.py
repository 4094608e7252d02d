"""Private. Plan the cluster, check its images, show the whole plan, write plan.json, and refuse if it is blocked."""

from __future__ import annotations

import json
from pathlib import Path
from typing import Any

from ..plugin_utils import _approving, _reports
from ..plugin_utils._action import Action
from ..plugin_utils._cluster_planning import ClusterPlanning
from ..plugin_utils._fleet_planning import Parts
from ..plugin_utils._planner import access, findings, fleet, gpu_count, kernel_change, report, rollout
from ..plugin_utils._planner.findings import Blocked, Finding, Verdict
from ..plugin_utils._planner.intent import helm_release
from ..plugin_utils._planner.mirror import export
from ..plugin_utils._planner.node import HOST_PARTS, NodePlan
from ..plugin_utils._planner.settings import Settings, options
from ..plugin_utils._planner.slices import Job


class ActionModule(Action):
    def act(self, arguments: dict[str, Any]) -> dict[str, Any]:
        scope, hosts = arguments["scope"], {host["host"]: host["gpu"] for host in arguments["settings"]}
        is_whole = set(HOST_PARTS) <= set(scope)
        parts = Parts(arguments["survey"].get("cluster"), [NodePlan.from_data(data) for data in arguments["nodes"]])
        verdict, approving = self._findings(arguments), self._approving(arguments)
        settings = self.settings()[0] if all(hosts.values()) else None
        if settings:
            approving.read(settings)
            self._plan_cluster(parts, ClusterPlanning(self, settings, verdict), approving, arguments)
        cluster, nodes, intent, outcome, okd = parts.cluster, parts.nodes, parts.intent, parts.outcome, parts.okd
        count = approving.fleet_size(len(self.variables["groups"].get("gpu_nodes") or nodes))
        if settings and (is_whole or arguments["rollback"]) and not settings.plan_nodes_file:
            parts.order = rollout.plan(nodes, cluster, settings.batch_size(count))
        elif settings and scope == ["driver"]:
            parts.order = rollout.plan_role_alone(nodes, settings.batch_size(count))
        if settings and cluster and approving.applies and not self._task.check_mode:
            needs = access.needs(settings, cluster, nodes, intent, outcome, okd)
            rights = ClusterPlanning(self, settings, verdict).rights(needs)
            verdict.warnings += rights.warnings
            # The plan is complete without those, so it is still compared with the approved one.
            approving.blockers += rights.blockers
        plan = fleet.assemble(
            nodes, verdict.blockers, verdict.warnings, settings, cluster, intent, outcome, okd, parts.order
        )
        plan = approving.seal(plan, settings, hosts, cluster, nodes, intent, count)

        if scope != ["verify"] or plan["blockers"]:
            self.show(report.render(plan, all(host and host["runtime_default"] for host in hosts.values())))
        # A role on its own plans only its part, which must not pass for the whole plan.
        files = okd.files | ({"plan.json": json.dumps(plan, indent=2) + "\n"} if is_whole else {})
        if problem := self._write(files, settings):
            return {"failed": True, "msg": problem}
        result = approving.published(plan)
        if plan["blockers"] or not settings:
            codes = ", ".join(dict.fromkeys(blocker["code"] for blocker in plan["blockers"]))
            return result | {"refusal": f"Blocked by {codes}; see above. Nothing was changed."}
        if settings.mirror.action == "export":
            release = helm_release(settings, intent.component) if intent and outcome and not outcome.olm else None
            with_packages = any(host["mirror"]["packages"] for host in hosts.values())
            result["export"] = export.needs(plan, nodes, release, settings, with_packages)
        if settings.plan_nodes_file:
            return result
        return (
            result
            | parts.for_roles(settings, plan)
            | {
                "is_rollback": arguments["rollback"],
                "gpu_records": gpu_count.records(nodes),
                "kernels": kernel_change.rebooted(nodes),
                "batch_size": settings.batch_size(count),
                "approved_nodes": approving.bounds(plan),
                "cluster_claim": approving.claim(plan, cluster),
            }
        )

    def _plan_cluster(
        self, parts: Parts, planning: ClusterPlanning, approving: _approving.Approving, arguments: dict[str, Any]
    ) -> None:
        scope, settings = arguments["scope"], planning.settings
        try:
            if settings.plan_nodes_file:
                _require_plan_only(set(HOST_PARTS) <= set(scope) and not arguments["will_apply"])
                saved, parts.nodes = planning.from_file(settings.plan_nodes_file)
                parts.cluster = saved if settings.cluster_enabled else None
            parts.plan_cluster(planning, scope, approving.asked(), can_render=not arguments["survey"].get("problems"))
        except Blocked as error:
            planning.verdict.blockers += error.findings

    def _write(self, files: dict[str, str], settings: Settings | None) -> str | None:
        """Returns what went wrong."""
        for name, text in files.items():
            path = self._report_dir(settings.report_dir if settings else None) / name
            try:
                _reports.write(path, text)
            except OSError as error:
                return f"Cannot write {path}: {error.strerror}. Set gpu_report_dir."
            self.show(f"The plan is in {path}" if name == "plan.json" else f"Wrote {path}")
        return None

    def _approving(self, arguments: dict[str, Any]) -> _approving.Approving:
        is_check, is_mirroring = bool(self._task.check_mode), "__gpu_mirror_is_running" in self.variables
        purpose = _approving.purpose_of(
            arguments["scope"], arguments["will_apply"], arguments["rollback"], is_check, is_mirroring
        )
        return _approving.Approving(Job.of(self.variables), purpose)

    def _findings(self, arguments: dict[str, Any]) -> Verdict:
        hosts = arguments["settings"]
        blockers, warnings = (
            [finding.on(host["host"]) for host in hosts for finding in findings.from_data(host[kind])]
            for kind in ("blockers", "cautions")
        )
        blockers += fleet.disagreements({host["host"]: host["gpu"] for host in hosts if host["gpu"]})
        blockers += findings.from_data(arguments["survey"].get("problems", []))
        if lost := sorted(set(self.variables["ansible_play_hosts_all"]) - set(self.variables["ansible_play_hosts"])):
            message = "These hosts could not be reached, and are left as they are."
            warnings.append(Finding("host_unreachable", message, "Run again when they are back.", lost))
        return Verdict(blockers, warnings)

    def _report_dir(self, checked: str | None) -> Path:
        if checked:
            return Path(checked)
        # Some other setting is wrong, and the plan that says so must still go where the user expects it.
        try:
            named = self.variable("gpu_report_dir") if "gpu_report_dir" in self.variables else None
        except Blocked:
            named = None
        return Path(str(named or options()["gpu_report_dir"]["default"])).expanduser().absolute()


def _require_plan_only(is_plan_only: bool) -> None:
    if not is_plan_only:
        message = "gpu_plan_nodes_file is set, and a plan from saved Nodes cannot be applied or verified."
        raise Blocked(Finding("bad_setting", message, "Run the plan playbook, or unset it."))
