"""The steps of gpu_driver."""

from __future__ import annotations

from ....module_utils._node import paths
from ....module_utils._node.facts.fabric import UMAD
from ..._model import hardware, records
from ..._model.facts import Module, NodeFacts, Unit
from ..._model.findings import Blocked, Finding
from ..._model.node_plan import Target
from ..._model.package_facts import Answer
from ..._model.records import Record
from ..._model.work import Work
from ..._platforms import linux
from ..._settings.settings import Settings
from ..packages import locked, permissions
from . import coherent_memory, modprobe, packages, persistence, progress, secure_boot, vgpu, way_back

MODULES = ["nvidia", "nvidia-uvm"]
# "static" and "indirect" units are started by udev or another unit, and cannot be enabled.
STARTS_AT_BOOT = ("enabled", "static", "indirect", "alias", "generated")


def choose(settings: Settings, device_ids: list[str], record: Record | None, running: str | None = None) -> Target:
    """What is installed stays, unless a setting says otherwise."""
    version, branch, flavour = settings.driver_version, settings.driver_branch, settings.driver_kernel_module
    if record and not version and branch in (None, record.version.split(".")[0]):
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
    rivals = facts["driver"]["rivals_loaded"] if facts["kernel"]["can_load_modules"] else []
    if linux.is_supported(facts):
        modprobe.block_nouveau(work, facts)
        if rivals:
            _reboot(work, settings, f"{rivals[0]} holds the GPUs")
    elif rivals:
        message = f"{rivals[0]} holds the GPUs, and this release cannot block it on {facts['os']['pretty_name']}."
        raise Blocked(Finding("unsupported_system", message, "Block it yourself, in the initramfs too, and reboot."))
    return work


def plan_for_host(
    facts: NodeFacts,
    settings: Settings,
    gpus: list[str],
    record: Record | None,
    answer: Answer | None,
    rollback: bool = False,
    retreat: bool = False,
) -> tuple[Work, Target]:
    """A `retreat` is a rollback after a failure: it undoes an unsettled change, and never a settled one."""
    if not facts["kernel"]["targets"]:
        message = f"This {facts['environment']} has no installed kernel to build the driver for."
        raise Blocked(Finding("no_kernel", message, "Install the kernel that it will boot."))
    found = progress.read(facts, record)
    work = Work(actions={"unsettled": True, "settles": True} if found.is_unsettled else {})
    modprobe.block_nouveau(work, facts)
    is_returning, as_locked = False, locked.with_driver(settings, facts, gpus, record)
    if rollback or retreat:
        if not record:
            raise Blocked(way_back.NOTHING_EARLIER)
        settled, is_returning = way_back.destination(work, found, retreat)
        asked = _options(facts, settings, gpus, record, settled.record.version.split(".")[0])
        work.warnings += way_back.would_move_on(settings, as_locked, settled, asked)
        way_back.plan_packages(work, facts, record, settled, found, answer)
        old, options = settled.record, settled.options
        target, is_prebuilt = Target(old.version.split(".")[0], old.version, old.kernel_module), old.prebuilt
    else:
        vgpu.refuse_host_driver(facts, record)
        target, is_prebuilt = _plan_packages(work, facts, as_locked, gpus, record, answer, found)
        options = _options(facts, settings, gpus, record, target.branch)
    _bring_up(work, facts, settings, target, is_prebuilt, options)

    coming = records.from_data(work.actions.pop("record")) if "record" in work.actions else record
    is_change = coming != record or work.actions.get("install") or options != facts["files"][paths.MODULE_OPTIONS]
    if coming and (is_change or is_returning or found.is_unsettled):
        way_back.announce(work, found, coming, options, is_returning)
        if not (rollback or retreat or "problem" in (answer or {})):
            way_back.keep_open(work, facts, settings, found, coming, answer)
        if not work.steps:
            work.add(f"verify driver {coming.version}, as the run that installed it did not")
    # The run that was cut short may not have got that far.
    if found.is_unsettled and work.actions.keys() & {"reboot", "load", "install"}:
        modprobe.rebuild_initramfs(work, facts)
    if not work.steps and facts["driver"]["loaded"] and not facts["driver"]["smi"]["gpus"]:
        message = "The driver is installed and loaded, but no usable GPU answers."
        work.warnings.append(Finding("driver_broken", message, "Run the verify playbook to see why."))
    if coming and not (rollback or retreat):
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
) -> tuple[Target, bool]:
    # Only a driver that has passed verification is kept as the way back.
    running = found.way_back.record.version if found.way_back else None
    target = choose(settings, gpus, record, running)
    signed = secure_boot.needs_signed(work, facts, settings, target, builds_here=bool(record and not record.prebuilt))
    needs = packages.Needs(signed, facts["fabric"]["kind"] if facts["fabric"] else None)
    planned = packages.plan(work, facts, settings, target, needs, record, answer, found)
    if planned.version:
        # Some sources have only one branch, whatever the GPUs would prefer.
        target = Target(planned.version.split(".")[0], planned.version, target.kernel_module)
        _fit(gpus, target.branch, target.kernel_module or "auto", running)
    return target, planned.is_prebuilt


def _bring_up(
    work: Work, facts: NodeFacts, settings: Settings, target: Target, is_prebuilt: bool, options: str | None
) -> None:
    """From the packages to a running driver."""
    module = Module(version=target.version or "", kernel_module=target.kernel_module or "")
    work.actions.update(module=module, kernels=facts["kernel"]["targets"])
    _modules_on_disk(work, facts, module, is_prebuilt)
    if facts["driver"]["loaded"] and (work.actions.get("reloads_systemd") or work.actions.get("uninstall")):
        # Even at the same version, new packages replace the libraries and stop the services under running jobs.
        work.disruption, work.actions["ends_pods"] = "drain", True
    modules = [*MODULES, *([UMAD] if facts["fabric"] and facts["fabric"]["kind"] == "nvlink5" else [])]
    at_boot = modprobe.HEADER + "".join(f"{name}\n" for name in modules)
    if facts["files"][paths.MODULES_AT_BOOT] != at_boot:
        work.add("load the driver at boot")
        work.write(paths.MODULES_AT_BOOT, at_boot)
    has_old_options = modprobe.set_options(work, facts, options)
    if facts["kernel"]["can_load_modules"]:
        awaits_umad = UMAD in modules and facts["fabric"] and not facts["fabric"]["manager"]["active"]
        if cause := _reboot_cause(facts, module, has_old_options):
            _reboot(work, settings, cause)
        elif not (facts["driver"]["loaded"] and facts["driver"]["has_uvm"]) or awaits_umad:
            work.add("load the driver", load=modules)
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
    verb = "check for" if is_prebuilt else "build"
    work.add(f"{verb} the {module['kernel_module']} module for {lacking}", build=not is_prebuilt)


def _reboot_cause(facts: NodeFacts, module: Module, has_old_options: bool) -> str | None:
    loaded, rivals = facts["driver"]["loaded"], facts["driver"]["rivals_loaded"]
    if not loaded:
        return f"{rivals[0]} holds the GPUs" if rivals else None
    if loaded != module:
        return f"the {loaded['kernel_module']} module {loaded['version']} is loaded"
    return "the modules are loaded with other options" if has_old_options else None


def _reboot(work: Work, settings: Settings, cause: str) -> None:
    work.add(f"reboot, because {cause}", reboot=True)
    work.disruption = "reboot"
    if not settings.allow_reboot:
        work.blockers.append(
            Finding("reboot_needed", f"A reboot is needed, because {cause}.", "Set gpu_allow_reboot=true.")
        )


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
        work.add(f"{'run' if can_start else 'enable'} {name}", start=can_start)
        work.actions.setdefault("services", []).append(f"{name}.service")
    if not is_enabled:
        # `systemctl enable` reloads.
        work.actions["reloads_systemd"] = True
