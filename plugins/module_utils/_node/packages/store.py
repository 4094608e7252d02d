"""The package files that are kept on a node, so that a change and its rollback need no repository."""

import contextlib
import fcntl
import glob
import os
import re
import shutil
from typing import Iterator, List, Optional

from .. import paths
from .manager import Manager, Wanted
from .names import stored_name

PACKAGE_FILE = re.compile(r"\.(deb|rpm|pkg\.tar(\.(?!sig|part)\w+)?)$")
# pacman looks for this beside a package.
SIGNATURE = ".sig"


def flush(path: str) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


@contextlib.contextmanager
def locked() -> Iterator[None]:
    """A module outlives a controller that is killed, and two runs can meet on a node."""
    os.makedirs(paths.STATE_DIR, exist_ok=True)
    descriptor = os.open(paths.STATE_DIR, os.O_RDONLY)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX)
        yield
    finally:
        os.close(descriptor)


class Store:
    """A file has its final name only once it is whole."""

    def __init__(self, manager: Manager, component: str) -> None:
        self.manager, self.folder = manager, os.path.join(paths.STORE, component)

    def file(self, name: str, version: str) -> str:
        return os.path.join(self.folder, stored_name(name, version) + self.manager.ending)

    def names(self) -> List[str]:
        files = glob.glob(os.path.join(self.folder, "*" + self.manager.ending))
        return sorted(os.path.basename(file)[: -len(self.manager.ending)] for file in files)

    def lacking(self, packages: Wanted) -> Wanted:
        return [package for package in packages if not os.path.exists(self.file(*package))]

    def cached(self, name: str, version: str) -> Optional[str]:
        """The package's file in the package manager's own cache."""
        files = filter(PACKAGE_FILE.search, glob.glob(self.manager.cache.format(glob.escape(name)), recursive=True))
        return next((file for file in files if self.manager.identify(file) == (name, version)), None)

    def copy_in(self, file: str, scratch: str) -> None:
        for path in filter(os.path.exists, (file, file + SIGNATURE)):
            shutil.copy(path, scratch)
        self.take_from(scratch)

    def take_from(self, scratch: str) -> None:
        for folder, _folders, names in os.walk(scratch):
            for file in (os.path.join(folder, name) for name in filter(PACKAGE_FILE.search, names)):
                name, version = self.manager.identify(file)
                for ending in (SIGNATURE, "") if name else ():
                    if os.path.exists(file + ending):
                        flush(file + ending)
                        os.replace(file + ending, self.file(name, version) + ending)

    def files_besides(self, packages: Wanted) -> List[str]:
        kept = {self.file(*package) + ending for package in packages for ending in ("", SIGNATURE)}
        return [file for file in glob.glob(os.path.join(self.folder, "*")) if file not in kept]

    def keep_only(self, packages: Wanted) -> None:
        for file in self.files_besides(packages):
            os.remove(file)
