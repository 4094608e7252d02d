"""What applying the rendered chart would lead to: the images pulled, the drivers restarted, and what would fail."""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from typing import Any

from ...module_utils._kube.gpu_stack.device_plugin import HANDLER
from ...module_utils._kube.olm.bundle import Bundle
from .._images import releases, workloads
from .._images.cluster import Cluster as Objects
from .._images.prediction import predict
from .._images.uses import Use
from .._model import findings
from .._model.facts import Cluster, Preview
from .._model.findings import Blocked, Finding, Verdict, from_data
from .._model.node_plan import NodePlan
from .._model.work import DISRUPTIONS
from .._platforms import immutable
from .._settings.settings import Settings
from .gpu_operator import chart_review, driver_pods, ignored, offline, operand_runtime, operator_driver, taints
from .images import driver_toolkit
from .images import findings as image_findings
from .images import pulls as images
from .images.lock_review import Review
from .intent import DEVICE_PLUGIN, OperatorPlan
from .mirror_sets.pulls import Answer
from .sharing import review as sharing


@dataclass
class Outcome(Verdict):
    preview: Preview | None = None
    pulls: list[images.Image] = field(default_factory=list)
    allowed_nodes: dict[str, list[str] | None] | None = None
    restarts: dict[str, str] = field(default_factory=dict)
    # What to subscribe to, where the operator does not come by Helm.
    olm: dict[str, Any] | None = None
    # From the lock file.
    chart_checksum: str | None = None

    def with_restart(self, node: NodePlan) -> NodePlan:
        if node.name not in self.restarts:
            return node
        disruption = max(node.disruption, "drain", key=DISRUPTIONS.index)
        return replace(node, steps=[*node.steps, self.restarts[node.name]], disruption=disruption)

    def requests(self, settings: Settings, cluster: Cluster) -> list[dict[str, Any]]:
        """What to ask image_info."""
        wanted = [] if settings.image_check == "skip" else self.pulls
        locked = Review(settings)
        return [image.request(cluster) for image in wanted if not (image.is_malformed or _unlocked(image, locked))]

    def record(self, answers: list[Answer], settings: Settings, cluster: Cluster, intent: OperatorPlan) -> None:
        by_ref = {answer["ref"]: answer for answer in answers}
        locked = Review(settings)
        for image in (image for image in self.pulls if not image.is_malformed):
            image.answer = by_ref.get(image.ref)
            self.blockers += _unlocked(image, locked) + locked.moved(image.ref, image.entry()["digest"])
        found = image_findings.judge(self.pulls, settings, cluster, intent.features)
        (self.blockers if settings.image_check == "strict" else self.warnings).extend(found)


def _unlocked(image: images.Image, locked: Review) -> list[Finding]:
    """The Driver Toolkit is part of OpenShift's release, and so in the mirror of that."""
    return [] if image.is_toolkit else [finding.on(*image.nodes) for finding in locked.lacking(image.ref)]


def foresee(
    settings: Settings, cluster: Cluster, in_run: list[NodePlan], intent: OperatorPlan, preview: Preview
) -> Outcome:
    joined = [node for node in in_run if node.node]
    if intent.component == DEVICE_PLUGIN:
        return _with_plugin(settings, cluster, joined, intent, preview)
    outcome = Outcome(preview=preview)
    try:
        release = chart_review.operator_release(preview, cluster)
    except Blocked as error:
        return replace(outcome, blockers=error.findings)
    outcome.warnings += chart_review.rules_warning(release)
    outcome.blockers += chart_review.lacks_policy(preview)
    outcome.add(chart_review.judge(preview, cluster))
    outcome.warnings += ignored.of_release(preview, settings.operator_values)
    # Another installation explains them all.
    if not any(found.code == "operator_conflict" for found in intent.blockers):
        outcome.blockers += from_data(preview.get("obstacles", []))
    outcome.add(operand_runtime.judge(settings, cluster, joined + intent.bystanders, preview, release))
    preview["runtime_class"] = operand_runtime.class_for_pods(cluster, joined + intent.bystanders, preview)
    outcome.blockers += immutable.too_old_for_talos(release, joined, intent.features)
    outcome.blockers += operator_driver.misfits(preview["driver_version"], cluster, joined)
    outcome.add(sharing.judge(settings, cluster, joined, preview, release))

    prediction = predict(images.future_objects(cluster, intent, preview), "v{}.{}.{}".format(*release))
    outcome.add(driver_toolkit.judge(prediction, settings, cluster))
    outcome.add(taints.judge([*preview["objects"], *cluster["other_inputs"]], cluster, joined))
    outcome.blockers += operator_driver.ignored_flavour(release, preview)
    outcome.add(driver_pods.judge(settings, cluster, intent, preview, release))
    outcome.warnings += offline.of_driver_pods(settings, cluster, intent.features, prediction.uses, preview, release)
    if not (outcome.blockers or intent.blockers):
        outcome.blockers += _left_without(prediction.uses, joined)
    sample = Use(settings.verify_image, images.SAMPLE, "", tuple(node.name for node in joined), None, None)
    outcome.pulls, verdict = images.collect([*prediction.uses, sample], settings, cluster)
    outcome.add(verdict)
    outcome.allowed_nodes = images.allowed_nodes(prediction.uses, cluster)

    known = [use for use in prediction.uses if not images.is_guess(use)]
    outcome.blockers += operator_driver.flips(known, cluster, intent.features)
    outcome.restarts = operator_driver.restarts(known, cluster, joined + intent.bystanders, preview)
    return outcome


def _with_plugin(
    settings: Settings, cluster: Cluster, joined: list[NodePlan], intent: OperatorPlan, preview: Preview
) -> Outcome:
    outcome = Outcome(preview=preview)
    preview["runtime_class"] = HANDLER
    outcome.add(chart_review.judge(preview, cluster))
    outcome.warnings += ignored.of_release(preview, settings.device_plugin_values)
    outcome.blockers += from_data(preview.get("obstacles", []))
    outcome.add(taints.judge(preview["objects"], cluster, joined))
    outcome.add(sharing.judge(settings, cluster, joined, preview, None))
    names = tuple(node.name for node in joined or intent.bystanders)
    uses = [replace(use, nodes=names) for use in workloads.uses(Objects(preview["objects"], releases.NEWEST))]
    if preview["has_policy"] or not uses:
        message = f"The chart {preview['version']} is not the device plugin's."
        outcome.blockers.append(Finding("values_conflict", message, "Check gpu_device_plugin_chart."))
    outcome.pulls, verdict = images.collect(
        [*uses, Use(settings.verify_image, images.SAMPLE, "", names)], settings, cluster
    )
    outcome.add(verdict)
    outcome.allowed_nodes = {use.ref: None for use in uses}
    return outcome


def _left_without(uses: list[Use], in_run: list[NodePlan]) -> list[Finding]:
    """Nodes that would never offer a GPU, although nothing would report an error."""
    by_operator = [node for node in in_run if node.driver["source"] == "operator"]
    labels = "nvidia.com/gpu.deploy.* and nvidia.com/gpu.workload.config"
    for component, nodes, fix in (
        ("devicePlugin", in_run, f"Check sandboxWorkloads in gpu_operator_values, and their labels {labels}."),
        ("driver", by_operator, "Let an NVIDIADriver select them: see driver.nvidiaDriverCRD in gpu_operator_values."),
    ):
        served = {name for use in uses if use.component == component for name in use.nodes}
        if names := [node.name for node in nodes if node.name not in served]:
            return [Finding("node_not_served", f"The operator would run no {component} on these nodes.", fix, names)]
    return []


def amend_for_olm(outcome: Outcome) -> None:
    """What a Preview cannot say. Before the images are checked."""
    if not outcome.olm:
        return
    outcome.warnings += findings.from_data(outcome.olm["warnings"])
    if not outcome.olm["is_described"]:
        bundle: Bundle = outcome.olm["target"]["bundle"]
        borrowed = {bundle["operator_image"], *bundle["env"].values()}.union(*bundle["alternatives"].values())
        outcome.pulls = [image for image in outcome.pulls if image.uses[0].ref not in borrowed]
        outcome.allowed_nodes = None
        message = f"The catalog does not list the images of {bundle['csv']}, so they are not checked."
        outcome.warnings.append(Finding("image_unchecked", message, "Later runs check them, once it is installed."))
