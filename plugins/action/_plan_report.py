"""Private. Finish the plan, show it, write plan.json, and fail if anything blocks it."""

from __future__ import annotations

import json
from pathlib import Path
from typing import Any

from ..plugin_utils._action import Action
from ..plugin_utils._planner import findings, fleet, report
from ..plugin_utils._planner.findings import Finding
from ..plugin_utils._planner.node import HOST_PARTS, NodePlan
from ..plugin_utils._planner.operator import OperatorPlan
from ..plugin_utils._planner.settings import options


class ActionModule(Action):
    def act(self, arguments: dict[str, Any]) -> dict[str, Any]:
        nodes = [NodePlan.from_data(data) for data in arguments["nodes"]]
        blockers, warnings = self._findings(arguments)
        settings = self.settings()[0] if all(host["gpu"] for host in arguments["settings"]) else None
        intent = OperatorPlan.from_data(arguments["operator"]["plan"]) if "plan" in arguments["operator"] else None
        cluster, preview = arguments["survey"].get("cluster"), arguments["preview"].get("preview")
        plan = fleet.assemble(nodes, blockers, warnings, settings, cluster, intent, preview)

        if arguments["scope"] != ["verify"] or plan["blockers"]:
            self.show(report.render(plan))
        # A role on its own plans only its part, which must not pass for the whole plan.
        if set(HOST_PARTS) <= set(arguments["scope"]):
            path = self._report_dir(settings.report_dir if settings else None) / "plan.json"
            try:
                path.parent.mkdir(parents=True, exist_ok=True)
                path.write_text(json.dumps(plan, indent=2) + "\n", encoding="utf-8")
            except OSError as error:
                return {"failed": True, "msg": f"Cannot write {path}: {error.strerror}. Set gpu_report_dir."}
            self.show(f"The plan is in {path}")
        if plan["blockers"] or not settings:
            codes = ", ".join(dict.fromkeys(blocker["code"] for blocker in plan["blockers"]))
            return {"failed": True, "msg": f"Blocked by {codes}; see above. Nothing was changed."}

        return {
            **fleet.schedule(nodes),
            "batch_size": settings.batch_size(len(self.variables["groups"].get("gpu_nodes") or nodes)),
            "labels": intent.labels if intent else {},
            "computed_values": intent.computed_values if intent else {},
            "chart_version": preview["version"] if preview else None,
            "release_differs": bool(preview and preview["steps"]),
            "has_steps": any(node.steps for node in nodes) or bool(plan["cluster"] and plan["cluster"]["steps"]),
        }

    def _findings(self, arguments: dict[str, Any]) -> tuple[list[Finding], list[Finding]]:
        hosts = arguments["settings"]
        blockers, warnings = (
            [finding.on(host["host"]) for host in hosts for finding in findings.from_data(host[kind])]
            for kind in ("blockers", "cautions")
        )
        blockers += fleet.disagreements({host["host"]: host["gpu"] for host in hosts if host["gpu"]})
        blockers += findings.from_data(arguments["survey"].get("problems", []))
        if "problem" in arguments["preview"]:
            blockers.append(Finding(**arguments["preview"]["problem"]))
        if lost := sorted(set(self.variables["ansible_play_hosts_all"]) - set(self.variables["ansible_play_hosts"])):
            message = "These hosts could not be reached, and are left as they are."
            warnings.append(Finding("host_unreachable", message, "Run again when they are back.", lost))
        return blockers, warnings

    def _report_dir(self, checked: str | None) -> Path:
        if checked:
            return Path(checked)
        # Some other setting is wrong, and the plan that says so must still go where the user expects it.
        try:
            named = self.variable("gpu_report_dir") if "gpu_report_dir" in self.variables else None
        except findings.Blocked:
            named = None
        return Path(str(named or options()["gpu_report_dir"]["default"])).expanduser().absolute()
