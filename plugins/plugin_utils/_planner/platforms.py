"""What differs between operating systems."""

from __future__ import annotations

from dataclasses import dataclass

from .facts import NodeFacts
from .findings import Blocked, Finding


@dataclass(frozen=True)
class DriverPackages:
    """A compute-only package set. {branch} is filled in."""

    from_branch: int
    user_space: str
    open: str
    proprietary: str
    # Installed where the repository has them at the driver's version: releases differ in what is packaged apart.
    companions: tuple[str, ...] = ("nvidia-persistenced",)


@dataclass(frozen=True)
class Platform:
    name: str
    folder: str
    driver_packages: tuple[DriverPackages, ...]
    key_file: str = "3bf863cc.pub"
    fingerprint: str = "EB693B3035CD5710E231E123A4B469963BF863CC"

    def packages_for(self, branch: str) -> DriverPackages:
        return next(row for row in reversed(self.driver_packages) if int(branch) >= row.from_branch)


@dataclass(frozen=True)
class Architecture:
    cuda_folder: str
    debian_name: str


# NVIDIA's repositories. docs/support.md says how far each name is confirmed.
DEBIAN_PACKAGES = (DriverPackages(0, "nvidia-driver-cuda", "nvidia-kernel-open-dkms", "nvidia-kernel-dkms"),)
UBUNTU_PACKAGES = (
    DriverPackages(
        0,
        "libnvidia-compute-{branch}",
        "nvidia-dkms-{branch}-open",
        "nvidia-dkms-{branch}",
        ("nvidia-persistenced", "nvidia-utils-{branch}", "nvidia-compute-utils-{branch}"),
    ),
    DriverPackages(590, "libnvidia-compute", "nvidia-dkms-open", "nvidia-dkms"),
)
PLATFORMS = {
    ("debian", "12"): Platform("Debian 12", "debian12", DEBIAN_PACKAGES),
    ("ubuntu", "22.04"): Platform("Ubuntu 22.04", "ubuntu2204", UBUNTU_PACKAGES),
    ("ubuntu", "24.04"): Platform("Ubuntu 24.04", "ubuntu2404", UBUNTU_PACKAGES),
}
ARCHITECTURES = {"x86_64": Architecture("x86_64", "amd64"), "aarch64": Architecture("sbsa", "arm64")}

TOOLKIT_PACKAGES = (
    "nvidia-container-toolkit",
    "nvidia-container-toolkit-base",
    "libnvidia-container-tools",
    "libnvidia-container1",
)
TOOLKIT_FINGERPRINT = "C95B321B61E88C1809C4F759DDCAE044F796ECB0"


SUPPORTED = ", ".join(row.name for row in PLATFORMS.values())


def is_supported(facts: NodeFacts) -> bool:
    """Whether packages can be installed there."""
    system = facts["os"]["id"], facts["os"]["version_id"]
    return system in PLATFORMS and bool(facts["apt"]) and facts["machine"] in ARCHITECTURES


def identify(facts: NodeFacts) -> tuple[Platform, Architecture]:
    if not is_supported(facts):
        found = facts["os"]["pretty_name"] or "A system without os-release"
        message = f"{found} on {facts['machine']} is not supported for installing the driver or the toolkit."
        fix = f"Install both yourself, and they are left alone; or use {SUPPORTED} on {' or '.join(ARCHITECTURES)}."
        raise Blocked(Finding("unsupported_system", message, fix))
    return PLATFORMS[facts["os"]["id"], facts["os"]["version_id"]], ARCHITECTURES[facts["machine"]]
