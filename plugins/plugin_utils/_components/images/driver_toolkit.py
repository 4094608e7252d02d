"""Whether OpenShift's Driver Toolkit can build the operator's driver for each node."""

from __future__ import annotations

import json
import re
from collections.abc import Iterable
from dataclasses import replace

from ....module_utils._registry import mirrors
from ..._images import driver_toolkit, releases
from ..._images.cluster import Cluster as Objects
from ..._images.uses import Prediction, Use
from ..._model.chart_values import lookup
from ..._model.facts import Cluster, ClusterNode
from ..._model.findings import Finding, Verdict
from ..._platforms import coreos, nfd
from ..._settings.settings import Settings
from ..mirror_sets.pulls import Answer

COMPONENT = "driver-toolkit"
MISSING = "driver_toolkit_missing"
# The image's labels will not do: only the newest have a kernel, and it is a build argument that OKD leaves empty.
RELEASE_FILE = "/etc/driver-toolkit-release.json"
NVIDIAS = "nvcr.io/nvidia/driver"
OWN_BUILD = (
    "Your own driver image then has to build the driver by itself, with `nvidia-driver init`. A copy of NVIDIA's "
    "cannot without a subscription; for that, set gpu_driver_source=auto."
)
STALE_FIX = "Restart the NFD worker on these nodes, or update NFD, until the label follows the node."


def judge(prediction: Prediction, settings: Settings, cluster: Cluster) -> Verdict:
    """The prediction's problems. Only a driver that needs the toolkit is blocked for the want of one."""
    verdict = Verdict()
    own = own_builders(prediction.uses, settings, cluster)
    tags = driver_toolkit.images(Objects(cluster["other_inputs"], releases.NEWEST))
    for problem in prediction.problems:
        finding = Finding(problem.code, problem.message, problem.fix, list(problem.nodes))
        if problem.code != MISSING:
            verdict.blockers.append(finding)
        # Saved Nodes without the ImageStream have a warning of their own.
        elif not cluster["is_saved"] or any(found["kind"] == "ImageStream" for found in cluster["other_inputs"]):
            for name in problem.nodes:
                _weigh(verdict, _with_build(finding, cluster["nodes"][name], tags), name, own)
    return verdict


def _weigh(verdict: Verdict, finding: Finding, name: str, own: set[str]) -> None:
    if name in own:
        verdict.warnings.append(replace(finding, fix=OWN_BUILD).on(name))
    else:
        verdict.blockers.append(replace(finding, message=f"{finding.message} {driver_toolkit.FALLBACK}").on(name))


def _with_build(finding: Finding, node: ClusterNode, tags: dict[str, str] | None) -> Finding:
    """The operator goes by the label alone, and the node's status can tell more."""
    build, label = coreos.booted_build(node), node["labels"].get(nfd.OSTREE_VERSION)
    if not build or build == label:
        return finding
    has_tag = build in (tags or {})
    offer = "has a tag for it" if has_tag else f"has no tag for it; it has {driver_toolkit.listed(tags or {})}"
    offer = "does not exist" if tags is None else offer
    message = f"{finding.message} The node runs the build {build}, and the ImageStream {offer}."
    if has_tag:
        return replace(finding, message=message, fix=STALE_FIX if label else finding.fix)
    return replace(finding, message=message, fix=driver_toolkit.ROUTES)


def own_builders(uses: Iterable[Use], settings: Settings, cluster: Cluster) -> set[str]:
    """The nodes whose driver image is not NVIDIA's, as far as its name can tell."""
    nvidias = (NVIDIAS, mirrors.rewrite(NVIDIAS, settings.registry_mirrors))
    # The chart drops a false, so to the operator this says nothing.
    is_declared = lookup(settings.operator_values, "operator.use_ocp_driver_toolkit") is False
    own = set()
    for use in uses:
        repository = re.sub(r"(:[^/@]*)?(@.*)?$", "", use.ref, count=1)
        for name in use.nodes if use.component == "driver" and repository not in nvidias else ():
            system = coreos.identify(cluster["nodes"][name])
            # NVIDIA publishes for RHCOS alone, so only there does its path mean a copy.
            is_copy = repository.endswith("/nvidia/driver") and system and system.kind == "rhcos"
            if is_declared or not is_copy:
                own.add(name)
    return own


def judge_kernels(ref: str, answer: Answer | None, nodes: list[ClusterNode], own: set[str]) -> Verdict:
    """For one toolkit image. With another kernel in it, the driver's pod takes the same fallback as without a tag."""
    verdict = Verdict()
    texts = (answer.get("file") if answer else None) or {}
    for node in nodes:
        kernels = _kernels(texts.get(node["architecture"]), node["kernel"])
        if _plain(node["kernel"]) in map(_plain, kernels):
            continue
        build, label = coreos.booted_build(node), node["labels"].get(nfd.OSTREE_VERSION)
        stale = (
            f"NFD's label OSTREE_VERSION is {label}, but the node runs {build}. " if build not in (None, label) else ""
        )
        if kernels or stale:
            holds = f"holds the kernel {kernels[0]}" if kernels else "is not meant for it"
            message = (
                f"{stale}The Driver Toolkit for the build {label}, {ref}, {holds}, and the node's kernel is "
                f"{node['kernel']}."
            )
            fix = STALE_FIX if stale else f"{driver_toolkit.ROUTES} A later release of the cluster may match again."
            _weigh(verdict, Finding("driver_toolkit_mismatch", message, fix), node["name"], own)
        elif answer and node["name"] not in own:
            message = f"Nothing shows whether the Driver Toolkit {ref} holds the node's kernel {node['kernel']}."
            fix = f"Compare it with {RELEASE_FILE} in that image. If they differ, set gpu_driver_source=auto."
            verdict.warnings.append(Finding("driver_toolkit_unchecked", message, fix, [node["name"]]))
    return verdict


def _kernels(text: str | None, running: str) -> list[str]:
    """Empty if the file cannot answer for this kind of kernel."""
    try:
        told = json.loads(text or "")
    except (ValueError, RecursionError):
        return []
    key = "RT_KERNEL_VERSION" if re.search(r"\.rt\d|\+rt$", running) else "KERNEL_VERSION"
    found = told.get(key) if isinstance(told, dict) and running else None
    # Where a package is absent, rpm's complaint stands in its place.
    return [found] if isinstance(found, str) and re.fullmatch(r"\d[\w.+~-]{2,100}", found, re.ASCII) else []


def _plain(kernel: str) -> str:
    """The toolkit also holds the +64k build of its kernel."""
    return re.sub(r"(\.(x86_64|aarch64|ppc64le|s390x))?(\+(64k|rt))?$", "", kernel, count=1)
