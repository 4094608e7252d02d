"""Whether the rendered chart can give each node its MIG profile."""

from __future__ import annotations

import re

from ....module_utils._kube.gpu_stack.mig import DISABLED, PROFILE
from ....module_utils._kube.nodes.projection import GPU
from ..._images import releases
from ..._images.labels import MIG_CAPABLE
from ..._images.releases import Release
from ..._model.chart_values import lookup
from ..._model.facts import Cluster, ClusterNode, Preview
from ..._model.findings import Blocked, Finding, Verdict
from ..._model.node_plan import NodePlan
from ..._settings.settings import Settings
from . import host, profiles, resources, setup
from .setup import Setup

OWN_CONFIG = "give a config of your own in migManager.config of gpu_operator_values"
# These releases of NVIDIA/mig-parted connect to systemd before anything else, in New of pkg/mig/reconfigure.
FIRST_WITH_SYSTEMD, LAST_WITH_SYSTEMD = (0, 13, 0), (0, 15, 0)


def judge(
    settings: Settings, cluster: Cluster, joined: list[NodePlan], preview: Preview, release: Release | None
) -> Verdict:
    """`release` is None for the standalone device plugin."""
    verdict, found = Verdict(), setup.read(settings, cluster, is_standalone=not release)
    if cluster["is_saved"] and (settings.sharing.mig_profile or settings.sharing.replicas):
        message = "A plan from saved Nodes leaves gpu_sharing_* out."
        verdict.warnings.append(Finding("options_ignored", message, "Plan against the cluster to check it."))
    if release and cluster["policy"] and cluster["sharing"]:
        verdict.add(_judge_edits(cluster, joined, setup.running(settings, cluster), found))
    for node in joined:
        live, profile = cluster["nodes"][node.name], node.sharing.get("mig_profile")
        is_changing = host.is_changing(profile, live)
        if not profile or (profile == DISABLED and not is_changing):
            continue
        try:
            if not release:
                fix = "Unset gpu_sharing_mig_profile. gpu_sharing_replicas works without one."
                raise _unavailable("The standalone device plugin comes without a MIG manager.", fix)
            if found.mig_map:
                _require_custom(settings, preview, node, profile, found)
            if is_changing:
                _require_manager(preview, live, node)
                warnings = [] if found.mig_map else _check_default(node, profile, release)
                warnings += _check_talos(preview) if node.platform == "talos" else []
                verdict.warnings += [warning.on(node.name) for warning in warnings + _check_maintenance(node, profile)]
            _require_usable(node, profile, found)
            verdict.warnings += [warning.on(node.name) for warning in _check_rollback(node, found)]
        except Blocked as error:
            verdict.blockers += [finding.on(node.name) for finding in error.findings]
    return verdict


def _judge_edits(cluster: Cluster, joined: list[NodePlan], before: Setup, after: Setup) -> Verdict:
    """The manager applies a node's profile whenever it starts, so a new layout under an old name would get no drain."""
    verdict, planned = Verdict(), {node.name: node for node in joined if node.gpus}
    for name, live in cluster["nodes"].items():
        if not (profile := host.applied(live)) or PROFILE not in live["labels"]:
            continue
        fix = f"Leave {profile} as it was. Give the new layout a new name, and set gpu_sharing_mig_profile to that."
        if name in planned:
            old, new = (resources.layouts(planned[name], profile, found) for found in (before, after))
            if old and new and old != new:
                message = f"These nodes use {profile}, and its new layout would be applied without a drain."
                verdict.blockers.append(Finding("sharing_unavailable", message, fix, [name]))
        elif profile != DISABLED and (before.layouts or {}).get(profile) != (after.layouts or {}).get(profile):
            message = f"These nodes use {profile}. If its change concerns their GPUs, it is applied without a drain."
            verdict.warnings.append(Finding("mig_unchecked", message, fix, [name]))
    return verdict


def _unavailable(message: str, fix: str) -> Blocked:
    return Blocked(Finding("sharing_unavailable", message, fix))


def _of_manager(preview: Preview, key: str) -> object:
    policies = (found for found in preview["objects"] if found["kind"] == "ClusterPolicy")
    return lookup(next(policies, {}), f"spec.migManager.{key}")


def _check_talos(preview: Preview) -> list[Finding]:
    version = _of_manager(preview, "version")
    numbers = re.match(r"v(\d+)\.(\d+)\.(\d+)", str(version))
    if numbers and FIRST_WITH_SYSTEMD <= tuple(map(int, numbers.groups())) <= LAST_WITH_SYSTEMD:
        fix = (
            "Unset gpu_sharing_mig_profile for these nodes, or set migManager.version in gpu_operator_values to one "
            "that works without systemd."
        )
        raise _unavailable(f"The MIG manager {version} waits for systemd for ever, and Talos has none.", fix)
    message = f"It is not known whether the MIG manager {version} works on Talos, which has no systemd."
    return [Finding("mig_unchecked", message, "A canary tries it.")]


def _require_manager(preview: Preview, live: ClusterNode, node: NodePlan) -> None:
    lacking = sorted(set(filter(profiles.lacks_mig, node.gpus)))
    if (lacking and set(lacking) == set(node.gpus)) or live["labels"].get(MIG_CAPABLE) == "false":
        which = f"device id {', '.join(lacking)}" if lacking else f"{MIG_CAPABLE}=false"
        fix = "Unset gpu_sharing_mig_profile for these nodes. gpu_sharing_replicas works on any GPU."
        raise _unavailable(f"These nodes' GPUs have no MIG ({which}).", fix)
    if _of_manager(preview, "enabled") is False:
        fix = "Set migManager.enabled to true in gpu_operator_values."
        raise _unavailable("gpu_sharing_mig_profile needs the MIG manager, which is off.", fix)
    if live["labels"].get(label := "nvidia.com/gpu.deploy.mig-manager") == "false":
        raise _unavailable(f"{label}=false keeps the MIG manager off these nodes.", "Remove that label.")


def _require_custom(settings: Settings, preview: Preview, node: NodePlan, profile: str, found: Setup) -> None:
    is_rendered = f"ConfigMap/{found.mig_map}" in preview.get("without_spec", [])
    if lookup(settings.operator_values, "migManager.config.create") and not is_rendered:
        message = f"Nothing would make the ConfigMap {found.mig_map}: that takes its data, and a chart from v24.6.0 on."
        raise _unavailable(message, "Make it yourself, and keep only its name in migManager.config.")
    if profile not in (found.layouts or {}):
        has = ", ".join(map(str, found.layouts or ())) or "no config.yaml with mig-configs"
        message = f"The MIG manager's ConfigMap {found.mig_map} lacks {profile}. It has {has}."
        raise _unavailable(message, "Add it there, or correct gpu_sharing_mig_profile.")
    if node.mig and (previous := node.mig.previous) and previous not in (found.layouts or {}):
        message = f"The MIG manager's ConfigMap {found.mig_map} lacks {previous}, which is restored if {profile} fails."
        raise _unavailable(message, "Add it there: your config replaces the operator's whole.")


def _check_rollback(node: NodePlan, found: Setup) -> list[Finding]:
    """The strategy changes with the chart, before any node's maintenance."""
    try:
        _require_usable(node, (node.mig and node.mig.previous) or DISABLED, found)
    except Blocked as error:
        result = "So these nodes offer no GPU until their maintenance, and cannot be rolled back."
        message = f"{error.findings[0].message} {result}"
        return [Finding("no_way_back", message, "Change the profile in one run, and the rest in the next.")]
    return []


def _check_default(node: NodePlan, profile: str, release: Release) -> list[Finding]:
    if profile == DISABLED:
        return []
    if profile == "all-enabled" or not profile.startswith("all-"):
        message = f"The operator's default config has no profile {profile} that makes MIG devices."
        raise _unavailable(message, f"Choose one such as all-1g.10gb, or {OWN_CONFIG}.")
    for gpu in sorted(set(node.gpus)):
        if profiles.lacks_mig(gpu):
            raise _unavailable(f"{profile} is for all GPUs, but {gpu} has no MIG.", f"For the others, {OWN_CONFIG}.")
        if not (model := profiles.MODELS.get(gpu)):
            continue
        if profile not in model.profiles:
            fix = f"Set gpu_sharing_mig_profile to one of {', '.join(sorted(model.profiles))}, or {OWN_CONFIG}."
            raise _unavailable(f"The {model.name} ({gpu}) has no profile {profile}.", fix)
        if (first := profiles.first_release(gpu, profile, release)) > release:
            message = f"The default MIG config of operator {releases.name(release)} lacks it for the {model.name}."
            fix = f"Set gpu_operator_version to {releases.name(first)} or later, or {OWN_CONFIG}."
            raise _unavailable(f"{profile}: {message}", fix)
    if profiles.by_default(profile, node.gpus):
        return []
    message = f"The model of these nodes' GPUs is not known here, so {profile} cannot be checked beforehand."
    return [Finding("mig_unchecked", message, "A canary tries it. Set gpu_verify_allocatable to check the count.")]


def _check_maintenance(node: NodePlan, profile: str) -> list[Finding]:
    if not node.after_chart:
        message = f"The MIG profile {profile} needs a drain, so this role alone does not apply it."
        return [Finding("options_ignored", message, "Run site.yml.")]
    if not node.mig:
        message = f"These nodes cannot get both a new owner of their driver and the MIG profile {profile} in one run."
        raise _unavailable(message, "Run once without gpu_sharing_mig_profile.")
    return []


def _require_usable(node: NodePlan, profile: str, found: Setup) -> None:
    """By the rules of internal/rm/device_map.go in NVIDIA/k8s-device-plugin."""
    parts = resources.layouts(node, profile, found) or []
    kinds = resources.kinds(parts)
    if set(kinds) == {GPU} or profile == DISABLED:
        return
    if parts and not all(part is None or any(part.values()) for part in parts):
        raise _unavailable(f"{profile} leaves a GPU in MIG mode without devices.", "Give it mig-devices.")
    is_uneven = len(kinds) > 1 or (profile == "all-balanced" and not found.mig_map)
    if found.strategy == "none" or (found.strategy == "single" and is_uneven):
        message = f"The device plugin cannot offer the devices of {profile} under the MIG strategy {found.strategy}."
        fix = "Set mig.strategy to mixed in gpu_operator_values. It is one value for the cluster."
        raise _unavailable(message, fix)
    if found.strategy == "mixed" and (node.sharing.get("replicas") or 1) > 1 and GPU not in kinds:
        message = f"gpu_sharing_replicas shares {GPU}, and under the mixed strategy {profile} leaves none."
        raise _unavailable(message, "Unset it, and slice the MIG resources in a devicePlugin.config of your own.")
