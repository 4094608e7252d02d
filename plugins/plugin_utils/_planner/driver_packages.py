"""The packages that make up a host's driver."""

from __future__ import annotations

import re
from dataclasses import dataclass

from . import packages, platforms
from .facts import NodeFacts
from .package_facts import Answer
from .records import Record
from .settings import Settings
from .work import Work


@dataclass(frozen=True)
class Target:
    branch: str | None = None
    version: str | None = None
    kernel_module: str | None = None


@dataclass(frozen=True)
class Needs:
    # The kernel loads only modules that its vendor signed.
    signed: bool = False
    # None, "nvswitch" (Fabric Manager and NSCQ) or "nvlink5" (NVLSM too).
    fabric: str | None = None


@dataclass(frozen=True)
class Planned:
    # None until the package request is answered.
    version: str | None
    # The packages hold finished modules, so DKMS has nothing to build.
    is_prebuilt: bool = False


def offers_signed(facts: NodeFacts, settings: Settings, target: Target) -> bool:
    return False


def plan(
    work: Work,
    facts: NodeFacts,
    settings: Settings,
    target: Target,
    needs: Needs,
    record: Record | None,
    answer: Answer | None,
) -> Planned:
    return Planned(
        packages.plan(work, _wish(facts, settings, target), facts, platforms.identify(facts)[1], record, answer)
    )


def _wish(facts: NodeFacts, settings: Settings, target: Target) -> packages.Wish:
    platform, architecture = platforms.identify(facts)
    row = platform.packages_for(target.branch or "0")
    names = [row.user_space, row.open if target.kernel_module == "open" else row.proprietary]
    installed = facts["apt"]["packages"]
    present = [name for name, state in installed.items() if packages.is_driver_package(name, state["version"])]
    # Whatever else of a driver is here moves with it, apart from the other flavour of the module.
    moving = [name for name in present if not re.search("dkms|kernel-source|-open$", name)]
    wanted = {"version": target.version, "kernel_module": target.kernel_module}
    headers = [
        f"linux-headers-{kernel}"
        for kernel in facts["kernel"]["targets"]
        if kernel not in facts["kernel"]["with_headers"] and facts["driver"]["built"][kernel] != wanted
    ]
    # The twin of a kernel metapackage brings the headers of future kernels, so that DKMS can follow updates.
    twins = [
        name.replace("-image-", "-headers-") for name in installed if re.match(r"linux-image-(?!unsigned)[a-z]", name)
    ]
    url = f"{settings.driver_repository}/{platform.folder}/{architecture.cuda_folder}"
    return packages.Wish(
        component="driver",
        url=url,
        key_url=f"{url}/{platform.key_file}",
        fingerprint=settings.driver_key_fingerprint or platform.fingerprint,
        packages=[name.format(branch=target.branch) for name in names],
        version=target.version,
        version_prefix=f"{target.branch}.",
        kernel_module=target.kernel_module,
        companions=sorted({*(name.format(branch=target.branch) for name in row.companions), *moving}),
        replaceable=[name for name in present if name not in packages.LOOSELY_COUPLED],
        headers=headers,
        future_headers=[name for name in twins if name not in installed],
    )
