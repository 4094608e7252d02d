"""Fabric Manager, without which CUDA fails with error 802 on a host with NVSwitches."""

from __future__ import annotations

from collections.abc import Iterator

from ....module_utils._node.facts.fabric import UMAD
from ..._model.facts import Fabric, NodeFacts
from ..._model.findings import Finding
from .fault import Fault

# GPUs before Hopper do not report the fabric.
NOT_REPORTED = ("N/A", "Not Supported")


def kernel_obstacles(facts: NodeFacts, installs: list[str]) -> list[Finding]:
    """They hold whoever supplies the driver."""
    coming = {name.partition("=")[0] for name in installs}
    without = facts["fabric"]["without_umad"] if facts["fabric"] else []
    if not (kernels := [kernel for kernel in without if f"linux-modules-extra-{kernel}" not in coming]):
        return []
    message = (
        f"The NVLink 5 switches are managed through the module {UMAD}, which kernel {' and '.join(kernels)} lacks."
    )
    fix = "Install the kernel's extra modules: linux-modules-extra on Ubuntu, kernel-modules-extra on Amazon Linux."
    return [Finding("fabric_manager_needed", message, fix)]


def preinstalled_obstacles(facts: NodeFacts) -> list[Finding]:
    if not facts["fabric"] or facts["fabric"]["manager"]["active"] or not facts["kernel"]["can_load_modules"]:
        return []
    message = "The host has NVSwitches and a driver of someone else's, but nvidia-fabricmanager is not running."
    fix = "Start the one that belongs to that driver. Or set gpu_driver_source=host to have both installed."
    return [Finding("fabric_manager_needed", message, fix)]


def is_training(fabric: Fabric | None) -> bool:
    return bool(fabric and fabric["manager"]["active"] and any(gpu["state"] == "In Progress" for gpu in fabric["gpus"]))


def faults(fabric: Fabric | None) -> Iterator[Fault]:
    if not fabric:
        return
    unready = [
        gpu
        for gpu in fabric["gpus"]
        if gpu["state"] not in NOT_REPORTED and (gpu["state"], gpu["status"]) != ("Completed", "Success")
    ]
    if not fabric["manager"]["active"]:
        message = "nvidia-fabricmanager is not running, so CUDA cannot start."
        yield Fault("fabric_incomplete", message, "", (fabric["manager"]["log"],))
    elif unready:
        message = (
            f"The NVLink fabric is {unready[0]['state']} (status {unready[0]['status']}) on {len(unready)} of "
            f"{len(fabric['gpus'])} GPUs, so CUDA cannot start there."
        )
        yield Fault("fabric_incomplete", message, "See /var/log/fabricmanager.log.")
