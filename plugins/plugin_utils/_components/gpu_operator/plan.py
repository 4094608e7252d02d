"""The cluster's part of the plan: the chart's values, and labels.

It counts every GPU node in the cluster, so that --limit or an unreachable host cannot flip a cluster-wide value.
"""

from __future__ import annotations

from collections import Counter

from ..._model import chart_values
from ..._model.facts import Cluster
from ..._model.findings import Finding, Verdict
from ..._model.node_marks import DEPLOY_LABELS
from ..._model.node_plan import NodePlan
from ..._platforms import features, immutable
from ..._settings.settings import Settings
from .. import device_plugin, unread
from ..release_spec import OPERATOR, PINNED_VERSION, GpuRelease, chart_version, gpu_chart
from ..sharing import slicing
from ..unread import Asked
from . import cdi, driver_pods, ignored, neighbours, operator_driver, opt_outs, rejoin


def plan(settings: Settings, cluster: Cluster, in_run: list[NodePlan], left_out: dict[str, Asked]) -> GpuRelease:
    """`left_out` has each Node whose host is in the inventory but not in this run."""
    joined = [node for node in in_run if node.node]
    result = GpuRelease(component=OPERATOR, release=gpu_chart(settings, OPERATOR), values_setting="gpu_operator_values")
    result.blockers += _shared_nodes(joined)
    # A play on a host that is no Node speaks for all the Nodes.
    for_all = None if joined or settings.driver_source == "auto" else Asked.by(settings)
    planned = {node.node for node in joined}
    for name, found in cluster["nodes"].items():
        if name not in planned and (name in left_out or features.shows_gpu(found)):
            role = "left out" if name in left_out else "stranger"
            result.bystanders.append(unread.assume(name, found, cluster, left_out.get(name, for_all), role))
    fleet = joined + result.bystanders
    result.features, contradictions = features.expect_all(cluster, fleet)

    managed = joined + [node for node in result.bystanders if node.name in left_out or not joined]
    if device_plugin.is_needed(cluster, managed, fleet, result.features):
        device_plugin.plan(result, settings, cluster, joined or [node for node in managed if node.driver["source"]])
        slicing.plan(result, settings, cluster, joined)
        result.blockers += device_plugin.without_operator(fleet, immutable.before_operator(fleet, result.features))
    else:
        result.warnings += contradictions
        device_plugin.plan_removal(result, settings, cluster)
        _plan_operator(result, settings, cluster, joined, for_all)
    result.warnings += ignored.of_other_chart(settings, result.component)
    rejoin.plan(result, cluster, joined)
    return result


def _plan_operator(
    result: GpuRelease, settings: Settings, cluster: Cluster, joined: list[NodePlan], for_all: Asked | None
) -> None:
    fleet = joined + result.bystanders
    installed = cluster["installed_version"] or PINNED_VERSION
    result.chart_version = chart_version(settings.operator_version, settings.operator_chart, installed)
    result.blockers += _other_release(settings, cluster)
    # Before the first install nothing marks a Node as having a GPU, and the play's own word is all there is.
    expected = [NodePlan("", driver=vars(for_all))] if for_all and for_all.source == "operator" else []
    enabled = {
        part: bool(expected) or any(opt_outs.source(node, part) == "operator" for node in fleet)
        for part in DEPLOY_LABELS
    }
    result.compute({part: {"enabled": is_on} for part, is_on in enabled.items()})
    # helm_release applies the CRDs itself, and the chart's hook would only add an image pull that can fail.
    result.compute({"operator": {"upgradeCRD": False}})
    result.compute(*operator_driver.decide(settings, cluster, fleet + expected, result.features))
    result.compute(*driver_pods.decide(settings, cluster, fleet + expected, result))
    result.compute(*neighbours.decide(settings, cluster, joined, fleet))
    result.compute(*immutable.decide(joined, fleet, result.features))
    if not (expected or joined or any(node.driver["source"] for node in fleet)):
        result.compute(*immutable.decide_unread(cluster, result.features))
    must_be_off, blockers = cdi.decide(settings, cluster, fleet)
    result.compute({"cdi": {"enabled": False}} if must_be_off else {}, Verdict(blockers))
    if features.lacking_version(result.features):
        result.compute({"extraObjects": [features.VERSION_RULE]})
    result.admit_privileged_pods(cluster["namespace_labels"])
    opt_outs.plan(result, settings, cluster, joined, enabled)
    slicing.plan(result, settings, cluster, joined)
    has_host_toolkit = not enabled["toolkit"] or any(node.toolkit["source"] not in (None, "operator") for node in fleet)
    result.blockers += chart_values.conflicts(settings.operator_values, result.computed_values, has_host_toolkit)
    result.warnings += ignored.of_operator(settings, result, fleet)
    if joined and (strangers := [node.name for node in result.bystanders if node.driver["source"] is None]):
        supply = "get the operator's driver" if enabled["driver"] else "get no driver"
        message = f"These GPU nodes are not in gpu_nodes and offer no GPU. They will {supply}."
        result.warnings.append(Finding("unmanaged_nodes", message, "Add them to gpu_nodes.", strangers))


def _other_release(settings: Settings, cluster: Cluster) -> list[Finding]:
    policy = cluster["policy"]
    # olm/review.py judges a subscription.
    if not policy or ((cluster["olm"] or {}).get("is_installed") and not policy["release"]):
        return []
    namespace, release = policy["namespace"], policy["release"]
    if (namespace, release) == (settings.operator_namespace, settings.operator_release):
        return []
    if not release:
        message = f"The ClusterPolicy {policy['name']} was not installed by Helm."
        fix = (
            "Drain the GPU nodes and then remove that operator, as its drivers and toolkits go with it. "
            f"{neighbours.HOSTS_ALONE}"
        )
        return [Finding("operator_conflict", message, fix)]
    message = f"The GPU Operator is already installed as {namespace}/{release}."
    fix = f"To take it over, set gpu_operator_namespace={namespace} and gpu_operator_release={release}."
    return [Finding("operator_conflict", message, fix)]


def _shared_nodes(joined: list[NodePlan]) -> list[Finding]:
    return [
        Finding("node_ambiguous", f"{count} hosts match the Node {name}.", "Set gpu_node_name for each.", [name])
        for name, count in Counter(node.name for node in joined).items()
        if count > 1
    ]
