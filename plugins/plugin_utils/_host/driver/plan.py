"""The steps of gpu_driver."""

from __future__ import annotations

from dataclasses import replace

from ....module_utils._node import paths
from ....module_utils._node.facts.fabric import UMAD
from ....module_utils._node.system.operating_system import STARTS_AT_BOOT
from ....module_utils._shared.steps import routine, step
from ..._model import hardware, records
from ..._model.facts import Module, NodeFacts
from ..._model.findings import Blocked, Finding
from ..._model.node_plan import GoingBack, Target
from ..._model.package_facts import Answer
from ..._model.records import Record
from ..._model.runtime_facts import Unit
from ..._model.work import Work
from ..._platforms import linux
from ..._settings.settings import Settings
from .. import reboot
from ..concern import AddOns
from ..packages import locked, permissions
from . import (
    activation,
    coherent_memory,
    modprobe,
    packages,
    persistence,
    prebuild,
    progress,
    rollback,
    secure_boot,
    vgpu,
)

MODULES = ["nvidia", "nvidia-uvm"]


def choose(settings: Settings, device_ids: list[str], record: Record | None, running: str | None = None) -> Target:
    """What is installed stays, unless a setting says otherwise."""
    version, branch, flavour = settings.driver_version, settings.driver_branch, settings.driver_kernel_module
    if record and not version and branch in (None, record.branch):
        version = record.version
    if record and flavour == "auto" and version == record.version:
        flavour = record.kernel_module or flavour
    choice = _fit(device_ids, version.split(".")[0] if version else branch, flavour, running)
    return Target(choice.branch, version, choice.kernel_module)


def _fit(device_ids: list[str], branch: str | None, flavour: str, running: str | None) -> hardware.Choice:
    try:
        return hardware.choose(device_ids, branch, flavour, running)
    except hardware.NoDriver as error:
        fix = "Change gpu_driver_branch, gpu_driver_version, gpu_driver_kernel_module or gpu_driver_package_source."
        raise Blocked(Finding("driver_unsuitable", f"The driver does not fit: {error}.", fix)) from error


def plan_for_operator(facts: NodeFacts, settings: Settings) -> Work:
    """The operator's driver needs nouveau out of the way too, and unloading it live can crash the kernel."""
    work = Work()
    if facts["driver"]["loaded"]:
        return work
    secure_boot.judge_operators_driver(work, facts, settings)
    others = facts["driver"]["conflicting_modules"] if facts["kernel"]["can_load_modules"] else []
    if linux.is_supported(facts):
        modprobe.block_nouveau(work, facts)
        if others:
            reboot.plan(work, settings, f"{others[0]} holds the GPUs")
    elif others:
        message = f"{others[0]} holds the GPUs, and this release cannot block it on {facts['os']['pretty_name']}."
        raise Blocked(Finding("unsupported_system", message, "Block it yourself, in the initramfs too, and reboot."))
    return work


def plan_for_host(
    facts: NodeFacts,
    settings: Settings,
    gpus: list[str],
    record: Record | None,
    answer: Answer | None,
    going_back: GoingBack | None = None,
    add_ons: AddOns | None = None,
    around: activation.Circumstances | None = None,
) -> tuple[Work, Target]:
    add_ons, given = add_ons or AddOns(), settings.driver_module_options
    options_of = {module: add_ons.options.get(module, {}) | given.get(module, {}) for module in given | add_ons.options}
    settings = replace(settings, driver_module_options=options_of)
    if not facts["kernel"]["targets"]:
        message = f"This {facts['environment']} has no installed kernel to build the driver for."
        raise Blocked(Finding("no_kernel", message, "Install the kernel that it will boot."))
    found = progress.read(facts, record)
    work = Work(actions={"unverified": True, "commits": True} if found.is_unverified else {})
    modprobe.block_nouveau(work, facts)
    is_returning, as_locked = False, locked.with_driver(settings, facts, gpus, record)
    if going_back:
        if not record:
            raise Blocked(rollback.NOTHING_EARLIER)
        good, is_returning = rollback.destination(work, found, is_automatic=going_back == "automatic")
        asked = _options(facts, settings, gpus, record, good.record.branch)
        work.warnings += rollback.would_move_on(settings, as_locked, good, asked)
        rollback.plan_packages(work, facts, record, good, found, answer)
        old, options = good.record, good.options
        target, is_prebuilt = Target(old.branch, old.version, old.kernel_module), old.prebuilt
    else:
        vgpu.refuse_host_driver(facts, record)
        target, is_prebuilt = _plan_packages(work, facts, as_locked, gpus, record, answer, found, add_ons)
        options = _options(facts, settings, gpus, record, target.branch)
    has_old_options = _put_in_place(work, facts, target, is_prebuilt, options)
    around, has_failed = around or activation.Circumstances(), going_back == "automatic"
    around = replace(around, is_out=has_failed or found.is_unverified, has_failed=has_failed)
    _bring_up(work, facts, settings, gpus, around, has_old_options)

    coming = records.from_data(work.actions.pop("record")) if "record" in work.actions else record
    is_change = coming != record or work.actions.get("install") or options != facts["files"][paths.MODULE_OPTIONS]
    if coming and (is_change or is_returning or found.is_unverified):
        rollback.announce(work, found, coming, options, is_returning)
        if not (going_back or "problem" in (answer or {})):
            rollback.judge_reversal(work, facts, settings, found, coming, answer)
        if not work.steps:
            wording = "verify driver {version}, as the run that installed it did not"
            work.do(routine("verify_driver", wording, version=coming.version))
    if coming:
        prebuild.plan(work, facts, settings, coming, found.last_known_good.record if found.last_known_good else None)
    # The run that was cut short may not have got that far.
    if found.is_unverified and work.actions.keys() & {"reboot", "load", "install"}:
        modprobe.rebuild_initramfs(work, facts)
    if not work.steps and facts["driver"]["loaded"] and not facts["driver"]["smi"]["gpus"]:
        message = "The driver is installed and loaded, but no usable GPU answers."
        work.warnings.append(Finding("driver_broken", message, "Run the verify playbook to see why."))
    if coming and not going_back:
        persistence.plan(work, facts, coming)
    permissions.restore(work, facts, permissions.for_modules(facts) | permissions.for_repository(facts, "driver"))
    return work, target


def _options(
    facts: NodeFacts, settings: Settings, gpus: list[str], record: Record | None, branch: str | None
) -> str | None:
    options = coherent_memory.module_options(facts, settings, gpus, record, branch)
    return modprobe.options_text(options, facts["os"]["id"] == "debian")


def _plan_packages(
    work: Work,
    facts: NodeFacts,
    settings: Settings,
    gpus: list[str],
    record: Record | None,
    answer: Answer | None,
    found: progress.Progress,
    add_ons: AddOns,
) -> tuple[Target, bool]:
    # Only a driver that has passed verification is kept as the last known good.
    running = found.last_known_good.record.version if found.last_known_good else None
    target = choose(settings, gpus, record, running)
    signed = secure_boot.needs_signed(work, facts, settings, target, builds_here=bool(record and not record.prebuilt))
    needs = packages.Needs(signed, facts["fabric"]["kind"] if facts["fabric"] else None, add_ons)
    planned = packages.plan(work, facts, settings, target, needs, record, answer, found)
    if planned.version:
        # Some sources have only one branch, whatever the GPUs would prefer.
        target = Target(planned.version.split(".")[0], planned.version, target.kernel_module)
        _fit(gpus, target.branch, target.kernel_module or "auto", running)
    return target, planned.is_prebuilt


def _modules(facts: NodeFacts) -> list[str]:
    return [*MODULES, *([UMAD] if facts["fabric"] and facts["fabric"]["kind"] == "nvlink5" else [])]


def _put_in_place(work: Work, facts: NodeFacts, target: Target, is_prebuilt: bool, options: str | None) -> bool:
    """The modules, and how they are loaded. Returns whether the loaded ones have other options."""
    module = Module(version=target.version or "", kernel_module=target.kernel_module or "")
    work.actions.update(module=module, kernels=facts["kernel"]["targets"])
    _modules_on_disk(work, facts, module, is_prebuilt)
    if facts["driver"]["loaded"] and (work.actions.get("reloads_systemd") or work.actions.get("uninstall")):
        # Even at the same version, new packages replace the libraries and stop the services under running jobs.
        work.disruption, work.actions["ends_pods"] = "drain", True
    at_boot = modprobe.HEADER + "".join(f"{name}\n" for name in _modules(facts))
    if facts["files"][paths.MODULES_AT_BOOT] != at_boot:
        work.do(step("load_at_boot", "load the driver at boot"))
        work.write(paths.MODULES_AT_BOOT, at_boot)
    return modprobe.set_options(work, facts, options)


def _bring_up(
    work: Work,
    facts: NodeFacts,
    settings: Settings,
    gpus: list[str],
    around: activation.Circumstances,
    has_old_options: bool,
) -> None:
    driver, modules = facts["driver"], _modules(facts)
    if facts["kernel"]["can_load_modules"]:
        awaits_umad = UMAD in modules and facts["fabric"] and not facts["fabric"]["manager"]["active"]
        if driver["conflicting_modules"] and not driver["loaded"]:
            reboot.plan(work, settings, f"{driver['conflicting_modules'][0]} holds the GPUs")
        elif around.reboot_cause:
            reboot.plan(work, settings, around.reboot_cause)
        elif cause := activation.swap_cause(facts, work.actions["module"], has_old_options):
            if activation.plan(work, facts, settings, gpus, around, cause):
                work.actions["load"] = modules
        elif not (driver["loaded"] and driver["has_uvm"]) or awaits_umad:
            work.do(step("load_driver", "load the driver"), load=modules)
    _services(work, facts)


def _modules_on_disk(work: Work, facts: NodeFacts, module: Module, is_prebuilt: bool) -> None:
    lacking = " and ".join(name for name in facts["kernel"]["targets"] if facts["driver"]["built"][name] != module)
    if not lacking:
        return
    if is_prebuilt and not (work.package_request or work.actions.get("install")):
        message = f"The signed driver {module['version']} has no module for kernel {lacking}."
        fix = "Set a gpu_driver_version that was built for it, or boot a kernel that has the module."
        work.blockers.append(Finding("headers_missing", message, fix))
    if (facts["os"]["id"], facts["os"]["version_id"]) == ("amzn", "2") and not lacking.startswith("4."):
        message = "Amazon Linux 2 builds its 5.x kernels with gcc10, and the driver's build fails with the default gcc."
        work.warnings.append(Finding("compiler_mismatch", message, "Have DKMS build with CC=/usr/bin/gcc10-gcc."))
    about = {"flavour": module["kernel_module"], "kernels": lacking}
    if is_prebuilt:
        work.do(step("check_module", "check for the {flavour} module for {kernels}", **about), build=False)
    else:
        work.do(step("build_module", "build the {flavour} module for {kernels}", **about), build=True)


def _services(work: Work, facts: NodeFacts) -> None:
    if facts["fabric"] and facts["fabric"]["manager"]["enablement"].startswith("masked"):
        message = "The host has NVSwitches, but nvidia-fabricmanager is masked."
        work.blockers.append(Finding("fabric_manager_needed", message, "Unmask it."))
    elif facts["fabric"]:
        _run_service(work, facts, "nvidia-fabricmanager", facts["fabric"]["manager"])
    if facts["driver"]["persistence"]["enablement"].startswith("masked"):
        message = "nvidia-persistenced is masked, so it is left off."
        work.warnings.append(Finding("persistence_masked", message, "Unmask it to keep the GPUs initialised."))
    else:
        _run_service(work, facts, "nvidia-persistenced", facts["driver"]["persistence"])


def _run_service(work: Work, facts: NodeFacts, name: str, unit: Unit) -> None:
    can_start, is_enabled = facts["kernel"]["can_load_modules"], unit["enablement"] in STARTS_AT_BOOT
    if not is_enabled or (can_start and not unit["active"]) or work.disruption != "none":
        kind, wording = ("run_service", "run {name}") if can_start else ("enable_service", "enable {name}")
        work.do(step(kind, wording, name=name), start=can_start)
        work.actions.setdefault("services", []).append(f"{name}.service")
    if not is_enabled:
        # `systemctl enable` reloads.
        work.actions["reloads_systemd"] = True
