"""The cluster's stage of planning, which takes turns between the planner and the modules that look things up."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from . import _group_variables, _image_checking, _okd_planning, _talos_image
from ._action import Action
from ._plain import plain
from ._planner import access, device_plugin, node, operator, outcome, saved, saved_file, settings
from ._planner.facts import Cluster, Preview
from ._planner.findings import Blocked, Finding, Verdict
from ._planner.intent import OPERATOR, OperatorPlan, helm_release
from ._planner.mirror.review import Review
from ._planner.okd import olm
from ._planner.unread import Asked
from ._planner.work import PlatformWork

PULL_SECRET = "gpufleet-registries"
# All that is needed of a host that is not read.
CONSULTED = (
    "gpu_node_name",
    "gpu_driver_source",
    "gpu_driver_version",
    "gpu_driver_kernel_module",
    "gpu_driver_branch",
)


@dataclass
class ClusterPlanning:
    action: Action
    settings: settings.Settings
    # Gathers what belongs to no node's plan and not to the operator's.
    verdict: Verdict

    def from_file(self, path: str) -> tuple[Cluster, list[node.NodePlan]]:
        objects = saved_file.read(Path(path))
        cluster = saved.cluster_of(objects, path)
        named = self._asked_by_inventory(cluster, set())
        nodes, verdict = saved.plan_nodes(cluster, objects, named, self._asked_by_group())
        self.verdict.add(verdict)
        if self.settings.mirror.action == "export":
            _talos_image.add_to_saved(
                [plan for plan in nodes if plan.steps == saved.TALOS_STEPS], cluster, self.settings
            )
        return cluster, nodes

    def intent(self, cluster: Cluster, in_run: list[node.NodePlan], approved: dict[str, Asked]) -> OperatorPlan:
        """An approved plan knows more than the inventory, which in a slice lacks the other slices' hosts."""
        planned = {plan.host for plan in in_run if plan.node or plan.system}
        left_out = {} if cluster["is_saved"] else self._asked_by_inventory(cluster, planned)
        return operator.plan(self.settings, cluster, in_run, left_out | approved)

    def rights(self, needs: list[list[str]]) -> Verdict:
        if not needs:
            return Verdict()
        chosen = self.settings
        try:
            answer = self._ask(
                "_cluster_access", kubeconfig=chosen.kubeconfig, context=chosen.kube_context, needs=needs
            )
        except Blocked as error:
            return Verdict(error.findings)
        return access.verdict(answer["lacking"])

    def _asked_by_group(self) -> Asked:
        """For a saved Node that the inventory lacks. Raises Blocked."""
        given = _group_variables.of_new_host(self.action, "gpu_nodes", CONSULTED)
        return Asked.by(settings.read(list(given), given.get, Path.cwd())[0])

    def _asked_by_inventory(self, cluster: Cluster, but: set[str]) -> dict[str, Asked]:
        asked = {}
        for host in sorted(set(self.action.variables["groups"].get("gpu_nodes", [])) - but):
            variables = self.action.variables["hostvars"][host]
            given = {name: plain(variables[name]) for name in CONSULTED if name in variables}
            try:
                theirs, _warnings = settings.read(list(given), given.get, Path.cwd())
            except Blocked as error:
                self.verdict.blockers += [finding.on(host) for finding in error.findings]
                continue
            if found := node.find_node(cluster, theirs, [host, str(variables.get("ansible_host", ""))]):
                asked[found["name"]] = Asked.by(theirs)
            elif cluster["is_saved"]:
                message = f"{cluster['server']} has no Node for this host, so the plan leaves it out."
                self.verdict.warnings.append(
                    Finding("not_in_cluster", message, "Give its Node's name in gpu_node_name.", [host])
                )
        return asked

    def layer(self, cluster: Cluster, in_run: list[node.NodePlan]) -> PlatformWork:
        try:
            return _okd_planning.plan_layer(self._ask, self.settings, cluster, in_run)
        except Blocked as error:
            return PlatformWork(blockers=error.findings)

    def foresee(self, cluster: Cluster, in_run: list[node.NodePlan], intent: OperatorPlan) -> outcome.Outcome:
        if intent.component == OPERATOR:
            return self._outcome(cluster, in_run, intent)
        try:
            result = self._outcome(cluster, in_run, intent)
        except Blocked as error:
            result = outcome.Outcome(blockers=error.findings)
        result.blockers, result.warnings = map(device_plugin.reworded, (result.blockers, result.warnings))
        return result

    def _outcome(self, cluster: Cluster, in_run: list[node.NodePlan], intent: OperatorPlan) -> outcome.Outcome:
        chosen, subscription, checksum = self.settings, None, None
        if intent.component == OPERATOR and olm.is_chosen(chosen, cluster):
            preview, subscription = olm.preview(chosen, cluster, intent.values(chosen))
        else:
            checksum = Review(chosen).chart_checksum(helm_release(chosen, intent.component)["chart_name"])
            preview = self._helm_preview(cluster, intent, checksum)
        result = outcome.foresee(chosen, cluster, in_run, intent, preview)
        result.olm, result.chart_checksum = subscription, checksum
        olm.amend(result)
        _image_checking.review(self._ask, chosen, cluster, intent, result)
        return result

    def _helm_preview(self, cluster: Cluster, intent: OperatorPlan, checksum: str | None) -> Preview:
        chosen = self.settings
        preview: Preview = self._ask(
            "_helm_preview",
            kubeconfig=chosen.kubeconfig,
            context=chosen.kube_context,
            offline={"kube_version": cluster["version"]} if cluster["is_saved"] else None,
            **helm_release(chosen, intent.component),
            binary_path=chosen.helm_binary,
            chart_version=intent.chart_version,
            chart_checksum=checksum,
            values=intent.values(chosen),
            registries=chosen.registries,
            registry_mirrors=chosen.registry_mirrors,
            pull_secret=PULL_SECRET,
            pull_secret_images=[chosen.verify_image],
        )["preview"]
        return preview

    def _ask(self, module: str, **arguments: Any) -> dict[str, Any]:
        result = self.action.local_module(
            module, **{name: value for name, value in arguments.items() if value is not None}
        )
        if "problem" in result:
            raise Blocked(Finding(**plain(result["problem"])))
        if result.get("failed"):
            said = " ".join(str(result.get(key) or "").strip() for key in ("msg", "module_stderr")).strip()
            raise Blocked(
                Finding("lookup_failed", f"{module} failed on the controller: {said[-500:]}", "Correct that.")
            )
        return dict(plain(result))
