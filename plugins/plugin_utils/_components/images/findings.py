"""What a registry's answer means for the plan, and the setting that fixes it."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterator

from ....module_utils._registry import mirrors
from ..._images import driver_toolkit
from ..._images.registry_fixes import GO_ON, REGISTRY_FIXES
from ..._images.uses import Use
from ..._model.chart_values import lookup
from ..._model.facts import Cluster
from ..._model.findings import Finding, Verdict, some
from ..._platforms import features, immutable
from ..._settings.settings import Settings
from ..mirror_sets import pulls as mirror_pulls
from ..mirror_sets import routes as mirror_routes
from ..mirror_sets.pulls import Answer
from .lock_review import IMPORT_AGAIN, LockReview
from .pulls import Image, setting_of

OTHER_SYSTEMS = " The other systems' nodes share that version, so plan again to see whether it exists for them."


def judge(
    images: list[Image], settings: Settings, cluster: Cluster, expected: dict[str, features.Labels]
) -> Iterator[Finding]:
    unanswered: dict[tuple[str, str, str], list[str]] = {}
    locked = LockReview(settings)
    per_setting = Counter((image.uses[0].setting, image.uses[0].component) for image in images)
    for image in images:
        answer = image.answer
        if not answer or answer["status"] == "present" or answer.get("is_barred"):
            continue
        if answer["status"] == "missing":
            use = image.uses[0]
            shares_version = bool(use.os_tag) and per_setting[use.setting, use.component] > 1
            fix = _fix_missing(image, answer, shares_version, settings, cluster, expected)
            fix = f"{IMPORT_AGAIN}." if locked.lock and not locked.lacking(image.ref) else fix
            yield Finding("image_missing", _describe_missing(image, answer), fix, image.nodes)
        elif answer["status"] == "wrong_platform":
            yield _wrong_platform(image, answer, cluster)
        else:
            asked = answer.get("asked", image.ref)
            unanswered.setdefault((answer["status"], mirrors.host_of(asked), answer["message"]), []).append(asked)
    # One cause is one finding, however many images it hides.
    for (status, host, cause), refs in unanswered.items():
        message = f"Cannot check {some(refs, 3)}. {cause.replace('the registries entry', 'the gpu_registries entry')}"
        is_global = status == "denied" and mirror_routes.is_openshift(cluster)
        fix = f"{mirror_pulls.GLOBAL_SECRET} {GO_ON}" if is_global else REGISTRY_FIXES[status]
        yield Finding(f"image_{status}", message, fix.format(host=host))


def judge_routes(images: list[Image], settings: Settings, cluster: Cluster) -> Verdict:
    """What OpenShift's mirror rules do to the pulls, whatever the registries say. One rule is one finding."""
    scopes = mirror_routes.table(mirror_routes.objects_of(cluster))
    struck: dict[tuple[str, str, bool], list[str]] = {}
    for image in (image for image in images if scopes and not image.is_malformed):
        pull = mirror_pulls.of(image.ref, scopes, settings.registry_mirrors)
        if detour := mirror_pulls.detour(pull, image.answer):
            struck.setdefault((*detour, pull.is_barred), []).append(image.ref)
    verdict = Verdict()
    for (cause, fix, is_barred), refs in struck.items():
        finding = Finding("image_not_mirrored", f"No mirror serves {some(refs, 3)}. {cause}", fix)
        (verdict.blockers if is_barred else verdict.warnings).append(finding)
    return verdict


def _describe_missing(image: Image, answer: Answer) -> str:
    use = image.uses[0]
    components = some(sorted({found.component for found in image.uses}), 3)
    sentences = [f"{answer.get('asked', image.ref)} does not exist ({components})."]
    if "asked" in answer:
        sentences.append(f"That is where the nodes are sent for {image.ref}.")
    if use.os_tag:
        added = f"the kernel {use.kernel} and " if use.kernel else ""
        sentences.append(f"The operator adds {added}the OS tag {use.os_tag}, from NFD's labels, to the version.")
    nearest = ", ".join(answer["nearest_tags"])
    return " ".join([*sentences, f"The nearest tags are {nearest}." if nearest else "Its repository shows no tags."])


def _fix_missing(
    image: Image,
    answer: Answer,
    shares_version: bool,
    settings: Settings,
    cluster: Cluster,
    expected: dict[str, features.Labels],
) -> str:
    use = image.uses[0]
    suffix = "".join(f"-{part}" for part in (use.kernel, use.os_tag) if part)
    fitting = [tag.removesuffix(suffix) for tag in answer["nearest_tags"] if tag.endswith(suffix)]
    if use.os_tag and image.ref.removesuffix(suffix).endswith(use.os_tag):
        return f"Take -{use.os_tag} off {setting_of(use)}."
    if "asked" in answer and not use.os_tag:
        return f"Copy {image.ref} there, with its digest unchanged, or change {setting_of(use)}."
    if fitting:
        fix = _set_version(use, fitting[0], settings) + (OTHER_SYSTEMS if shares_version else "")
    elif use.component == "driver" and use.os_tag:
        fix = _other_driver(use, image.nodes[0], cluster, expected)
    else:
        fix = f"Change {setting_of(use)}, or the repository beside it, to an image that exists."
    if "asked" in answer:
        return f"{fix} Or, if {image.ref} exists, copy it to the mirror."
    origins = {mirrors.rewrite(image.ref, {target: prefix}) for prefix, target in settings.registry_mirrors.items()}
    origins.discard(image.ref)
    if not origins:
        return fix if use.os_tag else f"{fix} If another registry has it, name that in gpu_registry_mirrors."
    return f"{fix} Or, if {origins.pop() if len(origins) == 1 else 'the original'} exists, copy it to the mirror."


def _set_version(use: Use, version: str, settings: Settings) -> str:
    is_ours = use.setting == "driver" and not lookup(settings.operator_values, "driver.version")
    if is_ours and re.fullmatch(r"\d{3}\.\d+(\.\d+)?", version):
        return f"Set gpu_driver_version={version}."
    return f'Set {setting_of(use)} to one that exists, such as "{version}".'


def _other_driver(use: Use, name: str, cluster: Cluster, expected: dict[str, features.Labels]) -> str:
    """No version has an image for this node."""
    labels = expected.get(name, {})
    if platform := immutable.platform(cluster["nodes"][name], labels):
        return driver_toolkit.ROUTES if platform == "okd" else immutable.USE_EXTENSIONS
    precompiled = " Or turn driver.usePrecompiled off." if use.kernel else ""
    if features.takes_packages(labels):
        return f"Set gpu_driver_source=host.{precompiled}"
    return (
        f"Use a host driver. gpu_driver_source=host cannot install one on {features.system(labels)}, so install the "
        f"driver and the toolkit yourself, and leave it at auto.{precompiled}"
    )


def _wrong_platform(image: Image, answer: Answer, cluster: Cluster) -> Finding:
    lacking, offered = answer["missing_architectures"], " and ".join(answer["architectures"] or ["no Linux system"])
    message = f"{image.ref} is built for {offered}, and not for {' or '.join(lacking)}."
    fix = f"Set {setting_of(image.uses[0])} to a build that has it. To a mirror, copy all architectures."
    names = [name for name in image.nodes if cluster["nodes"][name]["architecture"] in lacking]
    return Finding("image_wrong_platform", message, fix, names)
