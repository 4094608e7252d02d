"""Private. Carry out the cluster's part of the plan, in turn with any other run."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import asdict
from typing import Any

from ..plugin_utils._ansible import node_states
from ..plugin_utils._ansible.action import Action
from ..plugin_utils._ansible.plain import plain
from ..plugin_utils._components.intent import OPERATOR
from ..plugin_utils._model import chart_values
from ..plugin_utils._model.findings import Blocked
from ..plugin_utils._settings.settings import Settings

Call = tuple[str, dict[str, Any]]


class ActionModule(Action):
    _requires_connection = True

    def act(self, arguments: dict[str, Any]) -> dict[str, Any]:
        plan = plain(self.variables["__gpu_plan_fleet"])
        try:
            settings, _warnings = self.settings()
        except Blocked as error:
            return {"failed": True, "msg": str(error)}
        claim = plan["cluster_claim"]
        # A slice with nothing to change still leaves its wish, so that a later one cannot undo it.
        is_claimed = claim and (plan["release_differs"] or plan["plugin_state"] or claim["workflow"])
        if self._task.check_mode or not is_claimed:
            return self._call_all(plan, settings)
        given = asdict(settings), str(plan["run"]["id"])
        taken = node_states.move(self, *given, state="take_cluster", claim=claim)
        if taken.get("failed"):
            return taken
        try:
            return self._call_all(plan, settings)
        finally:
            # Should this fail, the heartbeat lets go when the run ends.
            node_states.move(self, *given, state="free_cluster")

    def _call_all(self, plan: dict[str, Any], settings: Settings) -> dict[str, Any]:
        total: dict[str, Any] = {"changed": False}
        connection = {"kubeconfig": settings.kubeconfig, "context": settings.kube_context}
        for name, options in _calls(plan, settings):
            result = self.module(name, **{key: it for key, it in (connection | options).items() if it is not None})
            total["changed"] |= bool(result.get("changed"))
            for key in ("changes", "warnings"):
                total[key] = [*total.get(key, []), *result.get(key, [])]
            if result.get("changed") and result.get("diff"):
                total.setdefault("diff", []).append(result["diff"])
            if result.get("failed"):
                return result | total
        return total


def _calls(plan: dict[str, Any], settings: Settings) -> Iterator[Call]:
    """Each module compares before it changes anything, so what another run has done meanwhile is not done again."""
    asked = settings.operator_values if plan["component"] == OPERATOR else settings.device_plugin_values
    values, helm = chart_values.merge(plan["computed_values"], asked), {"binary_path": settings.helm_binary}
    # Before the chart, so that the operator never starts a driver pod on a node that has its own.
    if plan["labels"] or plan["pins"]:
        yield "_cluster_labels", {"labels": plan["labels"], "pins": plan["pins"]}
    if plan["plugin_state"]:
        plugin = {"name": settings.device_plugin_release, "namespace": settings.device_plugin_namespace}
        yield "_device_plugin", {"state": plan["plugin_state"], **plugin, **helm}
    # The plan compares with secrets hidden, so only this module sees a changed password.
    if plan["olm"]:
        where = {"namespace": settings.operator_namespace, "target": plan["olm"]["target"]}
        yield "_olm_release", {**where, "values": values, "timeout": settings.verify_timeout}
    elif plan["release_differs"]:
        chart = plan["release"] | {key: plan[key] for key in ("chart_version", "chart_checksum", "pull_secret")}
        pulls = {"registries": settings.registries, "registry_mirrors": settings.registry_mirrors}
        yield (
            "helm_release",
            {**chart, **pulls, **helm, "values": values, "pull_secret_images": [settings.verify_image]},
        )
    # The operator patches labels from its cache, and so can undo one that was set a moment before.
    if plan["opt_outs"] and (plan["labels"] or plan["pins"] or plan["release_differs"]):
        yield "_cluster_labels", {"opt_outs": plan["opt_outs"]}
    # After the chart: the device plugin does not start on a node whose label names a config that is not there.
    if plan["labels_after"]:
        yield "_cluster_labels", {"labels": plan["labels_after"]}
