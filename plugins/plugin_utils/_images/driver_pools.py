"""An NVIDIADriver's DaemonSets: one for each pool of like nodes (internal/state/nodepool.go and driver.go)."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, replace

from . import config_paths, driver_toolkit, labels, placement, releases
from .cluster import Cluster, Node, by_problem, grouped, names
from .driver_resources import Driver
from .uses import Prediction, Problem, Refused, Use


@dataclass(frozen=True)
class Pool:
    system: str
    # What the DaemonSet's selector asks of VERSION_ID.
    version: str
    os_tag: str
    kernel: str | None
    build: str | None

    @property
    def name(self) -> str:
        """The operator keeps the first pool that it meets of each name."""
        if self.build is not None:
            return self.build
        kernel = re.sub(r"(x86_64|aarch64)(_64k)?", "", self.kernel or "").replace("_", ".").removesuffix(".").lower()
        return f"{self.os_tag}-{kernel}" if kernel else self.os_tag

    def __str__(self) -> str:
        return " ".join(filter(None, (self.system, self.version, self.kernel)))


def predict(cluster: Cluster, driver: Driver, nodes: list[Node]) -> Iterator[Prediction]:
    driver.check()
    operand = "vgpu-manager" if driver.manages_vgpu else "driver"
    labelled = [node for node in nodes if not passed_over(driver, node)]
    pools = _pools(cluster, driver, labelled)
    config_paths.check(driver.main, cluster.release, [node for members in pools.values() for node in members])

    # Without a pool old releases report an error, whether or not the nodes want a driver.
    fatal = not pools and cluster.release in releases.NEEDS_A_POOL
    wanting = nodes if fatal else placement.selected(cluster, operand, nodes)
    yield Prediction([], by_problem(wanting, lambda node: passed_over(driver, node)))
    if fatal and not nodes:
        raise Refused.because(
            "values_invalid",
            f"{driver.title} selects no GPU node, which GPU Operator {releases.name(cluster.release)} reports as "
            "an error.",
            "Correct its nodeSelector, or remove it.",
        )

    pods = {pool: placement.selected(cluster, operand, members) for pool, members in pools.items()}
    broken = [pool for pool in pools if _cannot_render(cluster, driver, pool)]
    # The others still count: a pass that ran before the operator had labelled those nodes leaves its DaemonSets.
    uses = [use for pool in pools if pool not in broken for use in _uses(cluster, driver, pool, names(pods[pool]))]
    # A pool whose nodes have all opted out loses its DaemonSet on every pass (cleanupStaleDriverDaemonsets).
    yield Prediction([use for use in uses if use.nodes], _shadowed(driver, pods))
    if cluster.openshift and not driver.precompiled:
        served = [node for members in pods.values() for node in members]
        yield driver_toolkit.predict(cluster, served, wanting)
    if broken:
        raise Refused.because(
            "operator_incompatible",
            f"GPU Operator {releases.name(cluster.release)} fails to render {driver.title} when a node runs "
            f"{' or '.join(sorted({pool.system for pool in broken}))}, and then serves none of its pools.",
            "Set gpu_operator_version to v23.9.2 or newer.",
            names(node for pool in broken for node in pools[pool]),
        )


def _pools(cluster: Cluster, driver: Driver, nodes: list[Node]) -> dict[Pool, list[Node]]:
    if unreadable := by_problem(nodes, lambda node: releases.os_problem(node.labels, cluster.release)):
        raise Refused(*unreadable)
    by_build = cluster.openshift and not driver.precompiled
    pools = defaultdict(list)
    for node in nodes:
        if by_build and labels.OSTREE_VERSION not in node.labels:
            continue
        system, version = node.labels[labels.OS_ID], node.labels[labels.OS_VERSION]
        os_tag = releases.os_tag(node.labels, cluster.release) or ""
        if cluster.release in releases.POOLS_SELECT_MAJOR_VERSION:
            version = os_tag.removeprefix(system)
        kernel = node.labels[labels.KERNEL] if driver.precompiled else None
        build = node.labels[labels.OSTREE_VERSION] if by_build else None
        pools[Pool(system, version, os_tag, kernel, build)].append(node)
    return pools


def _uses(cluster: Cluster, driver: Driver, pool: Pool, nodes: tuple[str, ...]) -> Iterator[Use]:
    yield replace(driver.tagged(driver.main, pool.os_tag, pool.kernel), nodes=nodes)
    yield driver.manager.use(cluster.release, cluster.operator_env, nodes)
    for extra in driver.extras:
        if cluster.release in releases.POOL_GDS_HAS_OS_TAG:
            yield replace(driver.tagged(extra, pool.os_tag), nodes=nodes)
        else:
            yield extra.use(cluster.release, cluster.operator_env, nodes)


def passed_over(driver: Driver, node: Node) -> Problem | None:
    needed = [labels.OS_ID, labels.OS_VERSION, *([labels.KERNEL] if driver.precompiled else [])]
    missing = [key for key in needed if key not in node.labels]
    if not missing:
        return None
    return Problem(
        "os_label_missing",
        f"The node has no label {missing[0]}, so {driver.title} gives it no driver.",
        "Have Node Feature Discovery publish that label, or set the node's gpu_driver_source to host or preinstalled.",
    )


def _shadowed(driver: Driver, pods: dict[Pool, list[Node]]) -> list[Problem]:
    return [
        Problem(
            "mixed_operator_drivers",
            f"{driver.title} makes one DaemonSet for {' and '.join(sorted(map(str, others)))}, which selects only one "
            "of them. The other nodes get no driver.",
            "Give each its own NVIDIADriver, or set gpu_driver_source to host for all but one of them and keep those "
            "out of its nodeSelector.",
            nodes,
        )
        for others in grouped(pods, lambda pool: pool.name).values()
        if len(others) > 1 and (nodes := names(node for pool in others for node in pods[pool]))
    ]


def _cannot_render(cluster: Cluster, driver: Driver, pool: Pool) -> bool:
    """These pools mount the host's subscription, and the template took every volume for a ConfigMap."""
    if cluster.release in releases.POOLS_RENDER_SUBSCRIPTIONS or driver.precompiled:
        return False
    return pool.system == "sles" or (pool.system == "rhel" and not cluster.runs_crio)
