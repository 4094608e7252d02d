"""Carry out one component's package steps."""

import signal
from typing import Any, Dict, List

from .manager import Manager
from .shell import NodeError


def apply(manager: Manager, steps: Dict[str, Any]) -> bool:
    """Returns whether anything changed. However it ends, what is installed of the set is held."""
    # A lost connection must not end this process, or the package manager, while the holds are off.
    signal.signal(signal.SIGHUP, signal.SIG_IGN)
    before = manager.installed()
    wanted = [(name, version) for name, _, version in (spec.partition("=") for spec in steps["install"])]
    if steps["trust"]:
        manager.trust(steps["trust"])
    _set_held(manager, steps["unhold"], False)
    try:
        if wanted or steps["uninstall"]:
            manager.install(wanted, [name for name in steps["uninstall"] if name in before])
    except (NodeError, OSError) as error:
        try:
            recovery = manager.recover([name for name, _ in wanted])
        finally:
            _set_held(manager, steps["hold"] + steps["unhold"], True)
        raise NodeError(f"{error}\n{recovery}".strip()) from error
    _set_held(manager, steps["hold"], True)
    return bool(steps["trust"]) or manager.installed() != before


def _set_held(manager: Manager, names: List[str], held: bool) -> None:
    installed = manager.installed() if names else {}
    differing = sorted({name for name in names if name in installed and installed[name]["held"] != held})
    if differing:
        manager.set_held(differing, held)
