"""Carry out the driver's steps, from the old modules to the new. One process, which a lost connection does not end."""

import contextlib
import os
import signal
import time
from typing import Any, Dict, List, Optional

from .. import dkms, paths, smi
from ..packages import change as package_change
from ..packages.manager import change
from ..packages.store import locked
from ..shell import NodeError, run
from ..system import operating_system
from . import builds, reload


class NotRunning(NodeError):
    """The driver is installed, and the node's facts may tell why it did not start."""


class Change:
    def __init__(self, steps: Dict[str, Any]) -> None:
        self.steps, self.changed, self.must_reboot = steps, False, False
        self.warnings: List[str] = []

    def run(self) -> None:
        signal.signal(signal.SIGHUP, signal.SIG_IGN)
        with locked():
            if "reload" in self.steps:
                self._reload(**self.steps["reload"])
            else:
                self._install()
                self._enable()
                self._start()

    def _reload(self, units: List[str], gpus: int, may_reboot: bool) -> None:
        """The unloading comes first, so that a driver that stays has its own libraries still."""
        self.changed, refusal = True, reload.unload(units)
        # A rollback, after the old module has come back in the middle of the change, needs only its packages.
        if dkms.loaded_module() == self.steps["module"] and not os.path.exists(paths.OPTIONS_PENDING):
            refusal = None
        try:
            if refusal and not may_reboot:
                raise NodeError(
                    f"The driver will not unload, so no package was changed: {refusal}\nEnd what holds it, or name its "
                    "unit in gpu_driver_units. With gpu_allow_reboot=true, gpu_driver_activation=auto reboots instead."
                )
            self._install()
        except (NodeError, OSError):
            with contextlib.suppress(NodeError, OSError):
                self._resume()
            raise
        run(["systemctl", "daemon-reload"])
        self._enable()
        try:
            self._swap(refusal, units)
            if may_reboot and smi.count_gpus(run(smi.LIST, reload.SECONDS).out) < gpus:
                raise NotRunning("Not every GPU answers.")
        except NodeError as error:
            if not may_reboot:
                raise
            self.must_reboot = True
            self.warnings.append(f"The reload has failed, so the node is rebooted. {error}")

    def _swap(self, refusal: Optional[str], units: List[str]) -> None:
        # Any call of nvidia-smi loads the module that is on disk at that moment.
        if not refusal and dkms.loaded_module() not in (None, self.steps["module"]):
            refusal = reload.unload(units)
        if refusal:
            raise NodeError(f"The driver will not unload: {refusal}")
        self._resume()

    def _resume(self) -> None:
        self._start()
        lost = reload.bring_back(self.steps.get("services", []))
        self.warnings += [f"{', '.join(lost)} did not start again after the driver's reload."] * bool(lost)

    def _install(self) -> None:
        steps, order = self.steps, self.steps.get("builds")
        with builds.lent([builds.of(order["wanted"], kernel) for kernel in order["kernels"]] if order else []):
            if "manager" in steps:
                self._install_packages()
            # A DKMS package can install and build nothing.
            for kernel in self._without_module():
                dkms.require_built(kernel, steps["module"], may_build=steps["build"])
                self.changed = True
        if "initramfs" in steps:
            change(steps["initramfs"])
            self.changed = True

    def _without_module(self) -> List[str]:
        kernels = self.steps["kernels"] if "build" in self.steps else []
        return [kernel for kernel in kernels if dkms.built_module(kernel) != self.steps["module"]]

    def _install_packages(self) -> None:
        # Less a second, as a file's time can be coarser.
        started = time.time() - 1
        try:
            self.changed |= package_change.recorded(self.steps)
        except NodeError as error:
            lacking = self._without_module() if dkms.build_log(started) else []
            said = [str(error), *(dkms.not_built(kernel, self.steps["module"]) for kernel in lacking[:1])]
            raise NodeError("\n".join(said)) from error

    def _enable(self) -> None:
        for name in self.steps.get("services", []):
            if operating_system.unit(name, False)["enablement"] not in operating_system.STARTS_AT_BOOT:
                self._systemctl("enable", name)

    def _start(self) -> None:
        if "load" in self.steps:
            try:
                reload.load(self.steps["load"])
            except NodeError as error:
                raise NotRunning(str(error)) from error
            self.changed = True
        for name in self.steps.get("services", []) if self.steps.get("start") else []:
            if not operating_system.unit(name, True)["active"]:
                self._systemctl("start", name)

    def _systemctl(self, verb: str, unit: str) -> None:
        done = run(["systemctl", verb, unit], reload.SECONDS)
        if done.rc:
            raise NotRunning(f"Cannot {verb} {unit}: {done.text}")
        self.changed = True
