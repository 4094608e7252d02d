"""Talos and OKD, whose drivers are part of the system's image."""

from __future__ import annotations

from ...module_utils._shared.versions import numbers
from .._model.chart_values import ChartValues
from .._model.facts import Cluster, ClusterNode
from .._model.findings import Blocked, Finding, Verdict
from .._model.node_plan import NodePlan
from .._settings.settings import Settings
from . import coreos, features
from .node_lookup import not_in_cluster

# Sidero's guide and its integration test. Earlier Talos has no /usr/bin/nvidia-smi, so the validator never passes.
TALOS_WITH_OPERATOR = (1, 13)
OPERATOR_FOR_TALOS = (26, 3, 1)
TALOS_DRIVER_DIR = "/usr/local"
PLATFORMS = ("talos", "okd")
USE_EXTENSIONS = "Leave gpu_driver_source at auto, which adds NVIDIA's system extensions to the node's Talos schematic."


def platform(node: ClusterNode, expected: features.Labels) -> str | None:
    if expected.get(features.ID) == "talos":
        return "talos"
    return "okd" if coreos.identify(node, expected) else None


def platform_of_host(
    settings: Settings, scope: list[str], cluster: Cluster | None, node: ClusterNode | None
) -> str | None:
    """None for a host that is logged in to. Raises Blocked where the settings and the cluster disagree."""
    asked = settings.driver_source if settings.driver_source in PLATFORMS else None
    told = asked or (scope[0] if scope in (["talos"], ["okd"]) else None)
    if not cluster:
        if told == "okd" and not settings.cluster_enabled:
            message = "OKD nodes are changed through the cluster's API, and gpu_cluster_enabled is false."
            raise Blocked(Finding("bad_setting", message, "Leave it true."))
        return told
    if not node:
        if told:
            raise Blocked(not_in_cluster(cluster, settings.node_name or "the host"))
        return None
    found = platform(node, features.expect(cluster, node, {})[0])
    if asked and found != asked:
        message = f"gpu_driver_source is {asked}, but the Node runs {node['os_image'] or 'an unknown system'}."
        raise Blocked(Finding("bad_setting", message, "Leave it at auto."))
    return found


def may_lack_ssh(cluster_failed: bool, cluster: Cluster | None, node: ClusterNode | None) -> tuple[str, str] | None:
    """Why a host that refuses the login may be a Talos or OKD node that was not recognised, and the fix."""
    if cluster_failed:
        return "The cluster could not be asked whether this is Talos or OKD, which need no login.", "Reach it first."
    nodes = cluster["nodes"].values() if cluster and not node else ()
    if cluster and any(platform(found, features.expect(cluster, found, {})[0]) for found in nodes):
        return "Talos and OKD need no login, but no Node has this name or address.", "Set gpu_node_name."
    return None


def _talos_release(expected: features.Labels) -> tuple[int, ...]:
    return numbers(expected.get(features.VERSION_ID, ""), 2)


def is_before_operator(expected: features.Labels) -> bool:
    return expected.get(features.ID) == "talos" and _talos_release(expected) < TALOS_WITH_OPERATOR


def _with_extensions(nodes: list[NodePlan], expected: dict[str, features.Labels]) -> list[str]:
    talos = (node for node in nodes if expected[node.name].get(features.ID) == "talos")
    return [node.name for node in talos if node.driver["source"] not in ("operator", None)]


def before_operator(nodes: list[NodePlan], expected: dict[str, features.Labels]) -> list[str]:
    return [name for name in _with_extensions(nodes, expected) if is_before_operator(expected[name])]


def _with_operator(nodes: list[NodePlan], expected: dict[str, features.Labels]) -> list[str]:
    return [name for name in _with_extensions(nodes, expected) if _talos_release(expected[name]) >= TALOS_WITH_OPERATOR]


def decide(
    in_run: list[NodePlan], fleet: list[NodePlan], expected: dict[str, features.Labels]
) -> tuple[ChartValues, Verdict]:
    verdict = Verdict()
    for node in in_run:
        if node.driver["source"] == "operator" and expected[node.name].get(features.ID) == "talos":
            message = (
                "The operator's driver cannot run on Talos, which takes kernel modules only from system extensions."
            )
            verdict.blockers.append(Finding("operator_incompatible", message, USE_EXTENSIONS, [node.name]))
    for name in before_operator(in_run, expected):
        message = (
            f"The cluster has the GPU Operator, whose validator cannot pass on {features.system(expected[name])} with "
            "any values. That Talos needs the standalone device plugin, and a cluster gets one or the other."
        )
        fix = "Upgrade the node to Talos 1.13, take it out of gpu_nodes, or uninstall the operator."
        verdict.blockers.append(Finding("operator_incompatible", message, fix, [name]))
    names = _with_operator(fleet, expected)
    if not names:
        return {}, verdict
    if any(node.driver["source"] == "operator" for node in fleet):
        message = f"Talos needs hostPaths.driverInstallDir={TALOS_DRIVER_DIR}, and the operator's driver its default."
        fix = "It is one value for the cluster, so give the other nodes host drivers: gpu_driver_source=host."
        return {}, Verdict([*verdict.blockers, Finding("operator_incompatible", message, fix, names)])
    return {"hostPaths": {"driverInstallDir": TALOS_DRIVER_DIR}}, verdict


def decide_unread(cluster: Cluster, expected: dict[str, features.Labels]) -> tuple[ChartValues, Verdict]:
    """For a play on no Node, before any offers a GPU. Whichever has one runs Talos, if all the candidates do."""
    if {labels.get(features.ID) for labels in expected.values()} != {"talos"}:
        return {}, Verdict()
    if not all(map(is_before_operator, expected.values())):
        return {"hostPaths": {"driverInstallDir": TALOS_DRIVER_DIR}}, Verdict()
    message = "The GPU Operator's validator cannot pass on Talos before 1.13, and nothing shows which nodes have a GPU."
    fix = "Run this on the GPU nodes, as gpu_nodes. They get the standalone device plugin, and need no login."
    return {}, Verdict([] if cluster["policy"] else [Finding("operator_incompatible", message, fix, list(expected))])


def too_old_for_talos(
    release: tuple[int, int, int], in_run: list[NodePlan], expected: dict[str, features.Labels]
) -> list[Finding]:
    names = _with_operator(in_run, expected)
    if not names or release >= OPERATOR_FOR_TALOS:
        return []
    message = "The GPU Operator works on Talos only from v26.3.1."
    return [Finding("operator_incompatible", message, "Set gpu_operator_version to that or a later release.", names)]
