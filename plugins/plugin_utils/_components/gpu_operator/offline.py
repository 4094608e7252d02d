"""What would still need the internet, in a plan that is exported or runs from a lock file."""

from __future__ import annotations

from collections.abc import Iterator

from ....module_utils._kube.api.client import Object
from ..._images import releases
from ..._images.uses import Use
from ..._model.chart_values import lookup
from ..._model.facts import Cluster, Preview
from ..._model.findings import Finding
from ..._model.node_plan import NodePlan
from ..._platforms import features, immutable
from ..._settings.settings import Settings, options

DOWNLOADS = Finding(
    "needs_internet",
    "The operator's driver container downloads the kernel's headers and modules from its distribution at each start.",
    "Set gpu_driver_source=host, or driver.usePrecompiled in gpu_operator_values. Or name a ConfigMap for your own "
    "repository in driver.repoConfig.configMapName, whose files have the names of the image's and so replace them.",
)
# From the operator's SubscriptionPathMap. A pod does not start while one is missing.
SUBSCRIPTIONS = {
    "rhel": "/etc/pki/entitlement, /etc/rhsm and /etc/yum.repos.d/redhat.repo",
    "sles": "/etc/zypp/credentials.d",
    "sl-micro": "/etc/zypp/credentials.d",
}
RHEL_SPARED_SINCE = (26, 7, 0)


def _is_disconnected(settings: Settings) -> bool:
    return bool(settings.mirror.lock_file or settings.mirror.action)


def of_driver_pods(
    settings: Settings,
    cluster: Cluster,
    expected: dict[str, features.Labels],
    uses: list[Use],
    preview: Preview,
    release: releases.Release,
) -> Iterator[Finding]:
    # images/driver_toolkit.py finds the OpenShift nodes that would lack a Driver Toolkit, and so need repositories.
    for use in uses if _is_disconnected(settings) else ():
        if use.component != "driver" or use.kernel is not None:
            continue
        has_repository = _has_repository(use, preview, cluster["other_inputs"])
        for name in use.nodes:
            node, labels = cluster["nodes"][name], expected.get(name, {})
            if immutable.platform(node, labels):
                continue
            if not has_repository:
                yield DOWNLOADS.on(name)
            system = labels.get(features.ID, "")
            is_spared = node["runtime"].startswith("cri-o") or (has_repository and release >= RHEL_SPARED_SINCE)
            if system in SUBSCRIPTIONS and not (system == "rhel" and is_spared):
                yield _subscription(system).on(name)


def _has_repository(use: Use, preview: Preview, others: list[Object]) -> bool:
    kind, _separator, name = use.setting.partition("/")
    if kind != "NVIDIADriver":
        return bool(lookup(preview["values"], "driver.repoConfig.configMapName"))
    pools = (found for found in [*preview["objects"], *others] if found["kind"] == kind)
    return any(found["metadata"]["name"] == name and lookup(found, "spec.repoConfig.name") for found in pools)


def _subscription(system: str) -> Finding:
    message = (
        f"The driver pod does not start unless the node has {SUBSCRIPTIONS[system]}, "
        "which one that was never registered can lack."
    )
    newer = ", or use driver.repoConfig with operator v26.7.0 or later" if system == "rhel" else ""
    return Finding("needs_subscription", message, f"Make sure that it does{newer}.")


def of_okd_layers(settings: Settings, nodes: list[NodePlan]) -> Iterator[Finding]:
    """See _host/okd/containerfile.py."""
    names = [node.name for node in nodes if node.driver["source"] == "okd" and node.steps]
    if not (_is_disconnected(settings) and names) or settings.okd.image:
        return

    def is_default(name: str) -> bool:
        return bool(getattr(settings, name) == options()[f"gpu_{name}"]["default"])

    needs = {
        "a compiler (gpu_okd_builder_image)": not settings.okd.builder_image,
        "the kernel's headers (gpu_okd_headers_repository)": not settings.okd.headers_repository,
        "the driver (gpu_driver_repository)": is_default("driver_repository"),
        "the toolkit (gpu_toolkit_repository)": is_default("toolkit_repository"),
    }
    if lacking := [what for what, is_needed in needs.items() if is_needed]:
        message = f"The build of the OS layer downloads {', '.join(lacking)}, now and at each upgrade of the cluster."
        fix = "Point those at your own mirrors. Or build the layer on the connected side, and name it in gpu_okd_image."
        yield Finding("needs_internet", message, fix, names)
