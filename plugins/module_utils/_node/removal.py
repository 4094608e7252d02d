"""Restore the runtime, then remove toolkit and driver. One process, which a lost connection does not end."""

import contextlib
import glob
import os
import shutil
import signal
from typing import Any, Dict, List, Tuple

from . import paths
from .atomic import write
from .driver import builds, reload
from .facts.removal_facts import INITRAMFS_PENDING, REBOOT_PENDING, SERVICES
from .packages import ledger, locks, managers, store
from .packages import removal as package_removal
from .packages.manager import change
from .runtime import change as runtime_change
from .runtime import devices
from .shell import NodeError, run
from .system import operating_system


def apply(steps: Dict[str, Any]) -> Tuple[bool, List[str]]:
    """Returns whether the node must now reboot, and warnings."""
    signal.signal(signal.SIGHUP, signal.SIG_IGN)
    if not os.path.isdir(paths.STATE_DIR):
        return _apply(steps)
    with store.locked():
        return _apply(steps)


def _apply(steps: Dict[str, Any]) -> Tuple[bool, List[str]]:
    locks.wait(steps.get("manager", ""))
    if steps.get("reboot"):
        write(REBOOT_PENDING, b"")
    # Each raises unless the runtime answers afterwards, so no package goes from under one that still needs it.
    warnings = [warning for edit in steps["runtime"] for warning in runtime_change.apply(edit)]
    _remove(steps)
    if steps.get("refresh"):
        warnings += runtime_change.apply(steps["refresh"])
    # Last, as they are what tells the next run that something is left.
    delete(steps["records"])
    return os.path.exists(REBOOT_PENDING), warnings


def _remove(steps: Dict[str, Any]) -> None:
    manager = managers.MANAGERS.get(steps.get("manager", ""))
    # First, as finishing a killed install may start the driver's services.
    if manager:
        manager.clear_leftovers([])
    if steps.get("stop_driver"):
        _stop_driver(**steps["stop_driver"], will_reboot=bool(steps.get("reboot")))
    if manager:
        package_removal.remove(manager, steps["packages"], steps["unhold"])
        ledger.forget_removed(manager)
        builds.take_back()
    if steps.get("rpm_keys"):
        change([*package_removal.RPM_ERASE, *steps["rpm_keys"]])
    if steps.get("initramfs"):
        write(INITRAMFS_PENDING, b"")
    if steps.get("put_back_specs"):
        _put_back_specs()
    delete(steps["files"])
    if steps.get("initramfs"):
        change(steps["initramfs"])
        os.unlink(INITRAMFS_PENDING)


def delete(names: List[str]) -> None:
    for path in names:
        if os.path.isdir(path) and not os.path.islink(path):
            shutil.rmtree(path)
        else:
            with contextlib.suppress(FileNotFoundError):
                os.unlink(path)


def _stop_driver(systemd: bool, unload: bool, may_reboot: bool, will_reboot: bool) -> None:
    units = {name: operating_system.unit(name, systemd) for name in SERVICES}
    running = [name for name, unit in units.items() if unit["active"]]
    if running:
        change(["systemctl", "stop", *running])
    refusal = reload.remove_modules() if unload else None
    # The node was drained for a reboot only if the plan has one.
    if refusal and not will_reboot:
        run(["modprobe", "nvidia-uvm"])
        for name in running:
            run(["systemctl", "start", name])
        fix = "End what uses it, or set gpu_allow_reboot=true, and run again."
        if may_reboot:
            write(REBOOT_PENDING, b"")
            fix = "Run again: that drains the node of all pods, and reboots it."
        raise NodeError(f"The driver cannot be unloaded, so no package was removed: {refusal}\n{fix}")
    enabled = [name for name, unit in units.items() if unit["enablement"] == "enabled"]
    if enabled:
        change(["systemctl", "disable", *enabled])
    delete([link for link in glob.glob("/dev/char/*") if os.path.realpath(link).startswith("/dev/nvidia")])


def _put_back_specs() -> None:
    for path in glob.glob(devices.SET_ASIDE + "/*"):
        place = os.path.join("/etc/cdi", os.path.basename(path))
        if not os.path.lexists(place):
            os.makedirs("/etc/cdi", exist_ok=True)
            shutil.move(path, place)
