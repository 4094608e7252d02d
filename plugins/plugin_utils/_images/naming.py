"""How repository, image and version become a reference, and which drivers the operator refuses to combine."""

from __future__ import annotations

import re
from collections.abc import Mapping
from dataclasses import dataclass, replace

from . import releases
from .cluster import Section, is_on, text
from .releases import Release
from .uses import Problem, Refused, Use

PARTS = ("repository", "image", "version")


@dataclass(frozen=True)
class Source:
    """A section that names an image, with the operator's variable that stands in when the section is empty."""

    component: str
    setting: str
    values: Section
    variable: str | None = None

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
        return Refused(
            Problem(
                "image_malformed",
                f"The operator cannot name the {self.component} image, for want of {' and '.join(empty)}.",
                f"In {self.place}, set repository, image and version together, or put the whole reference in image.",
            )
        )


def with_os_tag(use: Use, os_tag: str) -> Use:
    return use if "sha256:" in use.ref else replace(use, ref=f"{use.ref}-{os_tag}", os_tag=os_tag)


def with_kernel(use: Use, kernel: str) -> Use:
    return replace(use, ref=f"{use.ref}-{kernel}", kernel=kernel)


def check_precompiled(driver: Source, extras: list[Source]) -> None:
    if extras and is_on(driver.values, "usePrecompiled"):
        raise Refused(
            Problem(
                "values_invalid",
                f"The operator refuses {' and '.join(extra.component for extra in extras)} with a precompiled driver.",
                f"In {driver.place}, set {driver.key('usePrecompiled')} to false, or turn off "
                f"{' and '.join(extra.key('enabled') for extra in extras)}.",
            )
        )


def check_open_modules(driver: Source, extras: list[Source], release: Release) -> None:
    if release in releases.HAS_KERNEL_MODULE_TYPE:
        key, wanted = "kernelModuleType", "open"
    else:
        key, wanted = "useOpenKernelModules", "true"
    for gds in extras:
        version = text(gds.values.get("version"))
        if gds.component == "gds" and _needs_open_modules(version) and text(driver.values.get(key)) != wanted:
            raise Refused(
                Problem(
                    "values_invalid",
                    f"The operator refuses GPUDirect Storage {version} unless the open kernel modules are asked for.",
                    f"In {driver.place}, set {driver.key(key)} to {wanted}, or turn off {gds.key('enabled')}.",
                )
            )


def _needs_open_modules(gds_version: str) -> bool:
    """Go's semver package puts what it cannot read below every version, and a pre-release below its release."""
    match = re.fullmatch(r"v?(\d{1,9})(?:\.(\d{1,9})(?:\.(\d{1,9})(-[\w.-]+)?(?:\+[\w.-]+)?)?)?", gds_version, re.ASCII)
    if not match:
        return gds_version.startswith("sha256")
    number = tuple(int(part or 0) for part in match.groups()[:3])
    return number > releases.FIRST_OPEN_ONLY_GDS or (number == releases.FIRST_OPEN_ONLY_GDS and not match[4])
