"""Read the cluster, join it with the hosts, show the root causes and write doctor.json."""

from __future__ import annotations

import json
from dataclasses import replace
from typing import Any

from ..._model import findings
from ..._model.findings import Blocked, Finding
from ..._planner.approval.slices import Job
from ..._planner.reports import stats
from ..._platforms.node_lookup import find_node
from ..._settings.settings import Settings
from .. import report_files
from ..runner import Runner
from . import report, source
from .hosts import Host
from .snapshot import Snapshot


def run(runner: Runner, seen: list[dict[str, Any]]) -> dict[str, Any]:
    """`seen` is what was read of each host."""
    snapshot, settings, server, blockers = Snapshot([]), None, None, []
    notes = [note for host in seen for note in findings.from_data(host["notes"])]
    try:
        settings, cautions = runner.settings()
        notes += cautions
        if settings.doctor.file or (any(host["in_cluster"] for host in seen) if seen else settings.cluster_enabled):
            snapshot, server = source.read(runner, settings)
            notes += report.blind_spots(snapshot)
        elif not any(host["read"] for host in seen):
            message = "gpu_cluster_enabled is false and no host was read, so there is nothing to examine."
            raise Blocked(Finding("bad_setting", message, "Unset it, or name hosts in gpu_nodes."))
    except Blocked as error:
        blockers = error.findings
        notes = [note for note in notes if note.on() not in blockers]
    hosts = _by_node(seen, snapshot, settings, notes) if settings else {}
    origin = {"server": server, "file": settings and settings.doctor.file, "hosts": sorted(hosts)}
    found = report.assemble(snapshot, origin, report.examine(snapshot, hosts), notes, blockers)
    runner.show(report.render(found))
    path = report_files.folder(runner, settings) / "doctor.json"
    try:
        report_files.write(path, json.dumps(found, indent=2) + "\n")
    except OSError as error:
        return report_files.failure(path, error)
    runner.show(f"The report is in {path}")
    result = stats.publish(Job.of(runner.variables), "doctor", stats.of_doctor(found))
    if blockers:
        codes = ", ".join(dict.fromkeys(blocker.code for blocker in blockers))
        result["refusal"] = f"The doctor could not look: {codes}; see above."
    return result


def _by_node(
    seen: list[dict[str, Any]], snapshot: Snapshot, settings: Settings, notes: list[Finding]
) -> dict[str, Host]:
    hosts = {}
    for host in (host for host in seen if host["read"]):
        names = [host["read"]["facts"]["hostname"], *host["names"]]
        found = find_node(snapshot.cluster, replace(settings, node_name=host["node_name"]), names)
        hosts[found["name"] if found else host["host"]] = host["read"]
        if snapshot.nodes and host["in_cluster"] and not found:
            fix = "If it has joined, give its Node's name in gpu_node_name."
            notes.append(Finding("not_in_cluster", "No Node has this host's name or address.", fix, [host["host"]]))
    return hosts
