"""What each package manager must provide: its state, a place to try things out, and the changes."""

import glob
import os
import re
import shutil
import time
from abc import ABC, abstractmethod
from typing import Any, Callable, Dict, List, NamedTuple, Sequence, Set, Tuple

from ..shell import NodeError, Output, last_lines, run
from .names import without_credentials

Request = Dict[str, Any]
Installed = Dict[str, Dict[str, Any]]
Versions = Dict[str, str]
# Names and versions. A name comes twice for the headers of two kernels; an empty version is any.
Wanted = List[Tuple[str, str]]

QUERY_SECONDS = 600
# The driver's package compiles its module for every kernel.
CHANGE_SECONDS = 4 * 3600
LOCK_SECONDS = 600
LOCKED = re.compile(r"Could not get lock|lock was locked|System management is locked|unable to lock database")


class Unresolvable(Exception):
    def __init__(self, problem: str, detail: str) -> None:
        super().__init__(detail)
        self.answer: Dict[str, Any] = {"problem": problem, "detail": without_credentials(detail)}


class Offer(NamedTuple):
    version: str
    location: str


class Transaction(NamedTuple):
    installs: Versions
    removals: List[str]


class Trial(ABC):
    """A throw-away copy of a package manager's state, in which requests are tried without touching the node."""

    def __init__(self, folder: str) -> None:
        self.folder = folder
        # apt and pacman download as an unprivileged user.
        os.chmod(folder, 0o755)

    def path(self, name: str) -> str:
        return os.path.join(self.folder, name)

    def write(self, name: str, text: str, mode: int = 0o644) -> str:
        with open(os.open(self.path(name), os.O_WRONLY | os.O_CREAT | os.O_TRUNC, 0o600), "wb") as file:
            file.write(text.encode())
        os.chmod(self.path(name), mode)
        return self.path(name)

    def copy(self, name: str, pattern: str, leave_out: List[str]) -> str:
        os.mkdir(self.path(name))
        os.chmod(self.path(name), 0o755)
        for file in glob.glob(pattern):
            if os.path.isfile(file) and file not in leave_out:
                shutil.copy2(file, self.path(name))
        return self.path(name)

    @abstractmethod
    def refresh(self) -> None:
        """Read every repository."""

    def require_current(self) -> None:  # noqa: B027
        """For a system on which nothing may be installed while upgrades are waiting."""

    @abstractmethod
    def offers(self, names: List[str]) -> Dict[str, List[Offer]]:
        """For each of the names, newest first."""

    @abstractmethod
    def simulate(self, install: Wanted, remove: List[str], set_version: str) -> Transaction:
        """`set_version` is the version that dependencies should have, for a manager that can be told so."""

    def upgrades(self) -> Transaction:
        """What Manager.upgrade would do. It respects holds."""
        raise Unresolvable("repository_unusable", "A mirror of the driver's packages has no updates for the system.")

    @abstractmethod
    def size(self, packages: Wanted) -> int:
        """Of their files, in bytes."""

    @abstractmethod
    def fetch(self, packages: Wanted, installed: Installed) -> None:
        """Download their files to somewhere in the folder, and check them as an installation would."""

    def use_only(self, repository: str) -> None:
        """In place of all others, the one in this folder. Its indexes have been checked, and it need have no files."""
        raise Unresolvable("repository_unusable", "Mirrored packages are for apt and dnf only.")

    def rehearse(self, files: List[str], remove: List[str]) -> List[str]:
        """What installing the files would remove, in a trial that has no repositories."""
        return self.simulate([(file, "") for file in files], remove, "0").removals


class TrialWithRepositories(Trial):
    @abstractmethod
    def download(self, url: str) -> str:
        """With the package manager's proxy."""

    @abstractmethod
    def add_repository(self, component: str, url: str, key: str) -> None:
        """The key's fingerprint has been checked."""

    def add_repository_for_fetching(self, component: str, url: str, key: str) -> None:
        """May make the node trust the key."""
        self.add_repository(component, url, key)


class Manager(ABC):
    name: str
    # One of these must be installed.
    programs: Tuple[str, ...]
    # Of its packages' files.
    ending: str
    # Where it may have left the file of the package {}.
    cache: str
    # Takes a folder, the repository files to leave out, and the packages whose holds to release.
    trial: Callable[[str, List[str], Set[str]], Trial]

    @abstractmethod
    def installed(self) -> Installed:
        """Each package's version, and whether it is held and configured."""

    def unfinished(self) -> Dict[str, str]:
        """The state of each half-installed package that the next install would try to finish, whoever's it is."""
        return {}

    def sources(self) -> Dict[str, List[str]]:
        """The enabled repositories' locations, by the file that defines them."""
        return {}

    @abstractmethod
    def set_held(self, names: List[str], held: bool) -> None:
        """Other holds stay."""

    def trust(self, key_path: str) -> None:  # noqa: B027
        """For a manager that does not take a repository's key from its definition."""

    @abstractmethod
    def install(self, packages: Wanted, remove: List[str]) -> None:
        """After reading the repositories again."""

    @abstractmethod
    def download_upgrades(self) -> None:
        """After reading the repositories again."""

    @abstractmethod
    def upgrade(self) -> None:
        """Every package that is not held, as the repositories were last read."""

    def add_kernel(self, packages: Wanted) -> None:
        """Beside the running one, and without removing anything to make room."""
        raise NodeError(f"{self.name} cannot install a second version of a kernel.")

    def remove_kernel(self, packages: Wanted) -> None:  # noqa: B027
        """What is there of what add_kernel was given."""

    @abstractmethod
    def identify(self, file: str) -> Tuple[str, str]:
        """A package file's name and version. Empty if it is unreadable."""

    @abstractmethod
    def unpack(self, file: str, folder: str) -> None:
        """Its files alone. No script runs."""

    @abstractmethod
    def install_files(self, files: List[str], remove: List[str]) -> None:
        """Without any repository."""

    @abstractmethod
    def clear_leftovers(self, names: List[str]) -> None:
        """Of a transaction that was killed. Those of `names` that it left half done go, to be installed afresh."""

    def refused(self, files: List[str]) -> List[str]:
        """Those that install_files would refuse for their signature."""
        return []

    def mark_as_dependencies(self, names: List[str]) -> None:  # noqa: B027
        """A package that is installed from its file counts as asked for."""

    def foreign_packages(self) -> List[str]:
        """Those of other architectures, such as 32-bit libraries."""
        return []

    def recover(self, names: List[str]) -> str:
        """After installing `names` has failed. Says what it did."""
        return ""


def change(argv: List[str], tolerated: Sequence[int] = ()) -> Output:
    """Waits for a lock that another program holds, as unattended upgrades do after a boot."""
    deadline = time.monotonic() + LOCK_SECONDS
    done = run(argv, timeout=CHANGE_SECONDS)
    while done.rc and LOCKED.search(done.text) and time.monotonic() < deadline:
        time.sleep(5)
        done = run(argv, timeout=CHANGE_SECONDS)
    if done.rc and done.rc not in tolerated:
        program = next(word for word in argv if word != "env" and "=" not in word)
        said = "\n".join(filter(None, [last_lines(done.out, 30), last_lines(done.err, 20)]))
        raise NodeError(f"{program} exited with {done.rc}:\n{without_credentials(said)}")
    return done


def is_installed(installed: Installed, name: str, version: str) -> bool:
    return name in installed and installed[name]["configured"] and installed[name]["version"] == version


def pairs(specs: List[str]) -> Wanted:
    return [(name, version) for name, _separator, version in (spec.partition("=") for spec in specs)]


def as_specs(packages: Wanted, separator: str = "=") -> List[str]:
    return [name + separator + version if version else name for name, version in packages]


def identified(done: Output) -> Tuple[str, str]:
    name, _separator, version = ("" if done.rc else done.out).strip().partition(" ")
    return name, version
