"""pacman. NVIDIA has no repository for it."""

import fnmatch
import os
import re
import shutil
from typing import Dict, List, Set, Tuple

from ..shell import Output, last_lines, read, run
from . import access, locks
from .config_list import ConfigList
from .manager import (
    CHANGE_SECONDS,
    QUERY_SECONDS,
    Installed,
    Manager,
    Offer,
    Transaction,
    Trial,
    Unresolvable,
    Versions,
    Wanted,
    change,
    identified,
)

CONFIG = "/etc/pacman.conf"
IGNORED = ConfigList("options", ("IgnorePkg",))
# Answers "remove the conflicting package?" with yes. It also implies --noconfirm, so it is of no use in a trial.
REPLACE_CONFLICTS = ["--ask", "4"]


def _versions() -> Versions:
    return dict(re.findall(r"(?m)^(\S+) (\S+)$", run(["pacman", "--query"]).out))


def _database() -> str:
    return run(["pacman-conf", "DBPath"]).out.strip() or "/var/lib/pacman"


def _targets(packages: Wanted) -> List[str]:
    """Without those in place, which the repositories may have replaced since."""
    installed = _versions()
    return [f"{name}={version}" if version else name for name, version in packages if installed.get(name) != version]


def _relations(information: str) -> Dict[str, Tuple[Set[str], Set[str]]]:
    """For each package, the names that it answers to, and those that it conflicts with at any version."""
    relations = {}
    for block in filter(str.strip, information.split("\n\n")):
        fields = {key.strip(): value.split() for key, value in re.findall(r"(?m)^(\w[\w ]*): (.*(?:\n .*)*)", block)}
        names = {word.split("=")[0] for word in fields["Name"] + fields["Provides"]}
        relations[fields["Name"][0]] = (names - {"None"}, set(fields["Conflicts With"]))
    return relations


def conflicts(coming: str, installed: str) -> List[str]:
    """The installed packages that would have to go, given pacman's --info of both."""
    new = _relations(coming)
    return [
        name
        for name, (names, conflicts) in _relations(installed).items()
        if name not in new
        and any(names & their_conflicts or conflicts & theirs for theirs, their_conflicts in new.values())
    ]


def dependents(information: str) -> Set[str]:
    return {
        name for field in re.findall(r"(?m)^Required By *: (.*(?:\n .*)*)", information) for name in field.split()
    } - {"None"}


class PacmanTrial(Trial):
    def __init__(self, folder: str, leave_out: List[str], released: Set[str]) -> None:
        super().__init__(folder)
        self.released = released
        shutil.copytree(os.path.join(_database(), "local"), self.path("db/local"))
        os.chmod(self.path("db"), 0o755)
        keyring = run(["pacman-conf", "GPGDir"]).out.strip() or "/etc/pacman.d/gnupg"
        config = IGNORED.without(read(CONFIG) or "", released)
        self.options = ["--config", self.write("pacman.conf", config, 0o600), "--dbpath", self.path("db")]
        self.options += ["--logfile", self.path("log"), "--gpgdir", self.copy("gnupg", keyring + "/*", [])]

    def _run(self, *words: str, timeout: int = QUERY_SECONDS) -> Output:
        return run([*access.with_trust(), "pacman", *self.options, *words], timeout=timeout)

    def refresh(self) -> None:
        done = self._run("--sync", "--refresh")
        if done.rc:
            raise Unresolvable("repository_unusable", last_lines(done.err, 6))

    def offers(self, names: List[str]) -> Dict[str, List[Offer]]:
        offers: Dict[str, List[Offer]] = {name: [] for name in names}
        for origin, name, version in re.findall(r"(?m)^(\S+) (\S+) (\S+)", self._run("--sync", "--list").out):
            if name in offers:
                offers[name].append(Offer(version, origin))
        return offers

    def require_current(self) -> None:
        """Packages are built against the newest libraries, and do not say so."""
        rows = [line.split() for line in self._run("--query", "--upgrades").out.splitlines()]
        behind = [row[0] for row in rows if row[-1] != "[ignored]" and row[0] not in self.released]
        if behind:
            raise Unresolvable("partial_upgrade", ", ".join(behind[:6]) + (" and more" if behind[6:] else ""))

    def simulate(self, install: Wanted, remove: List[str], set_version: str) -> Transaction:
        targets = _targets(install)
        if not targets:
            return Transaction({}, self._with_dependents(remove, {}))
        installs, replaced = self._transaction("--needed", *targets)
        leftovers = self._with_dependents([name for name in remove if name not in replaced], installs)
        return Transaction(installs, sorted({*replaced, *leftovers}))

    def upgrades(self) -> Transaction:
        return self._transaction("--sysupgrade")

    def _transaction(self, *words: str) -> Transaction:
        done = self._run("--sync", "--noconfirm", "--print", "--print-format", "install %n %v", *words)
        if done.rc:
            raise Unresolvable("packages_unresolvable", last_lines(done.text, 8))
        installs = dict(re.findall(r"(?m)^install (\S+) (\S+)$", done.out))
        # --print does not look for conflicts.
        coming = self._run("--sync", "--info", *installs).out if installs else ""
        return Transaction(installs, conflicts(coming, self._run("--query", "--info").out))

    def size(self, packages: Wanted) -> int:
        done = self._run("--sync", "-dd", "--noconfirm", "--print", "--print-format", "%s", *map("=".join, packages))
        return sum(map(int, re.findall(r"(?m)^\d+$", done.out)))

    def fetch(self, packages: Wanted, installed: Installed) -> None:
        words = ["--sync", "--downloadonly", "-dd", "--noconfirm", "--cachedir", self.copy("files", "", [])]
        done = self._run(*words, *map("=".join, packages), timeout=CHANGE_SECONDS)
        if done.rc:
            raise Unresolvable("repository_unusable", last_lines(done.err, 6))

    def rehearse(self, files: List[str], remove: List[str]) -> List[str]:
        done = self._run("--upgrade", "--noconfirm", "--print", *files) if files else None
        if done and done.rc:
            raise Unresolvable("packages_unresolvable", last_lines(done.text, 8))
        return self._with_dependents(remove, dict(map(Pacman().identify, files)))

    def _with_dependents(self, names: List[str], installs: Versions) -> List[str]:
        """pacman would refuse to remove these without them, so the planner must judge them too."""
        needing = dependents(self._run("--query", "--info", *names).out) if names else set()
        return sorted({*names, *(needing - installs.keys())})


class Pacman(Manager):
    name = "pacman"
    programs = ("pacman",)
    ending = ".pkg.tar"
    cache = "/var/cache/pacman/pkg/{}-[0-9]*.pkg.tar*"
    trial = PacmanTrial
    was_killed = False

    def installed(self) -> Installed:
        versions = _versions()
        held = {name for pattern in IGNORED.names(read(CONFIG) or "") for name in fnmatch.filter(versions, pattern)}
        return {name: {"version": found, "held": name in held, "configured": True} for name, found in versions.items()}

    def set_held(self, names: List[str], held: bool) -> None:
        IGNORED.edit(CONFIG, names, held)

    def install(self, packages: Wanted, remove: List[str]) -> None:
        targets = _targets(packages)
        self.clear_leftovers([])
        if targets:
            options = ["--needed", "--noconfirm", *(REPLACE_CONFLICTS if remove else [])]
            change(["pacman", "--sync", "--refresh", *options, *targets])
        self._remove(remove)

    def download_upgrades(self) -> None:
        self.clear_leftovers([])
        change([*access.with_trust(), "pacman", "--sync", "--refresh", "--sysupgrade", "--downloadonly", "--noconfirm"])

    def upgrade(self) -> None:
        self.clear_leftovers([])
        change([*access.with_trust(), "pacman", "--sync", "--sysupgrade", "--noconfirm", *REPLACE_CONFLICTS])

    def identify(self, file: str) -> Tuple[str, str]:
        return identified(run(["pacman", "--query", "--file", file]))

    def unpack(self, file: str, folder: str) -> None:
        change(["tar", "--extract", "--file", file, "--directory", folder])

    def install_files(self, files: List[str], remove: List[str]) -> None:
        if files:
            # What a killed pacman has unpacked belongs to no package.
            options = [*(["--overwrite", "*"] if self.was_killed else []), *(REPLACE_CONFLICTS if remove else [])]
            change(["pacman", "--upgrade", "--noconfirm", *options, *files])
        self._remove(remove)

    def clear_leftovers(self, names: List[str]) -> None:
        """The lock is a file, which outlives a pacman that is killed. A running one keeps it open."""
        lock = os.path.realpath(os.path.join(_database(), "db.lck"))
        if os.path.exists(lock) and locks.opened_by(lock) is None:
            os.remove(lock)
            self.was_killed = True

    def mark_as_dependencies(self, names: List[str]) -> None:
        change(["pacman", "--database", "--asdeps", *names])

    def _remove(self, remove: List[str]) -> None:
        left = sorted(self.installed().keys() & remove)
        if left:
            change(["pacman", "--noconfirm", "--remove", *left])
