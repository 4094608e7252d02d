"""What applying the rendered chart would lead to: the images pulled, the drivers restarted, and what would fail."""

from __future__ import annotations

from dataclasses import dataclass, field, replace

from ...module_utils._kube.api.client import Object
from ...module_utils._kube.olm.bundle import Bundle
from ...module_utils._shared.steps import Step
from .._images import releases, workloads
from .._images.cluster import Cluster as Objects
from .._images.uses import Use
from .._model.facts import Cluster, Preview
from .._model.findings import Finding, Verdict, from_data
from .._model.node_plan import NodePlan
from .._settings.settings import Settings
from .gpu_operator import chart_review
from .images import findings as image_findings
from .images import pulls as images
from .images.lock_review import LockReview
from .mirror_sets.pulls import Answer
from .release_spec import GpuRelease, ReleaseSpec


@dataclass
class Review(Verdict):
    preview: Preview | None = None
    pulls: list[images.Image] = field(default_factory=list)
    allowed_nodes: dict[str, list[str] | None] | None = None
    restarts: dict[str, Step] = field(default_factory=dict)
    # What to subscribe to, where the operator does not come by Helm.
    olm: Object | None = None
    # By their paths, the custom resources that the chart does not render. They are applied after it.
    resources: dict[str, Object] = field(default_factory=dict)
    # From the lock file.
    chart_checksum: str | None = None

    @property
    def steps(self) -> list[Step]:
        return self.preview["steps"] if self.preview else []

    def with_restart(self, node: NodePlan) -> NodePlan:
        if node.name not in self.restarts:
            return node
        restarted = replace(node)
        restarted.add_steps([self.restarts[node.name]])
        return restarted

    def requests(self, settings: Settings, cluster: Cluster) -> list[Object]:
        """What to ask the registries."""
        wanted = [] if settings.image_check == "skip" else self.pulls
        locked = LockReview(settings)
        return [image.request(cluster) for image in wanted if not (image.is_malformed or _unlocked(image, locked))]

    def record(self, answers: list[Answer], settings: Settings, cluster: Cluster, desired: ReleaseSpec) -> None:
        by_ref = {answer["ref"]: answer for answer in answers}
        locked = LockReview(settings)
        for image in (image for image in self.pulls if not image.is_malformed):
            image.answer = by_ref.get(image.ref)
            self.blockers += _unlocked(image, locked) + locked.moved(image.ref, image.entry()["digest"])
        expected = desired.features if isinstance(desired, GpuRelease) else {}
        found = image_findings.judge(self.pulls, settings, cluster, expected)
        (self.blockers if settings.image_check == "strict" else self.warnings).extend(found)


def _unlocked(image: images.Image, locked: LockReview) -> list[Finding]:
    """The Driver Toolkit is part of OpenShift's release, and so in the mirror of that."""
    return [] if image.is_toolkit else [finding.on(*image.nodes) for finding in locked.lacking(image.ref)]


def of_chart(settings: Settings, cluster: Cluster, preview: Preview, nodes: tuple[str, ...], *more: Use) -> Review:
    """For a chart whose own workloads name all its images. They run on `nodes`."""
    review = Review(preview=preview)
    review.add(chart_review.judge(preview, cluster))
    review.blockers += from_data(preview.get("obstacles", []))
    uses = [replace(use, nodes=nodes) for use in workloads.uses(Objects(preview["objects"], releases.NEWEST))]
    review.pulls, verdict = images.collect([*uses, *more], settings, cluster)
    review.add(verdict)
    review.allowed_nodes = {use.ref: None for use in uses}
    return review


def reworded(found: list[Finding], component: str) -> list[Finding]:
    """The checks of charts, images and taints name the operator's settings, which have twins for another component."""
    prefix, name = component.replace("-", "_"), component.replace("-", " ")
    return [it.reworded({"gpu_operator_": f"gpu_{prefix}_", "the operator's pods": f"the {name}"}) for it in found]


def amend_for_olm(review: Review) -> None:
    """What a Preview cannot say. Before the images are checked."""
    if not review.olm:
        return
    review.warnings += from_data(review.olm["warnings"])
    if not review.olm["is_described"]:
        bundle: Bundle = review.olm["target"]["bundle"]
        borrowed = {bundle["operator_image"], *bundle["env"].values()}.union(*bundle["alternatives"].values())
        review.pulls = [image for image in review.pulls if image.uses[0].ref not in borrowed]
        review.allowed_nodes = None
        message = f"The catalog does not list the images of {bundle['csv']}, so they are not checked."
        review.warnings.append(Finding("image_unchecked", message, "Later runs check them, once it is installed."))
