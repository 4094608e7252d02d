"""driver.repoConfig and driver.certConfig, which the operator can mount only on the systems that it has a path for."""

from __future__ import annotations

from . import labels, releases
from .cluster import Cluster, Node, is_on, names, section
from .naming import Source
from .releases import Release
from .uses import Refused


def check_policy(cluster: Cluster, driver: Source) -> None:
    by_gpu_node = cluster.release in releases.CONFIG_PATH_BY_GPU_NODE
    if by_gpu_node or not any(_has_paths(node, cluster.release) for node in cluster.linux_nodes):
        check(driver, cluster.release, cluster.gpu_nodes)


def check(driver: Source, release: Release, nodes: list[Node]) -> None:
    """Raises Refused if the path may be taken from one of the nodes that has none."""
    sections = {key: section(driver.values, key) for key in ("repoConfig", "certConfig")}
    keys = [driver.key(key) for key, values in sections.items() if values.get("configMapName") or values.get("name")]
    if not keys or is_on(driver.values, "usePrecompiled"):
        return
    if lacking := [node for node in nodes if _has_paths(node, release) is False]:
        systems = sorted({node.labels[labels.OS_ID] for node in lacking})
        spans = [releases.HAS_CONFIG_PATHS.get(system) for system in systems]
        since = max(span.since for span in spans if span) if all(spans) else None
        raise Refused.because(
            "values_invalid",
            f"GPU Operator {releases.name(release)} has no folder for {' or '.join(keys)} on "
            f"{' or '.join(systems)}, and stops at the driver.",
            f"Remove that from {driver.place}, and use a driver that needs no repository: a precompiled image, or "
            "gpu_driver_source=auto."
            + (f" Or set gpu_operator_version to {releases.name(since)} or newer." if since else ""),
            names(lacking),
        )


def _has_paths(node: Node, release: Release) -> bool | None:
    system = node.labels.get(labels.OS_ID, labels.UNKNOWN)
    if system == labels.UNKNOWN:
        return None
    return system in releases.HAS_CONFIG_PATHS and release in releases.HAS_CONFIG_PATHS[system]
