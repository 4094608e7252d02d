"""Private. Read the cluster, join it with the hosts, show the root causes and write doctor.json."""

from __future__ import annotations

import json
from dataclasses import replace
from pathlib import Path
from typing import Any

from ..plugin_utils import _reports
from ..plugin_utils._action import Action
from ..plugin_utils._doctor import report, source
from ..plugin_utils._doctor.hosts import Host
from ..plugin_utils._doctor.scene import Scene
from ..plugin_utils._planner import findings, node, stats
from ..plugin_utils._planner.findings import Blocked, Finding
from ..plugin_utils._planner.settings import Settings, options
from ..plugin_utils._planner.slices import Job


class ActionModule(Action):
    _requires_connection = True

    def act(self, arguments: dict[str, Any]) -> dict[str, Any]:
        seen = arguments["hosts"]
        scene, settings, server, blockers = Scene([]), None, None, []
        notes = [note for host in seen for note in findings.from_data(host["notes"])]
        try:
            settings, cautions = self.settings()
            notes += cautions
            if settings.doctor.file or (any(host["in_cluster"] for host in seen) if seen else settings.cluster_enabled):
                scene, server = source.read(self, settings)
                notes += report.blind_spots(scene)
            elif not any(host["read"] for host in seen):
                message = "gpu_cluster_enabled is false and no host was read, so there is nothing to examine."
                raise Blocked(Finding("bad_setting", message, "Unset it, or name hosts in gpu_nodes."))
        except Blocked as error:
            blockers = error.findings
            notes = [note for note in notes if note.on() not in blockers]
        hosts = _by_node(seen, scene, settings, notes) if settings else {}
        origin = {"server": server, "file": settings and settings.doctor.file, "hosts": sorted(hosts)}
        found = report.assemble(scene, origin, report.examine(scene, hosts), notes, blockers)
        self.show(report.render(found))
        path = Path(settings.report_dir if settings else self._named_folder()) / "doctor.json"
        try:
            _reports.write(path, json.dumps(found, indent=2) + "\n")
        except OSError as error:
            return {"failed": True, "msg": f"Cannot write {path}: {error.strerror}. Set gpu_report_dir."}
        self.show(f"The report is in {path}")
        result = stats.publish(Job.of(self.variables), "doctor", stats.of_doctor(found))
        if blockers:
            codes = ", ".join(dict.fromkeys(blocker.code for blocker in blockers))
            result["refusal"] = f"The doctor could not look: {codes}; see above."
        return result

    def _named_folder(self) -> Path:
        """Some other setting is wrong, and an earlier report must not pass for this run's."""
        try:
            named = self.variable("gpu_report_dir") if "gpu_report_dir" in self.variables else None
        except Blocked:
            named = None
        return Path(str(named or options()["gpu_report_dir"]["default"])).expanduser().absolute()


def _by_node(seen: list[dict[str, Any]], scene: Scene, settings: Settings, notes: list[Finding]) -> dict[str, Host]:
    hosts = {}
    for host in (host for host in seen if host["read"]):
        names = [host["read"]["facts"]["hostname"], *host["names"]]
        found = node.find_node(scene.cluster, replace(settings, node_name=host["node_name"]), names)
        hosts[found["name"] if found else host["host"]] = host["read"]
        if scene.nodes and host["in_cluster"] and not found:
            fix = "If it has joined, give its Node's name in gpu_node_name."
            notes.append(Finding("not_in_cluster", "No Node has this host's name or address.", fix, [host["host"]]))
    return hosts
