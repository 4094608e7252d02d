"""The two kinds of layer: an image that the cluster builds, and one that the user has built."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

from ....module_utils._kube.api.client import Object
from ....module_utils._kube.openshift.machine_configs import API_VERSION, NAMESPACE, RECORD, ROLE
from ....module_utils._shared.steps import Step, step
from ....module_utils._shared.versions import numbers
from ..._model.facts import Cluster
from ..._model.findings import Blocked, Finding
from ..._platforms import linux, package_sets
from ..._platforms.coreos import System
from ..._settings.settings import Settings
from . import containerfile, pools
from .placement import Placement, is_control_plane, names
from .recipe import OLDEST_TOOLKIT, Recipe, Record

INTERNAL_REGISTRY = "image-registry.openshift-image-registry.svc:5000"
MACHINES = {architecture.debian_name: machine for machine, architecture in linux.ARCHITECTURES.items()}


@dataclass(frozen=True)
class Layer:
    manifest: Object
    record: Record
    step: Step
    image_changes: bool
    pinned: str | None = None


def file_name(pool: str) -> str:
    return f"Containerfile.{pool}"


def own_build(pool: str) -> str:
    return f"build and push {file_name(pool)}, which is in gpu_report_dir, and name the image in gpu_okd_image"


def manifest(kind: str, name: str, spec: Object, record: Record | None = None, **metadata: Any) -> Object:
    metadata |= {"annotations": {RECORD: record.text()}} if record else {}
    return {"apiVersion": API_VERSION, "kind": kind, "metadata": {"name": name, **metadata}, "spec": spec}


def machine_of(place: Placement) -> str:
    found = sorted({node["architecture"] for node in place.members})
    if len(found) > 1 or found[0] not in MACHINES:
        message = f"The nodes of pool {place.name} are {' and '.join(found)}, and a build is for amd64 or for arm64."
        fix = f"For both, {own_build(place.name)}, as a list of images for the two."
        raise Blocked(Finding("layer_unbuildable", message, fix, names(place.wanted)))
    return MACHINES[found[0]]


def _push_target(place: Placement, settings: Settings, old_spec: Object) -> tuple[str, str]:
    """What an earlier run chose stays."""
    okd, openshift = settings.okd, place.openshift
    image = okd.push_image or old_spec.get("renderedImagePushSpec") or f"{INTERNAL_REGISTRY}/{NAMESPACE}/{place.name}"
    is_internal, known = image.startswith(f"{INTERNAL_REGISTRY}/"), openshift["registry_secrets"]
    if is_internal and not openshift["has_registry"]:
        message = "The cluster's internal registry is not running, so the layer cannot be pushed to it."
        fix = f"Enable it, or set gpu_okd_push_image and gpu_okd_push_secret, or {own_build(place.name)}."
        raise Blocked(Finding("layer_unbuildable", message, fix))
    image += "" if ":" in image.rsplit("/", 1)[1] else ":latest"
    is_same_host = image.split("/")[0] == old_spec.get("renderedImagePushSpec", "").split("/")[0]
    earlier = [old_spec["renderedImagePushSecret"]["name"]] if is_same_host else []
    builders = [name for name in known if is_internal and name.startswith("builder-dockercfg-")]
    candidates = [okd.push_secret] if okd.push_secret else earlier + builders
    if secret := next((name for name in candidates if name in known), None):
        return image, secret
    lacking = f"no registry Secret {candidates[0]}" if candidates else "no Secret that is known to serve it"
    message = f"The layer is pushed to {image}, and the namespace {NAMESPACE} has {lacking}."
    fix = f"Make one with `oc create secret docker-registry -n {NAMESPACE}`, and name it in gpu_okd_push_secret."
    raise Blocked(Finding("layer_unbuildable", message, fix))


def require_builder(place: Placement, settings: Settings, cluster: Cluster, system: System) -> None:
    openshift, nodes = place.openshift, names(place.wanted)
    if not openshift["can_build"]:
        message = f"Release {openshift['version']} cannot build OS images: MachineOSConfig came with 4.19."
        fix = own_build(place.name)
        raise Blocked(Finding("layer_image_needed", message, f"{fix[0].upper()}{fix[1:]}.", nodes))
    machine_of(place)
    # Nothing says on which node the build's pod runs.
    others = {node["architecture"] for node in cluster["nodes"].values() if is_control_plane(node)}
    if others := others - {place.members[0]["architecture"]}:
        message = f"The control plane is {others.pop()}, and a build there would not run on these nodes."
        raise Blocked(Finding("layer_unbuildable", message, f"Instead, {own_build(place.name)}.", nodes))
    is_supplied = settings.okd.builder_image and settings.okd.headers_repository
    if system.kind == "rhcos" and not (openshift["has_rhel_packages"] or is_supplied):
        message = "The build needs RHEL's compiler and kernel headers, and the cluster has no etc-pki-entitlement."
        fix = f"Give the cluster its entitlement, or {own_build(place.name)}, which needs no subscription."
        raise Blocked(Finding("layer_unbuildable", message, fix, nodes))


def package_queries(recipe: Recipe, system: System, machine: str) -> list[dict[str, str]]:
    folder = f"{containerfile.repository(system).folder}/{linux.ARCHITECTURES[machine].cuda_folder}"
    return [
        {"url": f"{recipe.driver_repository}/{folder}", "package": recipe.module_package},
        {"url": f"{recipe.toolkit_repository}/stable/rpm/{machine}", "package": package_sets.TOOLKIT[0]},
    ]


def with_versions(recipe: Recipe, queries: list[dict[str, str]], answers: list[Object]) -> tuple[Recipe, list[Finding]]:
    """Both are written into the Containerfile, or the cluster's rebuild at each upgrade would move them."""
    chosen, warnings = [], []
    parts = (("driver", recipe.driver_version, f"{recipe.branch}."), ("toolkit", recipe.toolkit_version, ""))
    for (part, asked, prefix), query, answer in zip(parts, queries, answers, strict=True):
        offered = sorted((found for found in answer["versions"] if re.fullmatch(r"\d+(\.\d+)+", found)), key=numbers)
        usable = [found for found in offered if found.startswith(prefix) and numbers(found) >= OLDEST_TOOLKIT]
        if answer["error"]:
            message = f"The controller cannot read {query['url']}: {answer['error']}."
            fix = f"Point gpu_{part}_repository at a mirror. If only the cluster reaches it, set gpu_{part}_version."
            if not asked:
                raise Blocked(Finding("repository_unusable", message, fix))
            warnings.append(Finding("repository_unusable", message, f"The build fails unless it finds {asked} there."))
        elif asked not in usable and (asked or not usable):
            wanted = asked or (f"of branch {recipe.branch}" if prefix else "from 1.18")
            newest = ", ".join((usable or offered)[-4:]) or "none"
            message = f"{query['url']} has no {query['package']} {wanted}. Its newest are: {newest}."
            raise Blocked(Finding("version_unavailable", message, f"Set gpu_{part}_version to one that exists."))
        chosen.append(asked or usable[-1])
    return replace(recipe, driver_version=chosen[0], toolkit_version=chosen[1]), warnings


def built(place: Placement, settings: Settings, recipe: Recipe, system: System) -> Layer:
    old_spec = (place.pool["os_config"] or {}).get("spec", {})
    image, secret = _push_target(place, settings, old_spec)
    text = containerfile.for_cluster(recipe, system)
    if len(text) > containerfile.MOST_CHARACTERS:
        message = f"The Containerfile has {len(text)} characters, and a MachineOSConfig takes 4096."
        fix = f"Shorten the repositories' URLs or gpu_driver_module_options, or {own_build(place.name)}."
        raise Blocked(Finding("layer_unbuildable", message, fix))
    spec = {
        "machineConfigPool": {"name": place.name},
        "imageBuilder": {"imageBuilderType": "Job"},
        "containerFile": [{"containerfileArch": "NoArch", "content": text}],
        "renderedImagePushSpec": image,
        "renderedImagePushSecret": {"name": secret},
    }
    wording = "build an image with the {flavour} driver {driver} and toolkit {toolkit} for pool {pool}"
    parts = {"flavour": recipe.kernel_module, "driver": recipe.driver_version, "toolkit": recipe.toolkit_version}
    return Layer(
        manifest("MachineOSConfig", place.name, spec, recipe.record()),
        recipe.record(),
        step("build_layer", wording, pool=place.name, **parts),
        image_changes=any(old_spec.get(key) != value for key, value in spec.items()),
    )


def pinned(place: Placement, given: str, image: str, recipe: Recipe, old: Record | None) -> Layer:
    """`image` is `given` by digest."""
    openshift = place.openshift
    old_image = (pools.our_layer(openshift, place.pool) or {}).get("image", "")
    if old and old_image.partition("@")[2] == image.partition("@")[2]:
        record = replace(old, image=given)
    else:
        record = replace(recipe.record(), image=given, release=openshift["version"], base_image=openshift["base_image"])
    config = manifest(
        "MachineConfig", pools.pin_name(place.name), {"osImageURL": image}, record, labels={ROLE: place.name}
    )
    pinning = step("pin_layer", "pin pool {pool} to {image}", pool=place.name, image=image)
    return Layer(config, record, pinning, old_image != image, image)


def outdated(place: Placement, record: Record, recipe: Recipe) -> Iterator[Finding]:
    """A pinned image follows neither the cluster nor the settings."""
    fix, nodes = f"Again {own_build(place.name)}.", names(place.wanted)
    if record.base_image != place.openshift["base_image"]:
        message = (
            f"Pool {place.name}'s image was pinned under release {record.release}, and the cluster is now at "
            f"{place.openshift['version']}. These nodes keep the old OS, kubelet and CRI-O."
        )
        yield Finding("layer_outdated", message, fix, nodes)
    if replace(record, image=None, release=None, base_image=None) != recipe.record():
        message = f"The driver's or toolkit's settings have changed since pool {place.name}'s image was pinned."
        yield Finding("layer_outdated", message, fix, nodes)
