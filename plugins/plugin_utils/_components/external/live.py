"""The operator that its owner has applied, in the terms of a chart."""

from __future__ import annotations

from dataclasses import replace

from ....module_utils._kube.gpu_stack import cuda_sample
from ....module_utils._kube.preview import driver_version
from ..._model.facts import Cluster, Policy, Preview
from ..._model.findings import Finding
from ..._model.node_plan import NodePlan
from ..._platforms import features
from ..._settings.settings import Settings
from ..release_spec import DEVICE_PLUGIN, GpuRelease


def running(settings: Settings, cluster: Cluster | None) -> Policy | None:
    return cluster["policy"] if cluster and settings.is_external else None


def in_force(settings: Settings, cluster: Cluster | None) -> Settings:
    """With the running operator's values in place of the inventory's."""
    if not (policy := running(settings, cluster)):
        return settings
    return replace(settings, operator_values=policy["values"], allocation="device_plugin", operator_version=None)


def awaits_release(settings: Settings, cluster: Cluster | None) -> bool:
    if not (cluster and settings.is_external) or cluster["is_saved"]:
        return False
    return not (cluster["policy"] or any(DEVICE_PLUGIN in node["operands"] for node in cluster["nodes"].values()))


def preview(cluster: Cluster, policy: Policy, desired: GpuRelease) -> Preview:
    """The running operator, as if a chart had just rendered it."""
    version, kind = cluster["installed_version"] or "", "GPUCluster" if policy.get("is_dra") else "ClusterPolicy"
    spec = {"apiVersion": "nvidia.com/v1", "kind": kind, "metadata": {"name": policy["name"]}, "spec": policy["values"]}
    objects = [spec, *filter(None, [policy.get("deployment")])]
    lacking = (name for name, labels in desired.features.items() if features.lacking_version({name: labels}))
    if all(features.VERSION_ID in cluster["nodes"][name]["labels"] for name in lacking):
        objects.append(features.VERSION_RULE)
    return {
        "version": version,
        "app_version": version,
        "sha256": None,
        "values": policy["values"],
        "objects": objects,
        "driver_changes": [],
        "unserved": [],
        "needs": [],
        "steps": [],
        "dropped_fields": [],
        "without_pull_secret": [],
        "lost_values": [],
        "has_policy": True,
        "driver_version": driver_version([*objects, *cluster["other_inputs"]]),
        "runtime_class": None if policy.get("is_dra") else cuda_sample.runtime_class(spec, version),
    }


def leave_values_to_owner(plan: NodePlan, settings: Settings, cluster: Cluster | None) -> None:
    if not (cluster and plan.node and running(settings, cluster)):
        return
    node = cluster["nodes"][plan.node]
    if node["allocatable"] and "toolkit" in node["operands"]:
        # They work for this host as they are.
        plan.warnings += [found for found in plan.blockers if found.code == "toolkit_env"]
        plan.blockers = [found for found in plan.blockers if found.code != "toolkit_env"]
    plan.blockers, plan.warnings = reworded(plan.blockers), reworded(plan.warnings)


def reworded(found: list[Finding]) -> list[Finding]:
    """No setting of ours changes the running operator."""
    changes = {"gpu_operator_values": "its owner's values", "gpu_operator_version": "the chart's version"}
    return [finding.reworded(changes) for finding in found]
