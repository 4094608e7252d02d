"""The names of the driver's packages in each source. docs/drivers.md says how far each is confirmed.

{branch} is filled in, and so are {kernel}, and {flavour} for a kernel's kind, as in generic or default.
"""

from __future__ import annotations

from dataclasses import dataclass

LONG_TERM_BRANCHES = ("620", "580", "535")
OTHER_BRANCHES = ("595", "570")


@dataclass(frozen=True)
class PackageSet:
    """A compute-only set, from one branch on."""

    from_branch: int
    user_space: tuple[str, ...]
    # None where the source lacks that flavour of the module.
    open: str | None
    proprietary: str | None
    # Installed where the repository has them at the driver's version: releases differ in what is packaged apart.
    companions: tuple[str, ...] = ("nvidia-persistenced",)
    # Needed, but with version numbers of their own.
    loose: tuple[str, ...] = ()
    # Prebuilt modules that carry their kernel's version. {open} is "-open" or nothing.
    per_kernel: str | None = None

    def module(self, flavour: str | None) -> str | None:
        return self.open if flavour == "open" else self.proprietary


Sets = tuple[PackageSet, ...]

NVIDIA_DEBIAN = (PackageSet(0, ("nvidia-driver-cuda",), "nvidia-kernel-open-dkms", "nvidia-kernel-dkms"),)
NVIDIA_UBUNTU = (
    PackageSet(
        0,
        ("libnvidia-compute-{branch}",),
        "nvidia-dkms-{branch}-open",
        "nvidia-dkms-{branch}",
        ("nvidia-persistenced", "nvidia-utils-{branch}", "nvidia-compute-utils-{branch}"),
    ),
    PackageSet(590, ("libnvidia-compute",), "nvidia-dkms-open", "nvidia-dkms"),
)
NVIDIA_RPM = (PackageSet(0, ("nvidia-driver-cuda",), "kmod-nvidia-open-dkms", "kmod-nvidia-latest-dkms"),)
NVIDIA_RHEL7 = (
    PackageSet(
        0,
        ("nvidia-driver-latest-dkms-cuda",),
        "kmod-nvidia-open-dkms",
        "kmod-nvidia-latest-dkms",
        ("nvidia-persistenced-latest-dkms",),
    ),
)
NVIDIA_SUSE = (
    PackageSet(0, ("nvidia-compute-utils-G06",), "nvidia-open-driver-G06", "nvidia-driver-G06"),
    PackageSet(590, ("nvidia-compute-utils-G07",), "nvidia-open-driver-G07", None),
)

DEBIAN = (
    PackageSet(
        0,
        ("nvidia-smi", "libcuda1"),
        "nvidia-open-kernel-dkms",
        "nvidia-kernel-dkms",
        companions=(),
        loose=("nvidia-persistenced",),
    ),
)
UBUNTU = (
    PackageSet(
        0,
        ("nvidia-utils-{branch}-server",),
        "nvidia-headless-{branch}-server-open",
        "nvidia-headless-{branch}-server",
        companions=(),
    ),
)
UBUNTU_SIGNED = (
    PackageSet(
        0,
        ("nvidia-utils-{branch}-server",),
        "nvidia-headless-no-dkms-{branch}-server-open",
        "nvidia-headless-no-dkms-{branch}-server",
        companions=(),
        per_kernel="linux-modules-nvidia-{branch}-server{open}-{kernel}",
    ),
)
ALMA_SIGNED = (PackageSet(0, ("nvidia-driver-cuda",), "nvidia-open-kmod", None),)
SUSE_SIGNED = (
    PackageSet(0, ("nvidia-compute-utils-G06",), "nvidia-open-driver-G06-signed-cuda-kmp-{flavour}", None),
    PackageSet(590, ("nvidia-compute-utils-G07",), "nvidia-open-driver-G07-signed-cuda-kmp-{flavour}", None),
)
# Also for the stock kernel: a held prebuilt module would not survive its next update.
ARCH = (PackageSet(0, ("nvidia-utils",), "nvidia-open-dkms", None, companions=()),)

TOOLKIT = (
    "nvidia-container-toolkit",
    "nvidia-container-toolkit-base",
    "libnvidia-container-tools",
    "libnvidia-container1",
)
ARCH_TOOLKIT = ("nvidia-container-toolkit", "libnvidia-container")

# From 620, Fabric Manager has version numbers of its own, and only its library follows the driver.
FABRIC_DIRECT = "nvidia-fabricmanager-direct"
FABRIC_LIBRARIES = {"apt": "libnvidia-fmdrv1", "dnf": "libnvidia-fmdrv"}


def for_branch(sets: Sets, branch: str) -> PackageSet:
    return next(row for row in reversed(sets) if int(branch) >= row.from_branch)


@dataclass(frozen=True)
class FabricSet:
    """Fabric Manager and NSCQ. `companions` and `loose` are as in PackageSet."""

    packages: tuple[str, ...]
    companions: tuple[str, ...] = ()
    loose: tuple[str, ...] = ()


def fabric(manager: str, branch: str, from_ubuntu: bool) -> FabricSet:
    """As in NVIDIA's driver container. NVIDIA dropped the branch from the names with 580, and Ubuntu did not."""
    if int(branch) < 580 or from_ubuntu:
        name = "nvidia-fabricmanager-{branch}" if manager == "apt" else "nvidia-fabric-manager"
        return FabricSet((name, "libnvidia-nscq-{branch}"))
    if int(branch) < 620:
        return FabricSet(("nvidia-fabricmanager", "libnvidia-nscq"))
    if library := FABRIC_LIBRARIES.get(manager):
        return FabricSet((library, "libnvidia-nscq"), loose=(FABRIC_DIRECT,))
    # No source gives the library's name on SUSE.
    return FabricSet(("libnvidia-nscq",), tuple(FABRIC_LIBRARIES.values()), (FABRIC_DIRECT,))
