"""Plan the cluster's part of a removal, show the whole plan, and fail if anything blocks it."""

from __future__ import annotations

import time
import uuid
from typing import Any

from ....module_utils._kube.nodes import gpu_record
from ..._host import kernel_change
from ..._model import findings
from ..._model.facts import Cluster
from ..._model.findings import Blocked, Finding, Verdict
from ..._model.node_plan import NodePlan
from ..._model.removal_facts import Teardown
from ..._planner.remove import fleet, report
from ..._settings.settings import Settings
from ..plan import settings as checked
from ..plan.settings import Checked
from ..runner import Runner

FROM_FILE = Finding("bad_setting", "gpu_plan_nodes_file is set, and nothing can be removed from a file.", "Unset it.")


def run(
    runner: Runner, hosts: list[Checked], nodes: list[NodePlan], cluster: Cluster | None, problems: list[Finding]
) -> dict[str, Any]:
    verdict = checked.verdict(runner, hosts)
    verdict.blockers += problems
    group = runner.variables["groups"].get("gpu_nodes") or []
    is_whole = set(group) <= {node.host for node in nodes}
    removal, limit, releases = fleet.Removal(), 1, []
    if all(host["gpu"] for host in hosts):
        settings, _warnings = runner.settings()
        verdict.blockers += [FROM_FILE] if settings.plan_nodes_file else []
        limit = settings.batch_size(len(group) or len(nodes))
        releases = [
            [settings.operator_release, settings.operator_namespace],
            [settings.device_plugin_release, settings.device_plugin_namespace],
        ]
        found = _teardown(runner, settings, releases, verdict) if cluster else None
        removal = fleet.plan(nodes, cluster, found, is_whole, limit)
        verdict.add(removal)
        asked = {
            host: gpu for host, gpu in checked.by_host(hosts).items() if removal.cluster_steps or host in removal.turns
        }
        unconfirmed = [host for host, gpu in asked.items() if not gpu["remove"]["confirm"]]
        verdict.blockers += [fleet.UNCONFIRMED.on(*unconfirmed)] if unconfirmed and not runner.is_check else []
    verdict.warnings += kernel_change.warnings(nodes)
    warnings = verdict.warnings + [found.on(node.name) for node in nodes for found in node.warnings]
    blockers = [found.on(node.name) for node in nodes for found in node.blockers] + verdict.blockers
    runner.show(report.render(nodes, removal.cluster_steps, warnings, blockers))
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
            if cluster and node.node and gpu_record.ANNOTATION in cluster["nodes"][node.node]["annotations"]
        },
        "limit": limit,
        "releases": releases,
        "run": {"id": uuid.uuid4().hex, "started": time.time()},
        "cautions": findings.as_data(findings.merged(warnings)),
    }


def _teardown(runner: Runner, settings: Settings, releases: list[list[str]], verdict: Verdict) -> Teardown | None:
    try:
        found: Teardown = runner.look_up(
            "_cluster_remove",
            kubeconfig=settings.kubeconfig,
            context=settings.kube_context,
            releases=releases,
            only_plan=True,
            binary_path=settings.helm_binary,
            timeout=settings.verify_timeout,
        )["teardown"]
    except Blocked as error:
        verdict.blockers += error.findings
        return None
    return found
