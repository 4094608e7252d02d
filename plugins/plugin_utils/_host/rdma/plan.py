"""The steps of gpu_rdma."""

from __future__ import annotations

from collections.abc import Iterator

from ....module_utils._node import paths
from ....module_utils._node.facts.rdma import VERBS
from ....module_utils._node.rdma import memlock
from ....module_utils._node.rdma.modules import ADD_ONS, PEERMEM
from ....module_utils._shared.steps import routine, step
from ..._model import records
from ..._model.findings import Blocked, Finding, some
from ..._model.rdma import RdmaFacts, RdmaPlan
from ..._model.work import Work
from .. import reboot
from ..concern import Planning
from ..driver import secure_boot
from ..driver.modprobe import HEADER
from ..runtime import kinds
from . import boot, ofed, ports

MEMLOCK = f"{HEADER}[Service]\nLimitMEMLOCK=infinity\n"
NO_SIGNATURE = Finding(
    "secure_boot",
    "The kernel loads only signed modules, DKMS has no enrolled key, and OFED, GDS and GDRCopy are not signed.",
    "Enrol DKMS's key with `mokutil --import`. Or do without them: DMA-BUF needs only the open GPU module.",
)


def plan(work: Work, host: Planning, found: RdmaFacts, chosen: RdmaPlan) -> None:
    """Raises Blocked."""
    wanted = boot.modules(host, found, chosen)
    if (chosen.ofed == "host" or boot.add_ons(host)) and not secure_boot.loads_own_builds(host.facts):
        raise Blocked(NO_SIGNATURE)
    work.blockers += _add_on_obstacles(host, found)
    if chosen.ofed == "host":
        ofed.plan(work, host)
    elif host.settings.rdma.version:
        why = "the host has an OFED of its own" if chosen.ofed else "DMA-BUF needs no OFED"
        message = f"gpu_rdma_version has no effect, as {why}."
        work.warnings.append(Finding("options_ignored", message, "Unset it, or see docs/rdma.md."))
    plan_modules(work, host, found, wanted, chosen.ofed == "host")
    boot.plan(work, host, found, chosen.method, wanted)
    _plan_memlock(work, host, found)
    if ports.has_more(host.facts) and not work.steps:
        work.do(
            routine("record_ports", "record the active ports: {ports}", ports=ports.in_words(ports.active(host.facts)))
        )
    if work.steps:
        naming = step("rdma_method", "use {method} for RDMA: {reason}", method=chosen.method)
        work.steps.insert(0, naming.noting(reason=chosen.reason))


def _add_on_obstacles(host: Planning, found: RdmaFacts) -> Iterator[Finding]:
    is_coming = "driver" in host.scope and host.plan.driver["source"] == "host"
    for name in boot.add_ons(host):
        package = boot.package_of(name, host.facts)
        if name == "nvidia_fs" and host.plan.driver["kernel_module"] == "proprietary":
            yield Finding("rdma_unsuitable", "GDS needs the open GPU module.", "Unset gpu_rdma_gds for this host.")
        elif not (is_coming or boot.is_at_hand(name, host.facts, found)):
            fix = "Install it. For this collection's driver, site.yml or gpu_driver with gpu_rdma_enabled does that."
            yield Finding("rdma_unsuitable", f"The module {name} needs the package {package}.", fix)


def plan_modules(work: Work, host: Planning, found: RdmaFacts, wanted: list[str], has_our_ofed: bool) -> None:
    """On disk, for each kernel that the host may boot."""
    kernels, driver = host.facts["kernel"]["targets"], host.plan.work["driver"].actions
    ofed_changes, driver_builds = "ofed_changes" in work.actions, bool(driver.get("build"))

    def lacking(name: str) -> list[str]:
        return [kernel for kernel in kernels if name not in found["built"].get(kernel, ())]

    if has_our_ofed and (names := kernels if ofed_changes else lacking("ofed")):
        work.do(step("build_ofed", "before the GPU driver, build OFED for {kernels}", kernels=names), build_ofed=names)
    if not has_our_ofed and not ofed_changes and (absent := [it for it in wanted if it in VERBS and lacking(it)]):
        message = f"Kernel {some(lacking(absent[0]))} lacks the modules {some(absent)}."
        work.blockers.append(Finding("rdma_unsuitable", message, "Install its extra modules, or use another kernel."))
    # The driver's own build comes after OFED's, and so has it.
    is_outdated = dict.fromkeys(ADD_ONS, driver_builds or ofed_changes) | {PEERMEM: ofed_changes and not driver_builds}
    for name in (name for name in wanted if name in is_outdated):
        if names := kernels if is_outdated[name] or driver_builds else lacking(name):
            work.blockers += _unbuildable(host, name, bool(lacking(name)), is_outdated[name])
            building = step("build_for_rdma", "build {module} for {kernels}", module=name, kernels=names)
            work.do(building, build=work.actions.get("build", {}) | {name: is_outdated[name]}, kernels=kernels)
            # The one that was on disk when the driver came up may not have loaded.
            work.actions["runs_unit"] = True
    if host.facts["kernel"]["can_load_modules"]:
        _plan_reboot(work, host)


def _plan_reboot(work: Work, host: Planning) -> None:
    """To load other modules without one would take down each of the adapters' interfaces."""
    driver, is_pending = host.plan.work["driver"].actions, host.facts["files"][paths.RDMA_REBOOT] is not None
    if host.facts["kernel"]["running"] in work.actions.get("build_ofed", ()) and "ofed_changes" not in work.actions:
        work.write(paths.RDMA_REBOOT, "")
    elif not ("ofed_changes" in work.actions or is_pending):
        return
    if "reboot" not in driver:
        reboot.plan(work, host.settings, "the adapters' modules change")


def _unbuildable(host: Planning, module: str, is_lacking: bool, is_outdated: bool) -> list[Finding]:
    record, driver = records.read(host.facts, "driver"), host.plan.work["driver"].actions
    is_signed = driver["build"] is False if "build" in driver else bool(record and record.prebuilt)
    if host.plan.driver["source"] == "host" and not is_signed:
        return []
    whose = "a signed one" if is_signed else "not this collection's"
    message = f"{module} must be built against the GPU driver, which is {whose}."
    fix = "Build it yourself, or set gpu_driver_source=host and gpu_driver_package_source=nvidia."
    return [Finding("rdma_unsuitable", message, fix)] * (is_lacking or is_outdated)


def _plan_memlock(work: Work, host: Planning, found: RdmaFacts) -> None:
    try:
        unit = kinds.choose(host.facts, host.settings.runtime_kind)[1]["unit"]
    except Blocked:
        message = "The runtime is not one that this collection configures, so its limit on locked memory stays."
        work.warnings.append(Finding("memlock_limited", message, "Give its unit LimitMEMLOCK=infinity."))
        return
    path, limit = memlock.DROP_IN.format(unit), found["memlock"].get(unit, {"at_start": False, "now": True})
    # Without systemd, as in an image, only the file shows.
    is_set = limit["at_start"] or (not host.facts["systemd"] and found["drop_ins"].get(path) == MEMLOCK)
    if not (limit["now"] or found["can_lift_memlock"]):
        message = "The host lacks the capability to lift its runtime's limit on locked memory."
        work.warnings.append(Finding("memlock_limited", message, "Lift the limit of the container that it runs in."))
    if is_set and (limit["now"] or not found["can_lift_memlock"]):
        return
    work.do(
        step("lift_memlock", "lift the limit on locked memory of {unit}, without a restart", unit=unit), memlock=unit
    )
    if not is_set:
        work.write(path, MEMLOCK)
        work.actions["reloads_systemd"] = True
