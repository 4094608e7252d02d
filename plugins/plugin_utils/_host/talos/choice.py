"""Which extensions a node needs. A Talos release fixes each channel's driver, so the choice is between channels."""

from __future__ import annotations

import re
from dataclasses import dataclass

from ....module_utils._talos.discovery import TalosFacts
from ..._model import hardware
from ..._model.findings import Blocked, Finding
from ..._schematics import extension_table as table
from ..._schematics import schematic
from ..._settings.settings import Settings

# Before this, the open modules refuse GeForce and workstation cards unless an option is set.
FIRST_OPEN_FOR_ALL = 545
# The first whose Fabric Manager extension has the subnet manager.
WITH_NVLINK5 = (1, 12)


@dataclass(frozen=True)
class Asked:
    channel: str = "auto"
    kernel_module: str = "auto"
    branch: str | None = None
    version: str | None = None

    @classmethod
    def by(cls, settings: Settings) -> Asked:
        return cls(
            settings.talos.channel, settings.driver_kernel_module, settings.driver_branch, settings.driver_version
        )


@dataclass(frozen=True)
class Driver:
    channel: str
    kernel_module: str
    version: str

    @property
    def branch(self) -> str:
        return self.version.partition(".")[0]


def _driver_in(tag: str) -> str | None:
    found = re.match(r"\d{3}\.\d+(\.\d+)?", tag)
    return found[0] if found else None


def booted(facts: TalosFacts) -> Driver | None:
    for name, tag in facts.extensions.items():
        part, version = schematic.nvidia_part([name]), _driver_in(tag)
        if part.kernel_module and part.channel and version:
            return Driver(part.channel, part.kernel_module, version)
    return None


def misfit(driver: Driver, facts: TalosFacts, asked: Asked) -> str | None:
    for setting, wanted, found in (
        ("gpu_talos_channel", asked.channel, driver.channel),
        ("gpu_driver_kernel_module", asked.kernel_module, driver.kernel_module),
        ("gpu_driver_branch", asked.branch, driver.branch),
        ("gpu_driver_version", asked.version, driver.version),
    ):
        if wanted not in (None, "auto", found):
            return f"{setting} is {wanted}"
    # A saved Node shows none.
    if not facts.gpus:
        return None
    running = facts.driver_version if all(gpu.bound_to == "nvidia" for gpu in facts.usable_gpus) else None
    try:
        hardware.choose([gpu.device_id for gpu in facts.usable_gpus], driver.branch, driver.kernel_module, running)
    except hardware.NoDriver as error:
        return str(error)
    return None


def gap(facts: TalosFacts, asked: Asked) -> str | None:
    """Why the booted image is not right, if it is not."""
    driver, part = booted(facts), schematic.nvidia_part(list(facts.extensions))
    if not driver:
        return "it has no NVIDIA module extension"
    if not (part.kernel_module and part.channel):
        return f"its extensions do not go together: {', '.join(part.names)}"
    if not part.toolkit:
        return "it has no container toolkit extension"
    if facts.fabric and not part.fabric_manager:
        return "it has NVSwitches and no Fabric Manager extension"
    why = misfit(driver, facts, asked)
    return why and f"it has driver {driver.version} ({driver.channel}, {driver.kernel_module}), and {why}"


def obstacles(facts: TalosFacts) -> list[Finding]:
    """What no choice of extensions can mend."""
    found = []
    if facts.fabric == "nvlink5" and facts.release < WITH_NVLINK5:
        message = f"The node has NVLink 5 switches, which the Fabric Manager of Talos {facts.version} cannot manage."
        found.append(Finding("fabric_manager_needed", message, "Upgrade to Talos 1.12 or later."))
    if conflict := next((gpu.bound_to for gpu in facts.usable_gpus if gpu.bound_to not in (None, "nvidia")), None):
        fix = "Take its extension out of the node's schematic and its module out of the machine config, and upgrade."
        found.append(Finding("driver_conflict", f"The module {conflict} holds the GPUs.", fix))
    return found


def choose(facts: TalosFacts, asked: Asked, offered: dict[str, str], needs_manager: bool) -> Driver:
    """`offered` are the factory's images by their names. What the node has is kept as far as it fits."""
    present = booted(facts)
    fitting = []
    reasons: dict[str, None] = {}
    for channel in table.CHANNELS if facts.release >= table.FIRST_WITH_CHANNELS else ("lts",):
        for flavour in hardware.EITHER if asked.kernel_module == "auto" else (asked.kernel_module,):
            names = schematic.extension_names(facts.version, flavour, channel, needs_manager)
            lacking = [name for name in names if name not in offered]
            version = None if lacking else _driver_in(offered[names[0]].partition("@")[0].rpartition(":")[2])
            if not version:
                reasons[f"the factory offers no {(lacking or names)[0]}"] = None
            elif why := misfit(Driver(channel, flavour, version), facts, asked):
                reasons[f"{channel} has {version}, and {why}"] = None
            else:
                fitting.append(Driver(channel, flavour, version))
    if not fitting:
        message = f"No extension for Talos {facts.version} serves this node: {'; '.join(reasons)}."
        fix = "A Talos release fixes its drivers. Change the settings named, or move to a release with another driver."
        raise Blocked(Finding("talos_no_driver", message, fix))

    def drawbacks(driver: Driver) -> tuple[bool, ...]:
        is_early_open = driver.kernel_module == "open" and int(driver.branch) < FIRST_OPEN_FOR_ALL
        return (
            bool(present and driver.channel != present.channel),
            bool(present and driver.kernel_module != present.kernel_module),
            is_early_open and any(gpu.is_vga for gpu in facts.usable_gpus),
        )

    return min(fitting, key=drawbacks)
