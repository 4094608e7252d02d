"""A ClusterPolicy's driver and vGPU manager, which share one OS tag across the cluster."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace

from . import config_paths, driver_toolkit, labels, naming, placement, releases
from .cluster import Cluster, Node, Section, by_problem, grouped, is_on, names, section
from .naming import Source
from .releases import Release
from .uses import Prediction, Problem, Refused, Use

_NO_KERNEL = Problem(
    "os_label_missing",
    f"The node has no label {labels.KERNEL}, without which the operator does not name a driver image.",
    "Have Node Feature Discovery publish that label: its kernel source must be on.",
)


def os_tags(nodes: list[Node], release: Release) -> tuple[list[str], list[Problem]]:
    """Each pass reads whichever GPU node is listed first, so any node's tag, or its error, can turn up."""
    tags = {releases.os_tag(node.labels, release) for node in nodes if not _unreadable(node, release)}
    return sorted(tag for tag in tags if tag is not None), by_problem(nodes, lambda node: _unreadable(node, release))


def _unreadable(node: Node, release: Release) -> Problem | None:
    if release in releases.NEEDS_KERNEL_LABEL and not node.labels.get(labels.KERNEL):
        return _NO_KERNEL
    return releases.os_problem(node.labels, release)


def check_kernels(nodes: list[Node]) -> None:
    """controllers/object_controls.go: getKernelVersionsMap."""
    if unlabelled := [node for node in nodes if labels.KERNEL not in node.labels]:
        raise Refused(replace(_NO_KERNEL, nodes=names(unlabelled)))
    problems = []
    for kernel, members in _by_kernel(nodes).items():
        systems = {node.labels.get(labels.OS_ID, "") + node.labels.get(labels.OS_VERSION, "") for node in members}
        if len(systems) > 1:
            problems.append(
                Problem(
                    "mixed_operator_drivers",
                    f"Kernel {kernel} runs on {' and '.join(sorted(systems))}. With precompiled drivers the operator "
                    "refuses one kernel on several systems.",
                    "Set driver.usePrecompiled to false in gpu_operator_values, or give each system its own kernel.",
                    names(members),
                )
            )
    if problems:
        raise Refused(*problems)


def driver_use(driver: Source, release: Release, env: Mapping[str, str], kernel: str | None) -> Use:
    """Before the OS tag. For a precompiled driver the operator knows neither digests nor its variable."""
    if kernel is None:
        return driver.use(release, env)
    repository, image, version = driver.parts
    if not any(driver.parts):
        raise driver.incomplete()
    ref = f"{repository}/{image}:{version}" if repository or version else image
    return naming.with_kernel(Use(ref, driver.component, driver.setting, ()), kernel)


def driver(cluster: Cluster, policy: Section, tags: list[str]) -> Prediction:
    release, env = cluster.release, cluster.operator_env
    main = Source.of(policy, "driver")
    known_extras = ("gds", "gdrcopy") if release in releases.HAS_GDRCOPY else ("gds",)
    extras = [Source.of(policy, key) for key in known_extras if is_on(section(policy, key))]
    naming.check_precompiled(main, extras)
    config_paths.check_policy(cluster, main)
    if release in releases.POLICY_GDS_NEEDS_OPEN_MODULES:
        naming.check_open_modules(main, extras, release)

    nodes, toolkit = _with_toolkit(cluster, policy, "driver")
    if is_on(main.values, "usePrecompiled"):
        pods = _by_kernel(nodes)
        untagged = [
            replace(driver_use(main, release, env, kernel), nodes=names(pods.get(kernel, [])))
            for kernel in _by_kernel(cluster.gpu_nodes)
        ]
    else:
        untagged = [source.use(release, env, names(nodes)) for source in (main, *extras)]

    helpers = [Source.of(policy, "driver.manager")]
    if release in releases.DRIVER_VALIDATES_MOFED and is_on(section(main.values, "rdma")):
        helpers.append(Source.of(policy, "validator"))
    uses = [naming.with_os_tag(use, tag) for use in untagged for tag in tags]
    uses += [source.use(release, env, names(nodes)) for source in helpers]
    return Prediction(uses + toolkit.uses, toolkit.problems)


def vgpu_manager(cluster: Cluster, policy: Section, tags: list[str]) -> Prediction:
    nodes, toolkit = _with_toolkit(cluster, policy, "vgpu-manager")
    main, manager = (
        Source.of(policy, setting).use(cluster.release, cluster.operator_env, names(nodes))
        for setting in ("vgpuManager", "vgpuManager.driverManager")
    )
    return Prediction([*(naming.with_os_tag(main, tag) for tag in tags), manager, *toolkit.uses], toolkit.problems)


def _with_toolkit(cluster: Cluster, policy: Section, operand: str) -> tuple[list[Node], Prediction]:
    """The nodes that get the operand's pod, and its Driver Toolkit sidecars."""
    nodes = placement.selected(cluster, operand)
    if (
        not cluster.openshift
        or not is_on(section(policy, "operator"), "use_ocp_driver_toolkit", default=True)
        or is_on(section(policy, "driver"), "usePrecompiled")
    ):
        return nodes, Prediction([], [])
    toolkit = driver_toolkit.predict(cluster, cluster.gpu_nodes, nodes)
    any_build = any(labels.OSTREE_VERSION in node.labels for node in cluster.gpu_nodes)
    if any_build and driver_toolkit.images(cluster) is not None:
        nodes = [node for node in nodes if labels.OSTREE_VERSION in node.labels]
    return nodes, toolkit


def _by_kernel(nodes: list[Node]) -> dict[str, list[Node]]:
    return grouped(nodes, lambda node: node.labels[labels.KERNEL])
