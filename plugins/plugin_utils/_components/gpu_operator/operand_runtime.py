"""Whether the operator's pods reach the GPUs under the nodes' runtime. From controllers/object_controls.go."""

from __future__ import annotations

from ....module_utils._kube.gpu_stack import cuda_sample
from ....module_utils._kube.nodes import progress
from ..._images import releases
from ..._images.releases import Release
from ..._model.chart_values import lookup
from ..._model.facts import Cluster, ClusterNode, Preview
from ..._model.findings import Finding, Verdict, some
from ..._model.node_plan import NodePlan
from ..._settings.settings import Settings

# Before this release no operand gets a RuntimeClass under CRI-O. From it on, they get one if CDI is on.
CRIO_CLASS_SINCE = (25, 10, 0)


def _runtimes(cluster: Cluster, fleet: list[NodePlan]) -> list[str]:
    return [cluster["nodes"][node.name]["runtime"] for node in fleet]


def _has_cdi(preview: Preview) -> bool:
    return any(found["kind"] == "ClusterPolicy" and lookup(found, "spec.cdi.enabled") for found in preview["objects"])


def class_for_pods(cluster: Cluster, fleet: list[NodePlan], preview: Preview) -> str | None:
    is_classless = cuda_sample.is_crio(_runtimes(cluster, fleet)) and not _has_cdi(preview)
    return None if is_classless else preview["runtime_class"]


def judge(settings: Settings, cluster: Cluster, fleet: list[NodePlan], preview: Preview, release: Release) -> Verdict:
    """A node outside the run gets a warning at most."""
    if not cuda_sample.is_crio(_runtimes(cluster, fleet)):
        return Verdict() if lookup(preview["values"], "cdi.nriPluginEnabled") else _mixed(cluster, fleet)
    verdict = Verdict()
    if release >= CRIO_CLASS_SINCE and _has_cdi(preview):
        return verdict
    when = "without CDI" if release >= CRIO_CLASS_SINCE else "before v25.10"
    message = (
        f"Under CRI-O, the operator {when} gives its pods no RuntimeClass. With the host's toolkit, "
        "they get no GPU unless nvidia is the default handler."
    )
    fix = "Set gpu_runtime_default=true for these nodes, or use v25.10 or later with CDI on."
    for plan in (plan for plan in fleet if plan.toolkit["source"] not in (None, "operator")):
        is_default = plan.nvidia_is_default
        # The layer is all that configures CRI-O there.
        if plan.toolkit["source"] == "okd":
            is_default = settings.runtime_default
        if is_default or _works_without_class(cluster, cluster["nodes"][plan.name]):
            continue
        finding = Finding("default_handler_needed", message, fix, [plan.name])
        if is_default is False and _is_in_run(plan):
            verdict.blockers.append(finding)
        elif not settings.runtime_default:
            verdict.warnings.append(finding)
    return verdict


def _is_in_run(plan: NodePlan) -> bool:
    return plan.role == "planned"


def _works_without_class(cluster: Cluster, node: ClusterNode) -> bool:
    """Then it has something that facts do not show, such as an OCI hook."""
    policy, installed = cluster["policy"], releases.parse(cluster["installed_version"] or "")
    is_classless = policy is not None and (not policy["cdi"] or (installed or CRIO_CLASS_SINCE) < CRIO_CLASS_SINCE)
    # In an unfinished change, we have paused its device plugin.
    return is_classless and (node["allocatable"] > 0 or progress.ANNOTATION in node["annotations"])


def _mixed(cluster: Cluster, fleet: list[NodePlan]) -> Verdict:
    """The operator has one runtime for the cluster, and containerd wins."""
    nodes = [(plan, cluster["nodes"][plan.name]) for plan in fleet]
    names = [
        plan.name
        for plan, node in nodes
        if _is_in_run(plan) and plan.toolkit["source"] == "operator" and node["runtime"].startswith(cuda_sample.CRIO)
    ]
    others = [plan.name for plan, node in nodes if node["runtime"].startswith(cuda_sample.CONTAINERD)]
    message = f"These nodes run CRI-O, but the operator's toolkit sets up only containerd, as {some(others)} run that."
    fix = "Give all GPU nodes one runtime, or set gpu_driver_source=host for these."
    return Verdict([Finding("unsupported_runtime", message, fix, names)] if names else [])
