"""Remove exactly the named packages. dpkg, rpm and pacman refuse where apt, dnf and zypper would take more along."""

import os
import re
from typing import Callable, Dict, Iterable, List, Set

from ..shell import NodeError, Output, last_lines, run
from . import apt_manager, pacman_manager, rpm_state
from .manager import QUERY_SECONDS, Manager, change

RPM_ERASE = ["rpm", "--erase", "--allmatches"]
# A package whose unpacking was killed is marked reinstreq.
DPKG_PURGE = ["dpkg", "--purge", "--force-hold", "--force-remove-reinstreq"]
COMMANDS = {
    "apt": [*apt_manager.QUIETLY, *DPKG_PURGE],
    "dnf": RPM_ERASE,
    "zypper": RPM_ERASE,
    "pacman": ["pacman", "--noconfirm", "--remove", "--nosave"],
}


def _understood(trial: Output, needed: Set[str]) -> Set[str]:
    if trial.rc and not needed:
        raise NodeError(f"Cannot tell which packages are still needed:\n{last_lines(trial.err)}")
    return needed


def _for_dpkg(names: List[str]) -> List[str]:
    """It refuses a bare name that is also installed for another architecture."""
    doubled = {name.split(":")[0] for name in apt_manager.Apt().foreign_packages()}
    native = run(["dpkg", "--print-architecture"]).out.strip() if doubled else ""
    return [f"{name}:{native}" if name in doubled else name for name in names]


def _needed_by_dpkg(names: List[str]) -> Set[str]:
    trial = run([*DPKG_PURGE, "--no-act", "--abort-after=9999", *_for_dpkg(names)], QUERY_SECONDS)
    return _understood(trial, set(re.findall(r"error processing package ([^\s:]+)", trial.err)).intersection(names))


def _for_rpm(names: List[str]) -> List[str]:
    """A bare name would take someone's 32-bit package along."""
    doubled = {name.rpartition(".")[0] for name in rpm_state.foreign_packages()}
    return [f"{name}.{os.uname().machine}" if name in doubled else name for name in names]


def _needed_by_rpm(names: List[str]) -> Set[str]:
    trial = run([*RPM_ERASE, "--test", *_for_rpm(names)], QUERY_SECONDS)
    # A rich dependency is several capabilities in brackets.
    wanted = re.findall(r"(?m)^\s+(.*) is needed by ", trial.err)
    words = {word for text in wanted for word in re.findall(r"[^\s()]+(?:\([^\s()]*\))*", text)}
    providers = run(["rpm", "--query", "--queryformat", "%{NAME}\\n", "--whatprovides", *words]).out if words else ""
    return _understood(trial, set(providers.splitlines()).intersection(names))


def _needed_by_pacman(names: List[str]) -> Set[str]:
    blocks = run(["pacman", "--query", "--info", *names], QUERY_SECONDS).out.split("\n\n")
    needed = [block for block in blocks if pacman_manager.dependents(block).difference(names)]
    return set(re.findall(r"(?m)^Name *: (\S+)", "\n".join(needed)))


NEEDED: Dict[str, Callable[[List[str]], Set[str]]] = {
    "apt": _needed_by_dpkg,
    "dnf": _needed_by_rpm,
    "zypper": _needed_by_rpm,
    "pacman": _needed_by_pacman,
}
SPELLED: Dict[str, Callable[[List[str]], List[str]]] = {
    "apt": _for_dpkg,
    "dnf": _for_rpm,
    "zypper": _for_rpm,
    "pacman": list,
}


def removable(manager: Manager, names: Iterable[str]) -> List[str]:
    """Those of these installed packages that nothing outside them needs, directly or not."""
    free = sorted(names)
    while free:
        needed = NEEDED[manager.name](free)
        if not needed:
            break
        free = [name for name in free if name not in needed]
    return free


def remove(manager: Manager, names: List[str], unhold: List[str]) -> None:
    """What something has come to need since the plan stays."""
    installed = manager.installed()
    held = sorted(name for name in {*names, *unhold} if name in installed and installed[name]["held"])
    if held:
        manager.set_held(held, False)
    going = removable(manager, installed.keys() & names)
    if going:
        change([*COMMANDS[manager.name], *SPELLED[manager.name](going)])
