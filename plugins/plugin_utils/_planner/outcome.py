"""What applying the rendered chart would lead to: the images pulled, the drivers restarted, and what would fail."""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from typing import Any

from .._images.prediction import predict
from .._images.uses import Use
from . import chart_review, image_findings, images, immutable, operator_driver, saved, taints
from .facts import Cluster, ImageAnswer, Preview
from .findings import Blocked, Finding, Verdict
from .node import NodePlan
from .operator import OperatorPlan
from .settings import Settings
from .work import DISRUPTIONS


@dataclass
class Outcome(Verdict):
    preview: Preview | None = None
    pulls: list[images.Image] = field(default_factory=list)
    allowed_nodes: dict[str, list[str] | None] | None = None
    restarts: dict[str, str] = field(default_factory=dict)

    def with_restart(self, node: NodePlan) -> NodePlan:
        if node.name not in self.restarts:
            return node
        disruption = max(node.disruption, "drain", key=DISRUPTIONS.index)
        return replace(node, steps=[*node.steps, self.restarts[node.name]], disruption=disruption)

    def requests(self, settings: Settings, cluster: Cluster) -> list[dict[str, Any]]:
        """What to ask image_info."""
        wanted = [] if settings.image_check == "skip" else self.pulls
        return [image.request(cluster) for image in wanted if not image.is_malformed]

    def record(self, answers: list[ImageAnswer], settings: Settings, cluster: Cluster, intent: OperatorPlan) -> None:
        by_ref = {answer["ref"]: answer for answer in answers}
        for image in self.pulls:
            image.answer = by_ref.get(image.ref)
        found = image_findings.judge(self.pulls, settings, cluster, intent.features)
        (self.blockers if settings.image_check == "strict" else self.warnings).extend(found)


def foresee(
    settings: Settings, cluster: Cluster, in_run: list[NodePlan], intent: OperatorPlan, preview: Preview
) -> Outcome:
    outcome = Outcome(preview=preview)
    try:
        release = chart_review.operator_release(preview, cluster)
    except Blocked as error:
        return replace(outcome, blockers=error.findings)
    joined = [node for node in in_run if node.node]
    outcome.warnings += chart_review.rules_warning(release)
    outcome.add(chart_review.judge(preview, cluster))
    outcome.add(taints.judge(preview["objects"], cluster, joined))
    outcome.blockers += immutable.too_old_for_talos(release, joined, intent.features)
    outcome.blockers += operator_driver.misfits(preview["driver_version"], joined)

    prediction = predict(images.future_objects(cluster, intent, preview), "v{}.{}.{}".format(*release))
    outcome.blockers += [
        Finding(problem.code, problem.message, problem.fix, list(problem.nodes))
        for problem in prediction.problems
        if not (problem.code == "driver_toolkit_missing" and saved.lacks_toolkit_tags(cluster))
    ]
    sample = Use(settings.verify_image, images.SAMPLE, "", tuple(node.name for node in joined), None, None)
    outcome.pulls, verdict = images.collect([*prediction.uses, sample], settings)
    outcome.add(verdict)
    outcome.allowed_nodes = images.allowed_nodes(prediction.uses, cluster)

    known = [use for use in prediction.uses if not images.is_guess(use)]
    outcome.blockers += operator_driver.flips(known, cluster, intent.features)
    outcome.restarts = operator_driver.restarts(known, cluster, joined + intent.bystanders, preview)
    return outcome
