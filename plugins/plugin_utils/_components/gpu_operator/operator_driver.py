"""The values for the operator's own driver, and what a change to it does to the nodes that run it."""

from __future__ import annotations

from ....module_utils._shared.steps import Step, step
from ..._images.labels import UNKNOWN
from ..._images.releases import HAS_KERNEL_MODULE_TYPE, Release
from ..._images.uses import Use
from ..._model import hardware
from ..._model.chart_values import ChartValues, lookup
from ..._model.facts import Cluster, ClusterNode, Preview
from ..._model.findings import Finding, Verdict, some
from ..._model.node_marks import DRIVER_VERSION_LABEL
from ..._model.node_plan import NodePlan
from ..._platforms import features
from ..._settings.settings import Settings

POOLS = "driver.nvidiaDriverCRD.enabled"


def _served(fleet: list[NodePlan]) -> list[NodePlan]:
    return [node for node in fleet if node.driver["source"] == "operator"]


def _running(cluster: Cluster) -> list[str]:
    return [name for name, node in cluster["nodes"].items() if "driver" in node["operands"]]


def decide(
    settings: Settings, cluster: Cluster, fleet: list[NodePlan], expected: dict[str, features.Labels]
) -> tuple[ChartValues, Verdict]:
    driver: ChartValues = {}
    verdict, served = Verdict(), _served(fleet)
    if not served:
        return {}, verdict
    for key, value_name in {"version": "version", "kernel_module": "kernelModuleType"}.items():
        asked = {node.driver[key] for node in served} - {None, "auto"}
        if len(asked) > 1:
            message = f"The operator runs one driver, but gpu_driver_{key} differs between its nodes."
            names = [node.name for node in served if node.name]
            verdict.blockers.append(Finding("mixed_operator_drivers", message, "Give them one value.", names))
        elif asked:
            driver[value_name] = asked.pop()
        elif value_name in cluster["installed_driver"] and not lookup(settings.operator_values, f"driver.{value_name}"):
            driver[value_name] = cluster["installed_driver"][value_name]
    if _takes_pools(settings, cluster, expected):
        driver["nvidiaDriverCRD"] = {"enabled": True}
        if cluster["is_saved"] and (running := _running(cluster)):
            message = "The GPU nodes run several systems, so the plan has one NVIDIADriver pool for each."
            fix = "Unless the cluster already has pools, that restarts the drivers of these nodes. Drain them first."
            verdict.warnings.append(Finding("drivers_restart", message, fix, running))
    return {"driver": driver}, verdict


def _takes_pools(settings: Settings, cluster: Cluster, expected: dict[str, features.Labels]) -> bool:
    """Running drivers move into pools, or out of them, only when the user's values say so."""
    policy = cluster["policy"]
    if lookup(settings.operator_values, POOLS) is not None:
        return False
    if policy and (policy["pools"] or _running(cluster)):
        return policy["pools"]
    has_no_suffix = any(
        "sha256:" in str(lookup(settings.operator_values, f"driver.{key}")) for key in ("version", "image")
    )
    # The ClusterPolicy takes its one OS tag from any GPU node, even one that is opted out of its driver.
    return not has_no_suffix and len(set(map(features.system, expected.values())) - {UNKNOWN}) > 1


def flips(uses: list[Use], cluster: Cluster, expected: dict[str, features.Labels]) -> list[Finding]:
    """A node that could get the image of more than one system."""
    tags: dict[tuple[str, str], set[str]] = {}
    for use in uses:
        for name in use.nodes if use.os_tag is not None else ():
            tags.setdefault((name, use.component), set()).add(use.os_tag or "none")
    flipping = {key: found for key, found in tags.items() if len(found) > 1}
    if not flipping:
        return []
    names = list(dict.fromkeys(name for name, _component in flipping))
    message = (
        "The ClusterPolicy has one OS tag, which it takes from any GPU node, so the driver's image would flip between "
        f"{' and '.join(sorted(set().union(*flipping.values())))}."
    )
    if running := [name for name in _running(cluster) if name in expected]:
        established = {features.system(expected[name]) for name in running}
        newcomers = [name for name, labels in expected.items() if features.system(labels) not in established]
        message += f" {some(newcomers) or 'Each flip'} would restart the drivers of {some(running)}."
    fix = (
        f"Set {POOLS} to true in gpu_operator_values for one pool per system, which restarts running drivers once. "
        "Or give all GPU nodes one system, or host drivers."
    )
    return [Finding("mixed_operator_drivers", message, fix, names)]


def restarts(uses: list[Use], cluster: Cluster, fleet: list[NodePlan], preview: Preview) -> dict[str, Step]:
    """Each node whose driver the operator will replace by itself, also outside --limit, and that step."""
    planned: dict[str, list[str]] = {}
    for use in uses:
        for name in use.nodes if use.component == "driver" else ():
            planned.setdefault(name, []).append(use.ref)
    running = (cluster["nodes"][node.name] for node in _served(fleet))
    steps = {
        node["name"]: _restart(node, planned.get(node["name"], []), preview)
        for node in running
        if "driver" in node["operands"]
    }
    return {name: found.causing("drain") for name, found in steps.items() if found}


def _restart(node: ClusterNode, planned: list[str], preview: Preview) -> Step | None:
    live, version = node["driver_image"], str(preview["driver_version"])
    moving = "the operator evicts GPU pods and moves its driver from {old} to {new}"
    if live and planned and live not in planned:
        return step("operator_moves_driver", moving, old=live, new=planned[0])
    if preview["driver_changes"]:
        wording = "the operator evicts GPU pods and restarts its driver, for the change of {fields:3}"
        return step("operator_restarts_driver", wording, fields=preview["driver_changes"])
    # All that a saved Node shows is gpu-feature-discovery's label.
    labelled = None if live else node["labels"].get(DRIVER_VERSION_LABEL)
    if labelled and version[:1].isdecimal() and not f"{labelled}.".startswith(f"{version}."):
        return step("operator_moves_driver", moving, old=labelled, new=version)
    return None


def ignored_flavour(release: Release, preview: Preview) -> list[Finding]:
    driver = preview["values"].get("driver") or {}
    is_asked = driver.get("kernelModuleType") == "open" and not driver.get("useOpenKernelModules")
    if release in HAS_KERNEL_MODULE_TYPE or not is_asked:
        return []
    message = "Open modules are asked for, but operators before v25.3.0 ignore driver.kernelModuleType."
    return [Finding("values_conflict", message, "Set driver.useOpenKernelModules to true in gpu_operator_values.")]


def misfits(version: str | None, cluster: Cluster, fleet: list[NodePlan]) -> list[Finding]:
    """Nodes whose GPUs or settings the chart's driver does not suit."""
    branch, found = str(version).partition(".")[0], []
    for node in _served(fleet) if branch.isdecimal() else ():
        if node.driver["branch"] not in (None, branch):
            message = f"gpu_driver_branch is {node.driver['branch']}, but the operator's is {version}."
            found.append(Finding("driver_unsuitable", message, "Set gpu_driver_version.", [node.name]))
        elif node.gpus:
            try:
                hardware.choose(node.gpus, branch, node.driver["kernel_module"] or "auto", _version_on(cluster, node))
            except hardware.NoDriver as error:
                message = f"The operator's driver {version} does not fit: {error}."
                found.append(Finding("driver_unsuitable", message, "Set gpu_driver_version.", [node.name]))
    return found


def _version_on(cluster: Cluster, node: NodePlan) -> str | None:
    """The operator's module is not loaded while its pod restarts."""
    has_pod = "driver" in cluster["nodes"][node.name]["operands"]
    return node.found_driver or (cluster["policy"]["driver_version"] if has_pod and cluster["policy"] else None)
