"""The cluster's stage of planning, which takes turns between the planner and the modules that look things up."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path

from ..._components import device_plugin, outcome
from ..._components.gpu_operator import plan as operator
from ..._components.images.lock_review import Review
from ..._components.intent import OPERATOR, OperatorPlan, helm_release
from ..._components.olm import plan as olm
from ..._components.olm.choice import is_olm
from ..._components.outcome import amend_for_olm
from ..._components.unread import Asked
from ..._model.facts import Cluster, Preview
from ..._model.findings import Blocked, Finding, Verdict
from ..._model.node_plan import NodePlan
from ..._model.work import PlatformWork
from ..._planner import access
from ..._platforms.node_lookup import find_node
from ..._saved import cluster as saved
from ..._saved import reader
from ..._settings import settings
from ..runner import Runner
from . import images, okd, talos_image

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
    runner: Runner
    settings: settings.Settings
    # Gathers what belongs to no node's plan and not to the operator's.
    verdict: Verdict

    def from_file(self, path: str) -> tuple[Cluster, list[NodePlan]]:
        objects = reader.read(Path(path))
        cluster = saved.cluster_of(objects, path)
        named = self._asked_by_inventory(cluster, set())
        nodes, verdict = saved.plan_nodes(cluster, objects, named, self._asked_by_group())
        self.verdict.add(verdict)
        if self.settings.mirror.action == "export":
            talos_image.add_to_saved(
                [plan for plan in nodes if plan.steps == saved.TALOS_STEPS], cluster, self.settings
            )
        return cluster, nodes

    def intent(self, cluster: Cluster, in_run: list[NodePlan], approved: dict[str, Asked]) -> OperatorPlan:
        """An approved plan knows more than the inventory, which in a slice lacks the other slices' hosts."""
        planned = {plan.host for plan in in_run if plan.node or plan.system}
        left_out = {} if cluster["is_saved"] else self._asked_by_inventory(cluster, planned)
        return operator.plan(self.settings, cluster, in_run, left_out | approved)

    def rights(self, needs: list[list[str]]) -> Verdict:
        if not needs:
            return Verdict()
        chosen = self.settings
        try:
            answer = self.runner.look_up(
                "_cluster_access", kubeconfig=chosen.kubeconfig, context=chosen.kube_context, needs=needs
            )
        except Blocked as error:
            return Verdict(error.findings)
        return access.verdict(answer["lacking"])

    def _asked_by_group(self) -> Asked:
        """For a saved Node that the inventory lacks. Raises Blocked."""
        given = self.runner.group_variables("gpu_nodes", CONSULTED)
        return Asked.by(settings.read(list(given), given.get, Path.cwd())[0])

    def _asked_by_inventory(self, cluster: Cluster, but: set[str]) -> dict[str, Asked]:
        asked = {}
        for host in sorted(set(self.runner.variables["groups"].get("gpu_nodes", [])) - but):
            given = self.runner.host_variables(host, (*CONSULTED, "ansible_host"))
            address = str(given.pop("ansible_host", ""))
            try:
                theirs, _warnings = settings.read(list(given), given.get, Path.cwd())
            except Blocked as error:
                self.verdict.blockers += [finding.on(host) for finding in error.findings]
                continue
            if found := find_node(cluster, theirs, [host, address]):
                asked[found["name"]] = Asked.by(theirs)
            elif cluster["is_saved"]:
                message = f"{cluster['server']} has no Node for this host, so the plan leaves it out."
                self.verdict.warnings.append(
                    Finding("not_in_cluster", message, "Give its Node's name in gpu_node_name.", [host])
                )
        return asked

    def layer(self, cluster: Cluster, in_run: list[NodePlan]) -> PlatformWork:
        try:
            return okd.plan_layer(self.runner.look_up, self.settings, cluster, in_run)
        except Blocked as error:
            return PlatformWork(blockers=error.findings)

    def foresee(self, cluster: Cluster, in_run: list[NodePlan], intent: OperatorPlan) -> outcome.Outcome:
        if intent.component == OPERATOR:
            return self._outcome(cluster, in_run, intent)
        try:
            result = self._outcome(cluster, in_run, intent)
        except Blocked as error:
            result = outcome.Outcome(blockers=error.findings)
        result.blockers, result.warnings = map(device_plugin.reworded, (result.blockers, result.warnings))
        return result

    def _outcome(self, cluster: Cluster, in_run: list[NodePlan], intent: OperatorPlan) -> outcome.Outcome:
        chosen, subscription, checksum = self.settings, None, None
        if intent.component == OPERATOR and is_olm(chosen, cluster):
            preview, subscription = olm.preview(chosen, cluster, intent.values(chosen))
        else:
            checksum = Review(chosen).chart_checksum(helm_release(chosen, intent.component)["chart_name"])
            preview = self._helm_preview(cluster, intent, checksum)
        result = outcome.foresee(chosen, cluster, in_run, intent, preview)
        result.olm, result.chart_checksum = subscription, checksum
        amend_for_olm(result)
        images.review(self.runner.look_up, chosen, cluster, intent, result)
        return result

    def _helm_preview(self, cluster: Cluster, intent: OperatorPlan, checksum: str | None) -> Preview:
        chosen = self.settings
        preview: Preview = self.runner.look_up(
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
