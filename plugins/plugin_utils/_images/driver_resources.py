"""NVIDIADriver resources: what each one names, which nodes it owns, and when the operator refuses it."""

from __future__ import annotations

from collections import Counter
from dataclasses import dataclass

from ...module_utils._shared import reference
from . import labels, naming, releases
from .cluster import Cluster, Node, Section, is_on, name_of, names, section, strings, text
from .naming import Source
from .releases import Release
from .uses import Refused, Use

# The CRD's default for spec.image, which the API server fills in.
_SCHEMA_IMAGE = "nvcr.io/nvidia/driver"
_CHART_MADE = "default"


@dataclass(frozen=True)
class Driver:
    name: str
    spec: Section
    release: Release

    @property
    def title(self) -> str:
        return f"NVIDIADriver/{self.name}"

    @property
    def precompiled(self) -> bool:
        return is_on(self.spec, "usePrecompiled")

    @property
    def manages_vgpu(self) -> bool:
        return self.spec.get("driverType") == "vgpu-host-manager"

    @property
    def takes_the_rest(self) -> bool:
        return self.release in releases.HAS_DEFAULT_DRIVER and is_on(self.spec, "default")

    @property
    def selector(self) -> dict[str, str]:
        if self.spec.get("nodeSelector") is None:
            return {labels.GPU_PRESENT: "true"}
        return strings(section(self.spec, "nodeSelector"))

    @property
    def main(self) -> Source:
        return self._source("driver", {"image": _SCHEMA_IMAGE} | {k: v for k, v in self.spec.items() if v is not None})

    @property
    def manager(self) -> Source:
        return self._source("driver.manager", section(self.spec, "manager"), "DRIVER_MANAGER_IMAGE")

    @property
    def extras(self) -> list[Source]:
        gds_variable = None if self.release in releases.POOL_GDS_HAS_OS_TAG else "GDS_IMAGE"
        sources = [self._source("gds", section(self.spec, "gds"), gds_variable)]
        if self.release in releases.HAS_GDRCOPY:
            sources.append(self._source("gdrcopy", section(self.spec, "gdrcopy")))
        return [source for source in sources if is_on(source.values)]

    def _source(self, component: str, values: Section, variable: str | None = None) -> Source:
        return Source(component, component if self.name == _CHART_MADE else self.title, values, variable)

    def tagged(self, source: Source, os_tag: str, kernel: str | None = None) -> Use:
        """api/nvidia/v1alpha1: GetImagePath and GetPrecompiledImagePath. Unlike a ClusterPolicy, they check it."""
        use = source.use(self.release, {})
        if kernel is not None and "sha256:" in use.ref:
            raise Refused.because(
                "image_malformed",
                f"{self.title} names a precompiled driver by digest, but each kernel needs an image of its own.",
                f"In {source.place}, set {source.key('version')} to a driver branch, or turn off "
                f"{source.key('usePrecompiled')}.",
            )
        use = naming.with_os_tag(use if kernel is None else naming.with_kernel(use, kernel), os_tag)
        try:
            reference.parse(use.ref)
        except reference.Malformed as cause:
            raise Refused.because(
                "image_malformed",
                f"The operator refuses {self.title}: {use.ref} is not an image reference, because {cause}.",
                f"In {source.place}, correct {source.key('repository')}, image and version.",
            ) from None
        return use

    def check(self) -> None:
        """controllers/nvidiadriver_controller.go: Reconcile."""
        naming.check_precompiled(self.main, self.extras)
        if self.release in releases.POOL_GDS_NEEDS_OPEN_MODULES:
            naming.check_open_modules(self.main, self.extras, self.release)
        if self.manages_vgpu and self.release not in releases.POOLS_RUN_VGPU_MANAGER:
            raise Refused.because(
                "operator_incompatible",
                f"GPU Operator {releases.name(self.release)} refuses {self.title}'s driverType vgpu-host-manager.",
                "Set gpu_operator_version to v24.3.0 or newer.",
            )


def drivers(cluster: Cluster) -> list[Driver]:
    return [Driver(name_of(item), section(item, "spec"), cluster.release) for item in cluster.all("NVIDIADriver")]


def check_schema(driver: Driver) -> None:
    """What the API server rejects, which fails the whole installation."""
    for source in (driver.main, driver.manager, *driver.extras):
        version = source.values.get("version")
        if version is not None and not isinstance(version, str):
            unquoted = source.setting == "driver" and driver.release not in releases.CHART_QUOTES_POOL_VERSION
            raise Refused.because(
                "values_invalid",
                f"The API server rejects {driver.title}, because {source.key('version')} reaches it as "
                f"{text(version)} and not as a string.",
                "This chart drops the quotes. Set gpu_operator_version to v26.7.0 or newer, or write them into the "
                f"value in gpu_operator_values: driver.version: '\"{text(version)}\"'."
                if unquoted
                else f"Quote that version in {source.place}.",
            )
    if driver.takes_the_rest and driver.spec.get("nodeSelector"):
        raise Refused.because(
            "values_invalid",
            f"The API server rejects {driver.title}, because a default driver may have no nodeSelector.",
            "Remove its nodeSelector: it takes the nodes that no other NVIDIADriver selects.",
        )


def assign(cluster: Cluster, resources: list[Driver]) -> list[tuple[Driver, list[Node]]]:
    """Each resource's GPU nodes. One conflict stops them all (internal/validator/validator.go)."""
    _check_defaults(resources)
    selectors = {driver.name: driver.selector for driver in resources if not driver.takes_the_rest}
    chosen = {name: [node for node in cluster.nodes if node.matches(wanted)] for name, wanted in selectors.items()}
    claims = Counter(node.name for nodes in chosen.values() for node in nodes)
    if contested := [node for node in cluster.nodes if claims[node.name] > 1]:
        conflicts = sorted(name for name, nodes in chosen.items() if any(claims[node.name] > 1 for node in nodes))
        hint = "set driver.nvidiaDriverCRD.deployDefaultCR to false in gpu_operator_values, or "
        raise Refused.because(
            "mixed_operator_drivers",
            f"The NVIDIADrivers {' and '.join(conflicts)} select the same node, so the operator deploys no driver.",
            f"To part them, {hint if _CHART_MADE in conflicts else ''}give each a nodeSelector that excludes the "
            "others' nodes.",
            names(contested),
        )
    rest = [node for node in cluster.gpu_nodes if not claims[node.name]]
    has_gpu = {labels.GPU_PRESENT: "true"}
    return [
        (driver, rest if driver.takes_the_rest else [node for node in chosen[driver.name] if node.matches(has_gpu)])
        for driver in resources
    ]


def _check_defaults(resources: list[Driver]) -> None:
    defaults = sorted(driver.name for driver in resources if driver.takes_the_rest)
    if len(defaults) > 1:
        raise Refused.because(
            "mixed_operator_drivers",
            f"The NVIDIADrivers {' and '.join(defaults)} are each the default, so the operator deploys no driver.",
            "Leave spec.default true in only one of them.",
        )
    for driver in resources:
        if driver.release in releases.HAS_DEFAULT_DRIVER and labels.DRIVER_OWNER in driver.selector:
            raise Refused.because(
                "values_invalid",
                f"{driver.title} selects by the reserved label {labels.DRIVER_OWNER}, which stops every driver.",
                "Select its nodes by another label.",
            )
