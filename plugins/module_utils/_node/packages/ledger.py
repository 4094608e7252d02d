"""Which packages our installs brought to the node, dependencies included, so that only those are ever removed."""

import contextlib
import json
import os
from typing import Any, Dict, Iterable, Iterator, List, Set

from .. import paths, record_format
from ..atomic import write
from ..shell import read, run
from .manager import Manager

PATH = paths.RECORD.format("added")
# The toolkit's package generates this, and does not list it as its own.
GENERATED = ("/etc/nvidia-container-runtime/config.toml",)


def load() -> Dict[str, Any]:
    """Empty where nothing was recorded."""
    text = read(PATH)
    return {} if text is None else record_format.parse("added", text)


def rpm_keys(manager: Manager) -> List[str]:
    listed = run(["rpm", "--query", "gpg-pubkey"]) if manager.name in ("dnf", "zypper") else None
    return listed.out.split() if listed and not listed.rc else []


def automatic(manager: Manager) -> Set[str]:
    """The packages that nobody has asked for by name, where the package manager says so without a repository."""
    query = {"apt": ["apt-mark", "showauto"], "pacman": ["pacman", "--query", "--deps", "--quiet"]}.get(manager.name)
    return set(run(query).out.split()) if query else set()


def _store(ledger: Dict[str, Any]) -> None:
    write(PATH, json.dumps(ledger, indent=2, sort_keys=True).encode())


@contextlib.contextmanager
def recording(manager: Manager, planned: Iterable[str] = ()) -> Iterator[None]:
    """Only `planned` packages count: others may install theirs while we wait for the lock, or after we were killed."""
    ledger = load() or {
        "format": paths.RECORD_FORMAT,
        **{key: [] for key in ("packages", "automatic", "rpm_keys")},
        "found_files": list(filter(os.path.exists, GENERATED)),
    }
    # An install that was killed has left these two.
    ledger["coming"] = sorted(set(planned).difference(manager.installed()).union(ledger.get("coming", [])))
    ledger.setdefault("keys_before", rpm_keys(manager))
    _store(ledger)
    try:
        yield
    finally:
        _close(manager, ledger)


def forget_removed(manager: Manager) -> None:
    """A package of the same name that someone installs later is theirs."""
    ledger = load()
    if ledger:
        _close(manager, ledger)


def _close(manager: Manager, ledger: Dict[str, Any]) -> None:
    installed, keys = manager.installed().keys(), set(rpm_keys(manager))
    new, new_keys = installed & ledger.pop("coming", []), keys.difference(ledger.pop("keys_before", keys))
    ledger["packages"] = sorted(installed & new.union(ledger["packages"]))
    ledger["automatic"] = sorted(installed & (new & automatic(manager) if new else new).union(ledger["automatic"]))
    ledger["rpm_keys"] = sorted(keys & new_keys.union(ledger["rpm_keys"]))
    # On a full disk the earlier text stays, and the package manager's own error is the one to report.
    with contextlib.suppress(OSError):
        _store(ledger)
