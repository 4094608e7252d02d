"""How a changed driver comes to run: by a reload of its modules, or by a reboot."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field

from ....module_utils._node import paths
from ....module_utils._node.driver.reload import UNITS
from ....module_utils._shared.steps import step
from ..._model.facts import Module, NodeFacts
from ..._model.findings import Finding, some
from ..._model.work import Work
from ..._settings.settings import Settings
from .. import reboot
from . import coherent_memory, verify


@dataclass(frozen=True)
class Circumstances:
    """What the host's facts do not show."""

    # The run evicts the pods that use its GPUs, and pauses NVIDIA's.
    is_drained: bool = False
    # The operator's MIG manager partitions its GPUs again.
    has_mig_manager: bool = False
    # Why another concern reboots the host.
    reboot_cause: str | None = None
    # Those of DaemonSets, and static ones, that use its GPUs.
    lasting_pods: list[str] = field(default_factory=list)
    # It is out of service already, so any try is worth it.
    is_out: bool = False
    # This undoes a change that has failed, perhaps for having been a reload.
    has_failed: bool = False


@dataclass(frozen=True)
class Obstacle:
    cause: str
    fix: str = ""
    # Otherwise a reload would go through, but a reboot is the safer way.
    is_certain: bool = True


def swap_cause(facts: NodeFacts, module: Module, has_old_options: bool) -> str | None:
    """Why the loaded modules must go."""
    loaded = facts["driver"]["loaded"]
    if loaded and loaded != module:
        return f"the {loaded['kernel_module']} module {loaded['version']} is loaded"
    if loaded and has_old_options:
        return "the modules are loaded with other options"
    return "an earlier run has begun to reload it" if facts["files"].get(paths.RELOAD) else None


def plan(work: Work, facts: NodeFacts, settings: Settings, gpus: list[str], around: Circumstances, cause: str) -> bool:
    """Whether it is a reload."""
    mode, found = settings.driver_activation, list(_obstacles(facts, settings, gpus, around))
    if mode == "reboot" or (mode == "auto" and (found or around.has_failed)):
        why_not = found[0].cause if found and mode == "auto" else ""
        reboot.plan(work, settings, cause + (why_not and f", and {why_not}"))
        return False
    may_reboot = mode == "auto"
    if may_reboot and not settings.allow_reboot:
        message = f"The driver must be reloaded, because {cause}. If that fails, the node would be rebooted."
        fix = "Set gpu_allow_reboot=true. Or set gpu_driver_activation=reload, which keeps the old driver instead."
        work.blockers.append(Finding("reboot_needed", message, fix))
    for it in found:
        message = f"The driver {'cannot be' if it.is_certain else 'may not work once'} reloaded, because {it.cause}."
        fix = f"{it.fix} With gpu_driver_activation=auto and gpu_allow_reboot=true, the node is rebooted.".strip()
        is_blocker = it.is_certain and not around.is_out
        (work.blockers if is_blocker else work.warnings).append(Finding("reload_impossible", message, fix))
    wording = "reload the driver, because {cause}"
    # The worst case is what is approved, so that a reboot that turns out to be needed is covered too.
    planned = step("reboot", wording + "; reboot only if that fails") if may_reboot else step("reload_driver", wording)
    order = {"units": settings.driver_units, "gpus": len(gpus), "may_reboot": may_reboot}
    work.do(planned.noting(cause=cause).causing("reboot" if may_reboot else "drain"), reload=order, ends_pods=True)
    return True


def _obstacles(facts: NodeFacts, settings: Settings, gpus: list[str], around: Circumstances) -> Iterator[Obstacle]:
    driver, kernel = facts["driver"], facts["kernel"]
    if kernel["running"] not in kernel["installed"]:
        yield Obstacle(f"the running kernel {kernel['running']} is no longer installed")
    stopped = {*UNITS, *(name.removesuffix(".service") for name in settings.driver_units)}
    # A monitor runs nvidia-smi for a moment.
    programs = [it for it in driver["programs"] if it["unit"] not in stopped and it["name"] != "nvidia-smi"]
    if names := [it["name"] + (it["unit"] and f" ({it['unit']}.service)") for it in programs if not it["is_in_pod"]]:
        yield Obstacle(f"the GPUs are held by {some(names)}", "End that, or name its unit in gpu_driver_units.")
    if not around.is_drained and (names := [it["name"] for it in programs if it["is_in_pod"]]):
        yield Obstacle(f"pods that this run does not drain hold the GPUs: {some(names)}", "Stop them, NVIDIA's too.")
    if driver["foreign_modules"]:
        yield Obstacle(f"the driver is in use by the module {some(driver['foreign_modules'])}", "Unload that.")
    yield from _doubts(facts, gpus, around)


def _doubts(facts: NodeFacts, gpus: list[str], around: Circumstances) -> Iterator[Obstacle]:
    driver, smi = facts["driver"], facts["driver"]["smi"]
    if driver["loaded"] and smi["gpus"] < len(gpus) and smi["status"] != verify.VERSION_MISMATCH:
        yield Obstacle("a GPU does not answer", is_certain=False)
    if around.lasting_pods:
        yield Obstacle(f"no drain moves the GPU pods {some(around.lasting_pods)}", "Stop them.", is_certain=False)
    if smi["mig_devices"] and not around.has_mig_manager:
        fix = "Make sure that the unit that makes them is in gpu_driver_units."
        yield Obstacle("the operator's MIG manager would not make the MIG instances again", fix, is_certain=False)
    if coherent_memory.is_onlined(facts, gpus):
        yield Obstacle("the kernel uses the GPUs' memory as its own", is_certain=False)
