"""What a ClusterPolicy deploys. The operator goes through its operands in order, and stops at the first error."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass

from . import labels, placement, policy_drivers, releases
from .cluster import Cluster, Node, Section, is_on, names, section, text
from .naming import Source
from .releases import Span
from .uses import Prediction, Problem, Refused


@dataclass(frozen=True)
class Operand:
    setting: str
    deploy_label: str
    # The sections that name its other containers.
    helpers: tuple[str, ...] = ()
    on_by_default: bool = False
    sandbox: bool = False
    # The one sandbox mode that it runs in, in releases that have modes.
    mode: str | None = None
    span: Span = releases.ALWAYS


_VALIDATED = ("validator",)
# controllers/state_manager.go: init and isStateEnabled. assets/*/. The MPS daemon reuses the device plugin's image.
OPERANDS = (
    Operand("driver", "driver", on_by_default=True),
    Operand("toolkit", "container-toolkit", _VALIDATED, on_by_default=True),
    Operand("validator", "operator-validator"),
    Operand("devicePlugin", "device-plugin", _VALIDATED, on_by_default=True),
    Operand("dcgm", "dcgm", _VALIDATED, on_by_default=True),
    Operand("dcgmExporter", "dcgm-exporter", _VALIDATED, on_by_default=True),
    Operand("gfd", "gpu-feature-discovery", _VALIDATED, on_by_default=True),
    Operand("migManager", "mig-manager", _VALIDATED, on_by_default=True),
    Operand("nodeStatusExporter", "node-status-exporter"),
    Operand("vgpuManager", "vgpu-manager", sandbox=True),
    Operand("vgpuDeviceManager", "vgpu-device-manager", _VALIDATED, sandbox=True),
    Operand("validator", "sandbox-validator", sandbox=True),
    Operand("vfioManager", "vfio-manager", ("vfioManager.driverManager",), sandbox=True),
    Operand("sandboxDevicePlugin", "sandbox-device-plugin", _VALIDATED, sandbox=True, mode="kubevirt"),
    Operand(
        "kataSandboxDevicePlugin",
        "kata-sandbox-device-plugin",
        _VALIDATED,
        sandbox=True,
        mode="kata",
        span=releases.HAS_SANDBOX_MODES,
    ),
    Operand("kataManager", "kata-manager", sandbox=True, span=releases.HAS_KATA_MANAGER),
    Operand("ccManager", "cc-manager", sandbox=True, mode="kata"),
)
_BUILT_FOR_AN_OS = {"driver": policy_drivers.driver, "vgpuManager": policy_drivers.vgpu_manager}


def predict(cluster: Cluster, policy: Section) -> Iterator[Prediction]:
    _check_nri(cluster, policy)
    if not cluster.gpu_nodes:
        return
    tags, unreadable = policy_drivers.os_tags(cluster.gpu_nodes, cluster.release)
    if cluster.release in releases.NEEDS_OS_LABELS:
        yield _needing_a_tag(tags, unreadable)
    driver = section(policy, "driver")
    if is_on(driver, default=True) and is_on(driver, "usePrecompiled"):
        policy_drivers.check_kernels(cluster.gpu_nodes)

    for operand in OPERANDS:
        if not _deployed(operand, cluster, policy):
            continue
        if operand.setting in _BUILT_FOR_AN_OS:
            yield _needing_a_tag(tags, unreadable)
            yield _BUILT_FOR_AN_OS[operand.setting](cluster, policy, tags)
        else:
            nodes = names(placement.selected(cluster, operand.deploy_label))
            sources = [Source.of(policy, setting) for setting in _settings(operand, cluster, policy)]
            yield Prediction([each.use(cluster.release, cluster.operator_env, nodes) for each in sources], [])


def _needing_a_tag(tags: list[str], unreadable: list[Problem]) -> Prediction:
    if not tags:
        raise Refused(*unreadable)
    return Prediction([], unreadable)


def _check_nri(cluster: Cluster, policy: Section) -> None:
    if cluster.release not in releases.HAS_NRI or not is_on(section(policy, "cdi"), "nriPluginEnabled"):
        return
    for needed in ("cdi", "toolkit"):
        if not is_on(section(policy, needed), default=True):
            raise Refused.because(
                "values_invalid",
                f"The operator refuses the NRI plugin while {needed}.enabled is false.",
                "Set cdi.nriPluginEnabled to false in gpu_operator_values.",
            )


def _deployed(operand: Operand, cluster: Cluster, policy: Section) -> bool:
    release, sandbox = cluster.release, section(policy, "sandboxWorkloads")
    if release not in operand.span or (operand.sandbox and not is_on(sandbox)):
        return False
    if release in releases.HAS_SANDBOX_MODES and operand.mode not in (None, text(sandbox.get("mode")) or "kubevirt"):
        return False
    if is_on(section(policy, "driver"), "useNvidiaDriverCRD") and (
        operand.setting == "driver"
        or (operand.setting == "vgpuManager" and release in releases.POOLS_REPLACE_VGPU_MANAGER)
    ):
        return False
    return operand.setting == "validator" or is_on(section(policy, operand.setting), default=operand.on_by_default)


def _settings(operand: Operand, cluster: Cluster, policy: Section) -> Iterator[str]:
    yield operand.setting
    yield from operand.helpers
    # Its config manager comes from the device plugin's image, even when that plugin is off.
    if operand.setting == "gfd" and section(policy, "devicePlugin", "config").get("name"):
        yield "devicePlugin"
    if operand.setting == "dcgmExporter" and _has_cuda_init(cluster):
        yield "operator.initContainer"


def _has_cuda_init(cluster: Cluster) -> bool:
    if cluster.release in releases.CUDA_INIT_BY_HOST:
        return any(_may_name_openshift(node, cluster.openshift) for node in cluster.linux_nodes)
    return cluster.openshift and cluster.release in releases.CUDA_INIT_BY_CLUSTER


def _may_name_openshift(node: Node, openshift: bool) -> bool:
    """The operator looks for OPENSHIFT_VERSION in the os-release of whichever node its own pod lands on."""
    return labels.OPENSHIFT_VERSION in node.labels or (openshift and node.labels.get(labels.OS_ID) in (None, "rhcos"))
