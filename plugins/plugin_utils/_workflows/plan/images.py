"""Ask the registries about the plan's images, at the places that the nodes would pull them from."""

from __future__ import annotations

from ....module_utils._kube.api.client import Object
from ....module_utils._shared.steps import step
from ..._components.images import driver_toolkit
from ..._components.images import findings as image_findings
from ..._components.images import pulls as images
from ..._components.images.lock_review import LockReview
from ..._components.mirror_sets import plan as mirror_sets
from ..._components.mirror_sets import pulls as mirror_pulls
from ..._components.mirror_sets import routes as mirror_routes
from ..._components.mirror_sets.pulls import Answer
from ..._components.release_spec import ReleaseSpec
from ..._components.review import Review
from ..._host.okd import obstacles
from ..._images.uses import Use
from ..._model.facts import Cluster, PlannedImage
from ..._model.findings import Blocked, Verdict
from ..._model.node_plan import NodePlan
from ..._model.work import PlatformWork
from ..._settings.settings import Settings
from ..lookups import Lookups

Request = Object
REBOOTED = step("mco_reboot", "the Machine Config Operator reboots it, for the mirror rules").causing("reboot")
DRAINED = step("mco_drain", "the Machine Config Operator drains it, for the mirror rules").causing("drain")


def check(lookups: Lookups, cluster: Cluster, requests: list[Request]) -> list[Answer]:
    """Each request has a `ref` and its `architectures`, and gets one answer under that `ref`."""
    if not mirror_routes.is_openshift(cluster):
        return _look_up(lookups, requests)
    scopes = mirror_routes.table(mirror_routes.objects_of(cluster))
    refs = [request["ref"] for request in requests]
    if not all(map(mirror_pulls.is_well_formed, refs)):
        # The module says what is wrong with it.
        return _look_up(lookups, requests)
    pulls = [mirror_pulls.of(ref, scopes, lookups.settings.registry_mirrors) for ref in refs]
    answers: list[list[Answer]] = [[] for _pull in pulls]
    for attempt in range(2):
        asked = [
            (index, requests[index] | {"ref": place})
            for index, pull in enumerate(pulls)
            if not mirror_pulls.is_found(answers[index])
            for place in pull.rounds[attempt]
        ]
        replies = _look_up(lookups, [request for _index, request in asked])
        for (index, _request), reply in zip(asked, replies, strict=True):
            answers[index].append(reply)
    return list(map(mirror_pulls.settle, pulls, answers))


def _look_up(lookups: Lookups, requests: list[Request]) -> list[Answer]:
    return lookups.images(requests) if requests else []


def check_release(lookups: Lookups, cluster: Cluster, desired: ReleaseSpec, review: Review) -> None:
    """Adds the answers, and what follows from them, to the review."""
    settings = lookups.settings
    try:
        review.record([*check(lookups, cluster, review.requests(settings, cluster))], settings, cluster, desired)
    except Blocked as error:
        review.blockers += error.findings
    review.add(image_findings.judge_routes(review.pulls, settings, cluster))
    toolkits = [image for image in review.pulls if image.is_toolkit]
    uses = (use for image in review.pulls for use in image.uses)
    own = driver_toolkit.own_builders(uses, settings, cluster) if toolkits else set()
    for image in toolkits:
        nodes = [cluster["nodes"][name] for name in image.nodes]
        review.add(driver_toolkit.judge_kernels(image.ref, image.answer, nodes, own))


def vet(lookups: Lookups, cluster: Cluster, uses: list[Use]) -> PlatformWork:
    """Images from outside the chart, with their findings and their entries for plan.json. A setting is a variable."""
    settings = lookups.settings
    pulls, verdict = images.collect(uses, settings, cluster)
    wanted = [image for image in pulls if settings.image_check != "skip" and not image.is_malformed]
    answers = check(lookups, cluster, [image.request(cluster) for image in wanted])
    for image, answer in zip(wanted, answers, strict=True):
        image.answer = answer
        verdict.blockers += LockReview(settings).moved(image.ref, answer["digest"])
    found = list(image_findings.judge(pulls, settings, cluster, {}))
    verdict.add(Verdict(blockers=found) if settings.image_check == "strict" else Verdict(warnings=found))
    verdict.add(image_findings.judge_routes(pulls, settings, cluster))
    return PlatformWork(verdict.blockers, verdict.warnings, images=[image.entry() for image in pulls])


def plan_mirrors(
    settings: Settings,
    cluster: Cluster,
    nodes: list[NodePlan],
    entries: list[PlannedImage],
    will_apply: bool = True,
) -> PlatformWork:
    """The mirror sets that gpu_okd applies, for the images that the nodes pull."""
    if not mirror_routes.is_openshift(cluster):
        return PlatformWork()
    found_at = {each["ref"]: each.get("pulled_from") for each in entries if mirror_pulls.is_well_formed(each["ref"])}
    work = mirror_sets.plan(settings, cluster, found_at, will_apply)
    if not work.actions:
        return work
    # The wait skips the pools that are stuck, so nothing later would show that the rules never arrived.
    work.blockers += obstacles.of_mirrors(cluster, nodes)
    # For a host that is logged in to, steps and disruption decide how the host roles run.
    for node in (node for node in nodes if node.platform):
        if node.node in work.actions["mirror_rebooted_nodes"]:
            node.add_steps([REBOOTED])
        elif work.actions["mirror_sets_drain"]:
            node.add_steps([DRAINED])
    return work
