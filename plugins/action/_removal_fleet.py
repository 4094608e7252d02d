"""Private. Plan the cluster's part of a removal, show the whole plan, and fail if anything blocks it."""

from __future__ import annotations

import time
import uuid
from typing import Any

from ..module_utils._cluster import gpu_record
from ..plugin_utils._plain import plain
from ..plugin_utils._planner import findings, kernel_change
from ..plugin_utils._planner.findings import Finding, Verdict
from ..plugin_utils._planner.node import NodePlan
from ..plugin_utils._planner.remove import fleet, report
from ..plugin_utils._planner.remove.facts import Teardown
from ..plugin_utils._planner.settings import Settings
from . import _plan_fleet

FROM_FILE = Finding("bad_setting", "gpu_plan_nodes_file is set, and nothing can be removed from a file.", "Unset it.")


class ActionModule(_plan_fleet.ActionModule):
    def act(self, arguments: dict[str, Any]) -> dict[str, Any]:
        nodes, verdict = [NodePlan.from_data(data) for data in arguments["nodes"]], self._findings(arguments)
        group, cluster = self.variables["groups"].get("gpu_nodes") or [], arguments["survey"].get("cluster")
        is_whole = set(group) <= {node.host for node in nodes}
        removal, limit, releases = fleet.Removal(), 1, []
        if all(host["gpu"] for host in arguments["settings"]):
            settings, _warnings = self.settings()
            verdict.blockers += [FROM_FILE] if settings.plan_nodes_file else []
            limit = settings.batch_size(len(group) or len(nodes))
            releases = [
                [settings.operator_release, settings.operator_namespace],
                [settings.device_plugin_release, settings.device_plugin_namespace],
            ]
            found = self._teardown(settings, releases, verdict) if cluster else None
            removal = fleet.plan(nodes, cluster, found, is_whole, limit)
            verdict.add(removal)
            asked = [host for host in arguments["settings"] if removal.cluster_steps or host["host"] in removal.turns]
            unconfirmed = [host["host"] for host in asked if not host["gpu"]["remove"]["confirm"]]
            verdict.blockers += (
                [fleet.UNCONFIRMED.on(*unconfirmed)] if unconfirmed and not self._task.check_mode else []
            )
        verdict.warnings += kernel_change.warnings(nodes)
        warnings = verdict.warnings + [found.on(node.name) for node in nodes for found in node.warnings]
        blockers = [found.on(node.name) for node in nodes for found in node.blockers] + verdict.blockers
        self.show(report.render(nodes, removal.cluster_steps, warnings, blockers))
        if blockers:
            codes = ", ".join(dict.fromkeys(blocker.code for blocker in blockers))
            return {"failed": True, "msg": f"Blocked by {codes}; see above. Nothing was changed."}
        return {
            **{key: getattr(removal, key) for key in ("turns", "room", "fleet", "cluster_steps")},
            "hosts": list(removal.turns),
            "forgets_runs": bool(cluster and is_whole),
            "gpu_records": {
                node.node: None
                for node in nodes
                if node.node and gpu_record.ANNOTATION in cluster["nodes"][node.node]["annotations"]
            },
            "limit": limit,
            "releases": releases,
            "run": {"id": uuid.uuid4().hex, "started": time.time()},
            "cautions": findings.as_data(findings.merged(warnings)),
        }

    def _teardown(self, settings: Settings, releases: list[list[str]], verdict: Verdict) -> Teardown | None:
        connection = {"kubeconfig": settings.kubeconfig, "context": settings.kube_context}
        result = self.module(
            "_cluster_remove",
            **{name: value for name, value in connection.items() if value},
            releases=releases,
            only_plan=True,
            binary_path=settings.helm_binary,
            timeout=settings.verify_timeout,
        )
        if "problem" in result:
            verdict.blockers.append(Finding(**plain(result["problem"])))
        elif result.get("failed"):
            said = " ".join(str(result.get(key) or "").strip() for key in ("msg", "module_stderr")).strip()
            verdict.blockers.append(
                Finding("lookup_failed", f"Cannot read the release: {said[-500:]}", "Correct that.")
            )
        found: Teardown | None = plain(result.get("teardown"))
        return found
