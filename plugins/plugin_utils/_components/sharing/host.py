"""One node's sharing: what verification is to expect, and a change of MIG profile."""

from __future__ import annotations

import json
from collections.abc import Collection

from ....module_utils._kube.gpu_stack import mig
from ....module_utils._kube.gpu_stack.readiness import Expected
from ....module_utils._kube.gpu_stack.sharing_configs import PLUGIN_LABEL
from ....module_utils._shared.steps import Step, step
from ..._model.facts import Cluster, ClusterNode
from ..._model.findings import Blocked, Finding
from ..._model.node_marks import is_unfinished
from ..._model.node_plan import HOST_PARTS, MigChange, NodePlan
from ..._settings.settings import Settings
from . import profiles, resources, setup, slicing
from .setup import Setup


def is_changing(profile: str | None, node: ClusterNode) -> bool:
    return bool(profile and not mig.is_settled(node["labels"], node["annotations"], profile))


def plan(node: NodePlan, settings: Settings, cluster: Cluster | None, scope: Collection[str]) -> None:
    asked = settings.sharing
    if not cluster or not node.node:
        if (asked.mig_profile or asked.replicas) and not settings.cluster_enabled:
            message = "GPUs are shared through the cluster, so gpu_sharing_* has no effect without one."
            node.warnings.append(Finding("options_ignored", message, "Run again with gpu_cluster_enabled=true."))
        return
    live = cluster["nodes"][node.node]
    is_standalone = not cluster["policy"] and bool(
        cluster["device_plugin"]["installed_version"] or (settings.device_plugin_values and node.platform == "talos")
    )
    # site.yml may plan a host again during its maintenance, without the cluster's part.
    found = setup.read(settings, cluster, is_standalone, will_apply="cluster" in scope or set(HOST_PARTS) <= set(scope))
    replicas = found.replicas(slicing.label_for(asked.replicas, live["labels"].get(PLUGIN_LABEL), found))

    def expected(profile: str | None) -> Expected:
        return resources.expected(node, profile, replicas, found) if profile else None

    # An OKD node has no other maintenance in which it would be given back.
    is_cut_off = mig.RECORD in live["annotations"] or (node.platform == "okd" and is_unfinished(live))
    profile = asked.mig_profile or (live["labels"].get(mig.PROFILE) if is_cut_off else None)
    node.allocatable = settings.verify_allocatable or expected(profile or applied(live))
    # Only site.yml has the pass that drains for it.
    if node.after_chart or not {"cluster", "driver"} <= set(scope):
        return
    if not profile or not (is_cut_off or is_changing(profile, live)):
        return
    try:
        previous = _previous(live)
    except Blocked as error:
        node.blockers += error.findings
        return
    steps, may_reboot = _steps(node, settings, found, profile, previous)
    node.mig = MigChange(profile, previous, expected(previous), may_reboot, steps)


def applied(live: ClusterNode) -> str | None:
    """None for a profile that the manager has not applied, which says nothing about the GPUs."""
    profile = live["labels"].get(mig.PROFILE) or mig.DISABLED
    return profile if profile == mig.DISABLED or live["labels"].get(mig.STATE) == "success" else None


def _previous(live: ClusterNode) -> str:
    if mig.RECORD not in live["annotations"]:
        return applied(live) or mig.DISABLED
    try:
        record = json.loads(live["annotations"][mig.RECORD])
        if record["format"] <= mig.RECORD_FORMAT:
            return str(record["previous"])
    except (ValueError, KeyError, TypeError):
        pass
    message = f"The Node's annotation {mig.RECORD} is damaged, or from a newer release of this collection."
    raise Blocked(Finding("record_unreadable", message, "Upgrade gpufleet.nvidia, or delete it."))


def _steps(node: NodePlan, settings: Settings, found: Setup, profile: str, previous: str) -> tuple[list[Step], bool]:
    """And whether we may have to reboot the node."""

    def modes(name: str) -> object:
        parts = resources.layouts(node, name, found)
        return [part is not None for part in parts] if parts else name

    switches = modes(profile) != modes(previous)
    resets = switches and any(map(profiles.needs_reset, node.gpus))
    # The manager's own reboot comes after any failed switch, on any GPU.
    by_manager = switches and found.manager_reboots
    by_us = resets and not by_manager and not node.platform
    change = step("change_mig", "change the MIG profile from {old} to {new}", old=previous, new=profile)
    again = step("reapply_mig", "apply {new} again", new=profile)
    steps = [(again if previous == profile else change).causing("drain")]
    if by_us or by_manager:
        steps.append(step("reboot_for_mig", "reboot if the GPUs cannot be reset").causing("reboot"))
        if not settings.allow_reboot:
            message = f"{profile} switches the GPUs' MIG mode, which takes a reboot if they cannot be reset."
            node.blockers.append(Finding("reboot_needed", message, "Set gpu_allow_reboot=true."))
    elif resets:
        message = f"{profile} switches the GPUs' MIG mode, which fails if they cannot be reset, as in a VM."
        fix = 'There, add {name: WITH_REBOOT, value: "true"} to migManager.env in gpu_operator_values.'
        node.warnings.append(Finding("mig_unchecked", message, fix))
    return steps, by_us
