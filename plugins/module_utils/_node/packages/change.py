"""Carry out one component's package steps."""

import contextlib
import os
import signal
from typing import Any, Dict, Iterator, List

from ..dkms import KEPT_BUILD_LOG
from ..shell import NodeError
from . import ledger, locks, managers
from .manager import Installed, Manager, Wanted, is_installed, pairs
from .names import RELEVANT
from .progress import REVERSIBLE
from .rpm_state import order
from .store import Store

LISTS = ("unhold", "install", "stored", "uninstall", "hold")


def recorded(given: Dict[str, Any]) -> bool:
    """With the ledger kept. The caller has the store's lock."""
    steps = {"component": "driver", "trust": None, **{name: [] for name in LISTS}, **given}
    manager = managers.MANAGERS[steps["manager"]]
    locks.wait(manager.name)
    with ledger.recording(manager, dict(pairs(steps["install"] + steps["stored"]))):
        return apply(manager, steps)


def apply(manager: Manager, steps: Dict[str, Any]) -> bool:
    """Returns whether anything changed. However it ends, what is installed of the set is held."""
    # A lost connection must not end this process, or the package manager, while the holds are off.
    signal.signal(signal.SIGHUP, signal.SIG_IGN)
    # OFED's packages would otherwise flash the adapters' firmware.
    os.environ["RUN_FW_UPDATER"] = "no"
    before = manager.installed()
    wanted = pairs(steps["install"])
    if steps["trust"]:
        manager.trust(steps["trust"])
    _set_held(manager, steps["unhold"], False)
    try:
        if steps.get("stored"):
            _install_stored(manager, steps)
        elif wanted or steps["uninstall"]:
            _forget_build_log()
            with _despite_unfinished(manager, wanted, steps["uninstall"]):
                manager.install(wanted, [name for name in steps["uninstall"] if name in before])
    except (NodeError, OSError) as error:
        try:
            recovery = manager.recover([name for name, _version in wanted])
        finally:
            _set_held(manager, steps["hold"] + steps["unhold"], True)
        raise NodeError(f"{error}\n{recovery}".strip()) from error
    _set_held(manager, steps["hold"], True)
    return bool(steps["trust"]) or manager.installed() != before


@contextlib.contextmanager
def _despite_unfinished(manager: Manager, packages: Wanted, remove: List[str]) -> Iterator[None]:
    """apt fails for someone else's package that was broken before, even when it has done all that it was asked to."""
    broken = manager.unfinished().keys() - dict(packages).keys()
    try:
        yield
    except NodeError:
        installed, left = manager.installed(), manager.unfinished().keys()
        is_whole = all(
            name in installed and is_installed(installed, name, version or installed[name]["version"])
            for name, version in packages
        )
        if not (left and left <= broken and is_whole) or installed.keys() & remove:
            raise


def _forget_build_log() -> None:
    with contextlib.suppress(FileNotFoundError):
        os.remove(KEPT_BUILD_LOG)


def _install_stored(manager: Manager, steps: Dict[str, Any]) -> None:
    store, before = Store(manager, steps["component"]), manager.installed()
    named = {name for name, _version in pairs(steps["install"])}
    packages = [package for package in pairs(steps["stored"]) if package[0] in named or is_due(before, *package)]
    lacking = store.lacking([package for package in packages if not is_installed(before, *package)])
    if lacking:
        raise NodeError(f"{store.folder} no longer has {', '.join(map(' '.join, lacking))}.")
    _forget_build_log()
    # Never a dependency: it could be the C library.
    manager.clear_leftovers(
        [*named, *steps["uninstall"], *(name for name, _version in packages if RELEVANT.search(name))]
    )
    installed = manager.installed()
    files = [store.file(*package) for package in packages if not is_installed(installed, *package)]
    remove = [name for name in steps["uninstall"] if name in installed]
    if files or remove:
        with _despite_unfinished(manager, packages, remove):
            manager.install_files(files, remove)
    dependencies = {name for name, _version in packages} - named - before.keys()
    if dependencies:
        manager.mark_as_dependencies(sorted(dependencies))
    if steps["component"] not in REVERSIBLE:
        store.keep_only([])


def is_due(installed: Installed, name: str, version: str) -> bool:
    """Not a dependency that an upgrade has taken further since planning."""
    return name not in installed or bool(RELEVANT.search(name)) or order(installed[name]["version"]) <= order(version)


def _set_held(manager: Manager, names: List[str], held: bool) -> None:
    installed = manager.installed() if names else {}
    differing = sorted({name for name in names if name in installed and installed[name]["held"] != held})
    if differing:
        manager.set_held(differing, held)
