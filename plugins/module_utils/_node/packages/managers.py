"""The node's package manager."""

import functools
import glob
import os
from typing import Any, Dict, Iterator, Mapping, Optional, Set

from ..shell import NodeError, read, read_word, which
from ..system import operating_system
from . import locks, progress, repository_files, store
from .manager import Manager
from .names import RELEVANT, digest

# By ID or ID_LIKE. What is installed does not tell: Debian packages all four.
FAMILIES = {
    "apt": ("debian", "ubuntu"),
    "dnf": ("rhel", "fedora", "rocky", "almalinux", "amzn"),
    "zypper": ("suse", "sles", "opensuse-leap"),
    "pacman": ("arch", "manjaro"),
}


@functools.lru_cache(maxsize=None)
def _load(name: str) -> Manager:
    """A node compiles all that it imports at each module run, and needs only its own."""
    if name == "apt":
        from .apt_manager import Apt

        return Apt()
    if name == "dnf":
        from .dnf_manager import Dnf

        return Dnf()
    if name == "zypper":
        from .zypper_manager import Zypper

        return Zypper()
    if name == "pacman":
        from .pacman_manager import Pacman

        return Pacman()
    raise KeyError(name)


class _Managers(Mapping[str, Manager]):
    def __getitem__(self, name: str) -> Manager:
        return _load(name)

    def __iter__(self) -> Iterator[str]:
        return iter(FAMILIES)

    def __len__(self) -> int:
        return len(FAMILIES)


MANAGERS = _Managers()


def native_manager() -> Optional[Manager]:
    release = operating_system.os_release()
    ids = {release.get("ID", ""), *release.get("ID_LIKE", "").split()}
    native = (MANAGERS[name] for name, family in FAMILIES.items() if ids.intersection(family))
    return next((manager for manager in native if any(map(which, manager.programs))), None)


def _of_ofed() -> Set[str]:
    """Many have the names of the distribution's own."""
    try:
        return set(dict(progress.named("rdma")))
    except (AttributeError, NodeError, TypeError):
        # The planner reports a damaged record.
        return set()


def facts() -> Dict[str, Any]:
    manager = native_manager()
    if not manager:
        nothing: Dict[str, Any] = {"installed": {}, "sources": {}, "files": {}, "kernel_packages": {}, "stored": []}
        idle: Dict[str, Any] = {"is_readable": True, "unfinished": {}, "lock": None}
        return {"packages": {"manager": None, **nothing, **idle}}
    installed, of_ofed = manager.installed(), _of_ofed()
    # Only Arch and its relatives have this file.
    bases = {
        os.path.basename(os.path.dirname(path)): read_word(path) for path in glob.glob("/usr/lib/modules/*/pkgbase")
    }
    templates = repository_files.TEMPLATES.get(manager.name, ())
    files = [template.format(component) for template in templates for component in repository_files.COMPONENTS]
    return {
        "packages": {
            "manager": manager.name,
            "installed": {name: state for name, state in installed.items() if RELEVANT.search(name) or name in of_ofed},
            "is_readable": bool(installed),
            "unfinished": manager.unfinished(),
            "lock": locks.holder(manager.name),
            "sources": {path: list(map(digest, places)) for path, places in manager.sources().items()},
            "files": {path: read(path) for path in files},
            "stored": [name for part in progress.REVERSIBLE for name in store.Store(manager, part).names()],
            "kernel_packages": {
                kernel: {"name": name, "version": installed[name]["version"]}
                for kernel, name in bases.items()
                if name in installed
            },
        }
    }
