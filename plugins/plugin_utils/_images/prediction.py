"""Every image that a rendered chart leads to on the given nodes, and what stands in the operator's way."""

from __future__ import annotations

from collections.abc import Container, Iterable, Iterator, Mapping
from dataclasses import replace
from typing import Any

from . import driver_pools, driver_resources, gpu_cluster, labels, naming, policy, policy_drivers, releases, workloads
from .cluster import Cluster, Node, Section, entries, is_on, names, section, strings
from .naming import Source
from .releases import Release
from .uses import Prediction, Refused, Use


def predict(objects: list[dict[str, Any]], operator_version: str) -> Prediction:
    cluster = Cluster(objects, releases.parse(operator_version) or releases.OLDEST)
    parts = list(_until_refused(_operands(cluster, operator_version)))
    operands = [use for part in parts for use in part.uses]
    problems = list(dict.fromkeys(problem for part in parts for problem in part.problems))
    if not operands:
        problems = [replace(each, deploys_nothing=each.code != "driver_toolkit_missing") for each in problems]
    return Prediction(_merged([*workloads.uses(cluster), *operands]), problems)


def driver_image(node_labels: Section, operator_version: str, values: Section) -> str:
    """What a cluster of this one node is asked to pull, given the chart's `driver` values. Raises Refused."""
    release = _covered(operator_version)
    node = Node("", strings(node_labels))
    precompiled = is_on(values, "usePrecompiled")
    if precompiled:
        policy_drivers.check_kernels([node])
    kernel = node.labels[labels.KERNEL] if precompiled else None

    if is_on(section(values, "nvidiaDriverCRD")) or is_on(values, "useNvidiaDriverCRD"):
        driver = driver_resources.Driver("default", values, release)
        if problem := driver_pools.passed_over(driver, node) or releases.os_problem(node.labels, release):
            raise Refused(problem)
        return driver.tagged(driver.main, releases.os_tag(node.labels, release) or "", kernel).ref

    tags, unreadable = policy_drivers.os_tags([node], release)
    if unreadable:
        raise Refused(*unreadable)
    use = policy_drivers.driver_use(Source("driver", "driver", values), release, {}, kernel)
    return naming.with_os_tag(use, tags[0]).ref


def _covered(operator_version: str) -> Release:
    release = releases.parse(operator_version)
    if release is None or release < releases.OLDEST:
        raise Refused.because(
            "operator_incompatible",
            f"Images are predicted for the GPU Operator's releases from {releases.name(releases.OLDEST)} on, and "
            f"{operator_version!r} is not one of them.",
            f"Set gpu_operator_version to a release such as {releases.name(releases.NEWEST)}.",
        )
    return release


def _operands(cluster: Cluster, operator_version: str) -> Iterator[Prediction]:
    """A refusal here stops everything. Past those, each resource has a controller of its own."""
    release = _covered(operator_version)
    drivers = driver_resources.drivers(cluster)
    for driver in drivers:
        driver_resources.check_schema(driver)
    _check_cluster(cluster)

    if cluster.policy is not None:
        spec = cluster.policy
        yield from _until_refused(policy.predict(cluster, spec), _new_sections(cluster, spec, naming.VARIABLES))
    elif cluster.gpu_cluster is not None and release in releases.HAS_GPU_CLUSTER:
        yield from gpu_cluster.predict(cluster, cluster.gpu_cluster)
        yield from _new_sections(cluster, cluster.gpu_cluster, gpu_cluster.SECTIONS)
    elif drivers:
        raise Refused.because(
            "values_invalid",
            "There is an NVIDIADriver but no ClusterPolicy, without which the operator deploys no driver.",
            "Include the chart's ClusterPolicy.",
        )
    if drivers:
        _check_pools_are_on(cluster)
        for driver, nodes in driver_resources.assign(cluster, drivers):
            yield from _until_refused(driver_pools.predict(cluster, driver, nodes))


def _check_cluster(cluster: Cluster) -> None:
    history = entries(section(cluster.cluster_version, "status").get("history"))
    if cluster.openshift and not any(entry.get("state") == "Completed" for entry in history):
        raise Refused.because(
            "operator_incompatible",
            "The ClusterVersion has no completed entry in status.history, and the operator does not start without.",
            "Wait for the cluster's installation to finish.",
        )
    if cluster.policy is not None and cluster.gpu_cluster is not None and cluster.release in releases.HAS_GPU_CLUSTER:
        raise Refused.because(
            "values_invalid",
            "There is both a ClusterPolicy and a GPUCluster, so the operator labels no node.",
            "In gpu_operator_values, leave only one of clusterPolicy.deployCR and gpuCluster.deployCR true.",
        )


def _check_pools_are_on(cluster: Cluster) -> None:
    if cluster.policy is None or cluster.release not in releases.POOLS_NEED_POLICY_SWITCH:
        return
    if not is_on(section(cluster.policy, "driver"), "useNvidiaDriverCRD"):
        raise Refused.because(
            "values_invalid",
            "There is an NVIDIADriver, but the ClusterPolicy does not use those, so the operator ignores it.",
            "Set driver.nvidiaDriverCRD.enabled to true in gpu_operator_values, or remove the NVIDIADriver.",
        )


def _new_sections(cluster: Cluster, spec: Section, known: Container[str]) -> Iterator[Prediction]:
    """A release newer than our rules may have operands that they do not know. Any GPU node might run those."""
    if cluster.release <= releases.NEWEST or not cluster.gpu_nodes:
        return
    nodes = names(node for node in cluster.gpu_nodes if node.labels.get(labels.OPERANDS) != "false")
    sources = [Source(key, key, values) for key, values in spec.items() if isinstance(values, Mapping)]
    new = [each for each in sources if each.setting not in known and is_on(each.values) and all(each.parts)]
    yield Prediction([each.use(cluster.release, {}, nodes) for each in new], [])


def _until_refused(*steps: Iterable[Prediction]) -> Iterator[Prediction]:
    try:
        for step in steps:
            yield from step
    except Refused as refusal:
        yield Prediction([], list(refusal.problems))


def _merged(uses: list[Use]) -> list[Use]:
    """Several DaemonSets run the validator, and several pools the driver manager."""
    nodes: dict[Use, set[str]] = {}
    for use in uses:
        nodes.setdefault(replace(use, nodes=()), set()).update(use.nodes)
    return [replace(use, nodes=tuple(sorted(found))) for use, found in nodes.items()]
