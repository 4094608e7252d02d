"""How repository, image and version become a reference, and which drivers the operator refuses to combine."""

from __future__ import annotations

import re
from collections.abc import Mapping
from dataclasses import dataclass, replace

from . import releases
from .cluster import Section, is_on, section, text
from .releases import Release
from .uses import Refused, Use

PARTS = ("repository", "image", "version")
# api/nvidia/v1/clusterpolicy_types.go: ImagePath
VARIABLES = {
    "ccManager": "CC_MANAGER_IMAGE",
    "dcgm": "DCGM_IMAGE",
    "dcgmExporter": "DCGM_EXPORTER_IMAGE",
    "devicePlugin": "DEVICE_PLUGIN_IMAGE",
    "driver": "DRIVER_IMAGE",
    "driver.manager": "DRIVER_MANAGER_IMAGE",
    "gdrcopy": "GDRCOPY_IMAGE",
    "gds": "GDS_IMAGE",
    "gfd": "GFD_IMAGE",
    "kataManager": "KATA_MANAGER_IMAGE",
    "kataSandboxDevicePlugin": "KATA_SANDBOX_DEVICE_PLUGIN_IMAGE",
    "migManager": "MIG_MANAGER_IMAGE",
    "nodeStatusExporter": "VALIDATOR_IMAGE",
    "operator.initContainer": "CUDA_BASE_IMAGE",
    "sandboxDevicePlugin": "SANDBOX_DEVICE_PLUGIN_IMAGE",
    "toolkit": "CONTAINER_TOOLKIT_IMAGE",
    "validator": "VALIDATOR_IMAGE",
    "vfioManager": "VFIO_MANAGER_IMAGE",
    "vfioManager.driverManager": "DRIVER_MANAGER_IMAGE",
    "vgpuDeviceManager": "VGPU_DEVICE_MANAGER_IMAGE",
    "vgpuManager": "VGPU_MANAGER_IMAGE",
    "vgpuManager.driverManager": "DRIVER_MANAGER_IMAGE",
}


@dataclass(frozen=True)
class Source:
    """A section that names an image, with the operator's variable that stands in when the section is empty."""

    component: str
    setting: str
    values: Section
    variable: str | None = None

    @classmethod
    def of(cls, spec: Section, setting: str) -> Source:
        """One of a ClusterPolicy's or a GPUCluster's."""
        return cls(setting, setting, section(spec, *setting.split(".")), VARIABLES[setting])

    @property
    def parts(self) -> tuple[str, ...]:
        return tuple(text(self.values.get(part)) for part in PARTS)

    @property
    def place(self) -> str:
        return self.setting if "/" in self.setting else "gpu_operator_values"

    def key(self, name: str) -> str:
        """As the user writes it in that place."""
        if "/" not in self.setting:
            return f"{self.setting}.{name}"
        return f"spec.{name}" if self.component == "driver" else f"spec.{self.component.rpartition('.')[2]}.{name}"

    def use(self, release: Release, env: Mapping[str, str], nodes: tuple[str, ...] = ()) -> Use:
        """internal/image/image.go: ImagePath."""
        repository, image, version = self.parts
        if not repository and not version:
            ref = image or env.get(self.variable or "", "")
        elif all(self.parts) or release not in releases.REFUSES_INCOMPLETE_IMAGE:
            ref = f"{repository}/{image}{'@' if version.startswith('sha256:') else ':'}{version}"
        else:
            ref = ""
        if not ref:
            raise self.incomplete()
        return Use(ref, self.component, self.setting, nodes)

    def incomplete(self) -> Refused:
        empty = [self.key(name) for name, part in zip(PARTS, self.parts, strict=True) if not part]
        return Refused.because(
            "image_malformed",
            f"The operator cannot name the {self.component} image, for want of {' and '.join(empty)}.",
            f"In {self.place}, set repository, image and version together, or put the whole reference in image.",
        )


def with_os_tag(use: Use, os_tag: str) -> Use:
    return use if "sha256:" in use.ref else replace(use, ref=f"{use.ref}-{os_tag}", os_tag=os_tag)


def with_kernel(use: Use, kernel: str) -> Use:
    return replace(use, ref=f"{use.ref}-{kernel}", kernel=kernel)


def check_precompiled(driver: Source, extras: list[Source]) -> None:
    if extras and is_on(driver.values, "usePrecompiled"):
        raise Refused.because(
            "values_invalid",
            f"The operator refuses {' and '.join(extra.component for extra in extras)} with a precompiled driver.",
            f"In {driver.place}, set {driver.key('usePrecompiled')} to false, or turn off "
            f"{' and '.join(extra.key('enabled') for extra in extras)}.",
        )


def check_open_modules(driver: Source, extras: list[Source], release: Release) -> None:
    if release in releases.HAS_KERNEL_MODULE_TYPE:
        key, wanted = "kernelModuleType", "open"
    else:
        key, wanted = "useOpenKernelModules", "true"
    for gds in extras:
        version = text(gds.values.get("version"))
        if gds.component == "gds" and _needs_open_modules(version) and text(driver.values.get(key)) != wanted:
            raise Refused.because(
                "values_invalid",
                f"The operator refuses GPUDirect Storage {version} unless the open kernel modules are asked for.",
                f"In {driver.place}, set {driver.key(key)} to {wanted}, or turn off {gds.key('enabled')}.",
            )


def _needs_open_modules(gds_version: str) -> bool:
    """Go's semver package puts what it cannot read below every version, and a pre-release below its release."""
    match = re.fullmatch(r"v?(\d{1,9})(?:\.(\d{1,9})(?:\.(\d{1,9})(-[\w.-]+)?(?:\+[\w.-]+)?)?)?", gds_version, re.ASCII)
    if not match:
        return gds_version.startswith("sha256")
    number = tuple(int(part or 0) for part in match.groups()[:3])
    return number > releases.FIRST_OPEN_ONLY_GDS or (number == releases.FIRST_OPEN_ONLY_GDS and not match[4])
