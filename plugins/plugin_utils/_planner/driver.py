"""The steps of gpu_driver."""

from __future__ import annotations

from ...module_utils._node import paths
from . import driver_packages, hardware, platforms
from .driver_packages import Target as Target
from .facts import Module, NodeFacts
from .findings import Blocked, Finding
from .package_facts import Answer
from .records import Record
from .settings import Settings
from .work import Work

HEADER = "# Managed by gpufleet.nvidia.\n"
NOUVEAU_BLOCK = f"{HEADER}blacklist nouveau\nblacklist nova_core\noptions nouveau modeset=0\n"
MODULES = ["nvidia", "nvidia-uvm"]
MODULES_AT_BOOT = HEADER + "".join(f"{name}\n" for name in MODULES)
# "static" and "indirect" units are started by udev or another unit, and cannot be enabled.
STARTS_AT_BOOT = ("enabled", "static", "indirect", "alias", "generated")


def choose(settings: Settings, device_ids: list[str], record: Record | None) -> Target:
    """What is installed stays, unless a setting says otherwise."""
    version, branch, flavour = settings.driver_version, settings.driver_branch, settings.driver_kernel_module
    if record and not version and branch in (None, record.version.split(".")[0]):
        version = record.version
    if record and flavour == "auto" and version == record.version:
        flavour = record.kernel_module or flavour
    try:
        choice = hardware.choose(device_ids, version.split(".")[0] if version else branch, flavour)
    except hardware.NoDriver as error:
        fix = "Change gpu_driver_branch, gpu_driver_version or gpu_driver_kernel_module, or the host's GPUs."
        raise Blocked(Finding("driver_unsuitable", f"The driver does not fit: {error}.", fix)) from error
    return Target(choice.branch, version, choice.kernel_module)


def plan_for_operator(facts: NodeFacts, settings: Settings) -> Work:
    """The operator's driver needs nouveau out of the way too, and unloading it live can crash the kernel."""
    work = Work()
    if facts["driver"]["loaded"]:
        return work
    rivals = facts["driver"]["rivals_loaded"] if facts["kernel"]["can_load_modules"] else []
    if platforms.is_supported(facts):
        _block_nouveau(work, facts)
        if rivals:
            _reboot(work, settings, f"{rivals[0]} holds the GPUs")
    elif rivals:
        message = f"{rivals[0]} holds the GPUs, and this release cannot block it on {facts['os']['pretty_name']}."
        raise Blocked(Finding("unsupported_system", message, "Block it yourself, in the initramfs too, and reboot."))
    return work


def plan_for_host(
    facts: NodeFacts, settings: Settings, target: Target, record: Record | None, answer: Answer | None
) -> tuple[Work, Target]:
    work = Work()
    kernels = facts["kernel"]["targets"]
    if not kernels:
        message = f"This {facts['environment']} has no installed kernel to build the driver for."
        raise Blocked(Finding("no_kernel", message, "Install the kernel that it will boot."))
    _block_nouveau(work, facts)
    version = driver_packages.plan(work, facts, settings, target, driver_packages.Needs(), record, answer).version
    module = Module(version=version or "", kernel_module=target.kernel_module or "")
    work.actions.update(module=module, kernels=kernels)

    if lacking := [kernel for kernel in kernels if facts["driver"]["built"][kernel] != module]:
        work.add(f"build the {target.kernel_module} module for {' and '.join(lacking)}", build=True)
    if facts["files"][paths.MODULES_AT_BOOT] != MODULES_AT_BOOT:
        work.add("load the driver at boot")
        work.write(paths.MODULES_AT_BOOT, MODULES_AT_BOOT)
    # Taking over a driver replaces its module on disk, even with the same version loaded.
    if facts["driver"]["loaded"] != module or not record:
        work.blockers += _obstacles(facts)
    if facts["driver"]["loaded"] != module:
        _activate(work, facts, settings)
    _persistence_daemon(work, facts)
    return work, Target(target.branch, version, target.kernel_module)


def _block_nouveau(work: Work, facts: NodeFacts) -> None:
    has_initramfs = facts["driver"]["initramfs"] != "none"
    if facts["files"][paths.NOUVEAU_BLOCK] != NOUVEAU_BLOCK:
        work.add("block nouveau", initramfs=has_initramfs)
        work.write(paths.NOUVEAU_BLOCK, NOUVEAU_BLOCK)
    elif facts["driver"]["initramfs"] == "stale":
        work.add("rebuild the initramfs, to block nouveau there", initramfs=True)


def _obstacles(facts: NodeFacts) -> list[Finding]:
    by_hand = "install the driver yourself; it is then left alone"
    obstacles = []
    if facts["secure_boot"] and facts["kernel"]["can_load_modules"]:
        message = "Secure Boot is on, and the kernel would reject a module that is built on the node."
        obstacles.append(Finding("secure_boot", message, f"Turn Secure Boot off, or, with signed modules, {by_hand}."))
    if facts["nvswitches"]:
        message = "The host has NVSwitches. CUDA then needs Fabric Manager, which this release does not install."
        obstacles.append(Finding("fabric_manager_needed", message, f"Together with Fabric Manager, {by_hand}."))
    return obstacles


def _activate(work: Work, facts: NodeFacts, settings: Settings) -> None:
    loaded, rivals = facts["driver"]["loaded"], facts["driver"]["rivals_loaded"]
    if not facts["kernel"]["can_load_modules"]:
        return
    if loaded:
        _reboot(work, settings, f"the {loaded['kernel_module']} module {loaded['version']} is loaded")
    elif rivals:
        _reboot(work, settings, f"{rivals[0]} holds the GPUs")
    else:
        work.add("load the driver", load=MODULES)


def _reboot(work: Work, settings: Settings, cause: str) -> None:
    work.add(f"reboot, because {cause}", reboot=True)
    work.disruption = "reboot"
    if not settings.allow_reboot:
        work.blockers.append(
            Finding("reboot_needed", f"A reboot is needed, because {cause}.", "Set gpu_allow_reboot=true.")
        )


def _persistence_daemon(work: Work, facts: NodeFacts) -> None:
    unit, can_start = facts["driver"]["persistence"], facts["kernel"]["can_load_modules"]
    if unit["enablement"].startswith("masked"):
        message = "nvidia-persistenced is masked, so it is left off."
        work.warnings.append(Finding("persistence_masked", message, "Unmask it to keep the GPUs initialised."))
    elif unit["enablement"] not in STARTS_AT_BOOT or (can_start and not unit["active"]) or work.actions.get("reboot"):
        work.add(f"{'run' if can_start else 'enable'} nvidia-persistenced", persistence=True, start=can_start)
