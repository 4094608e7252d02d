"""How one run stands to an approved plan, and to other slices of its job."""

from __future__ import annotations

import json
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from ..._components import unread
from ..._components.intent import OperatorPlan
from ..._components.unread import Asked
from ..._model import findings
from ..._model.facts import Cluster
from ..._model.findings import Blocked, Finding
from ..._model.node_plan import HOST_PARTS, NodePlan
from ..._planner.approval import comparison, slices, substance
from ..._planner.reports import stats
from ..._settings.settings import Settings


def purpose_of(scope: list[str], will_apply: bool, is_rollback: bool, is_check: bool, is_mirroring: bool) -> str:
    """A "role" changes nodes from a part of a plan, and an "other" run changes none."""
    if will_apply:
        return "provision"
    if is_rollback:
        return "rollback plan" if is_check else "rollback"
    if is_mirroring or scope == ["verify"]:
        return "other"
    return "plan" if set(HOST_PARTS) <= set(scope) else "role"


@dataclass
class Approving:
    job: slices.Job
    purpose: str
    approved: comparison.Approved | None = None
    blockers: list[Finding] = field(default_factory=list)

    @property
    def applies(self) -> bool:
        return self.purpose in ("provision", "rollback")

    @property
    def _is_blind(self) -> bool:
        """It may be a slice, and nothing has told it about the others."""
        return self.applies and self.job.may_be_slice and not self.approved

    def read(self, settings: Settings) -> None:
        try:
            self.approved = comparison.read(settings.plan_approved, Path.cwd()) if self.applies else None
        except Blocked as error:
            self.blockers += error.findings
            return
        if settings.plan_require_approval and self.applies and not self.approved:
            self.blockers.append(comparison.MISSING)
        if (settings.plan_require_approval or settings.plan_approved) and self.purpose == "role":
            self.blockers.append(comparison.ROLE_ALONE)

    def asked(self) -> dict[str, Asked]:
        return self.approved.asked() if self.approved else {}

    def fleet_size(self, in_inventory: int) -> int:
        """What a percentage in gpu_max_unavailable is taken of. A slice's own count is too low, which is safe."""
        if self.approved and self.approved.substance:
            return int(self.approved.substance["fleet_size"])
        return in_inventory

    def bounds(self, plan: dict[str, Any]) -> list[dict[str, Any]]:
        """What comparison.of_replan holds a host to. Under a bare fingerprint, this plan is the approved one."""
        return list((self.approved.substance or plan["substance"])["nodes"]) if self.approved else []

    def claim(self, plan: dict[str, Any], cluster: Cluster | None) -> dict[str, Any] | None:
        if not (cluster and plan["cluster"]):
            return None
        return slices.claim(plan, cluster, self.job.workflow if self._is_blind else None)

    def _as_slice(
        self, plan: dict[str, Any], cluster: Cluster, nodes: list[NodePlan], intent: OperatorPlan | None, limit: int
    ) -> list[Finding]:
        """What this run cannot do soundly, should it be a slice."""
        fleet = self.approved.planned() & cluster["nodes"].keys() if self.approved else slices.gpu_nodes(cluster)
        found = slices.platform_steps(plan, cluster, nodes, sorted(fleet - {node.name for node in nodes}), limit)
        if self._is_blind and intent and (claim := self.claim(plan, cluster)):
            found += slices.unseen_nodes(cluster, nodes, intent) + slices.contested(claim, cluster)
        return found

    def _differences(self, now: dict[str, Any], values: dict[str, Any]) -> list[Finding]:
        if not self.approved or not (found := comparison.differences(self.approved, now)):
            return []
        return found if comparison.differences(self.approved, substance.as_of_1_0(now, values)) else []

    def seal(
        self,
        plan: dict[str, Any],
        settings: Settings | None,
        hosts: Mapping[str, dict[str, Any]],
        cluster: Cluster | None,
        nodes: list[NodePlan],
        intent: OperatorPlan | None,
        fleet_size: int,
    ) -> dict[str, Any]:
        """The plan with this run's blockers. Without any it gets a fingerprint, and so can be approved."""
        blockers, now = [*self.blockers], None
        if settings and not (plan["blockers"] or settings.plan_nodes_file or self.purpose in ("role", "other")):
            now = substance.of(plan, settings, hosts, cluster, intent, fleet_size, self.purpose.startswith("rollback"))
            if cluster and self.applies and self.job.may_be_slice:
                blockers += self._as_slice(plan, cluster, nodes, intent, settings.batch_size(fleet_size))
            blockers += self._differences(now, intent.values(settings) if intent else {})
        now = None if blockers else now
        warnings = findings.from_data(plan["warnings"])
        # After the substance is taken: that keeps the guesses, which tell a slice to keep the operator's pods off.
        entries = unread.without_guesses(plan["nodes"], nodes + (intent.bystanders if intent else []))
        return plan | {
            "nodes": entries,
            "blockers": plan["blockers"] + findings.as_data(findings.merged(blockers)),
            "warnings": findings.as_data(slices.reworded(warnings) if self._is_blind else warnings),
            "fingerprint": now and substance.digest(now),
            "substance": now,
        }

    def published(self, plan: dict[str, Any]) -> dict[str, Any]:
        if self.purpose in ("role", "other"):
            return {}
        if self.applies:
            return stats.publish(self.job, "plan", stats.of_plan(plan))
        # Also when blocked, so that an earlier job's plan does not pass for this one.
        # As text: AWX tags each string !unsafe, and under that tag ansible-core 2.19 reads "580" as a number.
        sealed = json.dumps({key: plan[key] for key in ("fingerprint", "substance")}) if plan["fingerprint"] else ""
        return stats.publish(self.job, "plan", stats.of_plan(plan), gpu_plan_approved=sealed)
