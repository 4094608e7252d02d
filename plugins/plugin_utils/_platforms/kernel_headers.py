"""The packages with a kernel's headers, as `name` or `name=version`."""

from __future__ import annotations

import re

from .._model.facts import NodeFacts
from .._model.findings import Blocked, Finding


def flavour(kernel: str) -> str:
    """On SUSE, where it ends the name: default, azure or 64kb."""
    return kernel.rsplit("-", 1)[-1]


def exact(facts: NodeFacts, kernel: str) -> str:
    manager = facts["packages"]["manager"]
    if manager == "apt":
        return f"linux-headers-{kernel}"
    if manager == "zypper":
        return f"kernel-{flavour(kernel)}-devel={kernel.rsplit('-', 1)[0]}"
    if manager == "dnf":
        release, _separator, variant = kernel.partition("+")
        series = ".".join(release.split(".")[:2])
        # Amazon Linux 2023 names every series but its first.
        is_named = (facts["os"]["id"], facts["os"]["version_id"]) == ("amzn", "2023") and series != "6.1"
        name = "kernel" + (series if is_named else "") + (f"-{variant}" if variant else "")
        return f"{name}-devel={release.removesuffix('.' + facts['machine'])}"
    if package := facts["packages"]["kernel_packages"].get(kernel):
        return f"{package['name']}-headers={package['version']}"
    message = f"No installed package has kernel {kernel}, so there are no headers for it."
    raise Blocked(Finding("headers_missing", message, "If an upgrade has replaced it, reboot into the new kernel."))


def metapackage_flavours(facts: NodeFacts) -> list[str]:
    """Of the Debian and Ubuntu packages that follow kernel updates: amd64, generic-hwe-24.04 and the like."""
    names = (re.fullmatch(r"linux-image-(?!unsigned)([a-z].*)", name) for name in facts["packages"]["installed"])
    return [match[1] for match in names if match]


def for_updates(facts: NodeFacts) -> list[str]:
    """What brings the headers of future kernels, so that DKMS can follow them."""
    if facts["packages"]["manager"] == "dnf":
        # dkms requires this one, and its newest version would bring a kernel along.
        return [exact(facts, kernel).replace("=", "-matched=") for kernel in facts["kernel"]["targets"][-1:]]
    twins = (f"linux-headers-{name}" for name in metapackage_flavours(facts))
    return [name for name in twins if name not in facts["packages"]["installed"]]
