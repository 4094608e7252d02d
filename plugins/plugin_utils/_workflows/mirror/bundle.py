"""The folder that is carried across: a lock file, blobs, packages, and bundle.json with the checksum of each file."""

from __future__ import annotations

import contextlib
import fcntl
import json
import os
import shutil
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path, PurePosixPath
from typing import Any

from ..._model import lock_file, package_index
from ..._model.findings import Blocked, Finding, some, unknown_format
from . import store
from .package_store import files_of
from .store import Store, Tree

FORMAT = 1
MOST_FAULTS = 20
CARRY_AGAIN = "Copy the bundle across again. If the original is damaged too, an export into it repairs it."
# What file systems put into a new volume.
LITTER = ("lost+found", "System Volume Information")


class Bundle:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.contents, self.lock_file = folder / "bundle.json", folder / "lock.json"
        self.store, self.partial = Store(folder / "blobs"), folder / ".partial"

    def _listed(self) -> dict[str, tuple[int, str]] | None:
        """Each file's size and digest, or None while an export is not finished."""
        try:
            data = json.loads(self.contents.read_bytes())
            if (found := data["format"]) != FORMAT:
                raise unknown_format(f"The bundle {self.folder}", found, FORMAT)
            if data["files"] is None:
                return None
            return {_inside(name): (int(about["size"]), str(about["digest"])) for name, about in data["files"].items()}
        except FileNotFoundError:
            message = f"{self.folder} is not a bundle: it has no bundle.json."
            raise Blocked(Finding("bundle_damaged", message, f"Check gpu_mirror_bundle. {CARRY_AGAIN}")) from None
        except (ValueError, TypeError, KeyError, AttributeError, RecursionError):
            raise Blocked(Finding("bundle_damaged", f"{self.contents} is cut short or altered.", CARRY_AGAIN)) from None

    def require_ours(self) -> None:
        """An export deletes what it no longer needs, so it takes no folder that has other things in it."""
        if self.folder.exists() and not self._is_ours():
            names = [path.name for path in self.folder.iterdir() if path.name[0] != "." and path.name not in LITTER]
            if names:
                message = f"{self.folder} holds {min(names)}, and is not a bundle."
                raise Blocked(Finding("bad_setting", message, "Name a new or empty folder in gpu_mirror_bundle."))

    def _is_ours(self) -> bool:
        """Other programs write a bundle.json too, so one that cannot be read counts only beside a lock file."""
        for read in (self._listed, lambda: lock_file.read(self.lock_file)) if self.contents.exists() else ():
            try:
                read()
            except Blocked as error:
                if error.findings[0].code == "unknown_format":
                    raise
            else:
                return True
        return False

    def require_lock(self) -> None:
        """For an export that keeps the images of an earlier one."""
        if not self.lock_file.exists() and any(self.store.folder.glob("*/*")):
            message = f"{self.lock_file} is missing, so this export would drop the bundle's images."
            raise Blocked(Finding("bundle_damaged", message, "Put it back, or export the images again first."))

    def unseal(self) -> None:
        store.write(self.contents, json.dumps({"format": FORMAT, "files": None}).encode())

    @contextlib.contextmanager
    def alone(self) -> Iterator[None]:
        descriptor = os.open(self.folder, os.O_RDONLY)
        try:
            # Not every file system has locks.
            with contextlib.suppress(OSError):
                try:
                    fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
                except BlockingIOError:
                    message = f"Another export is writing to {self.folder}."
                    raise Blocked(Finding("bundle_busy", message, "Run again when it has ended.")) from None
            yield
        finally:
            os.close(descriptor)

    def _name(self, path: Path) -> str:
        return path.relative_to(self.folder).as_posix()

    def _package_files(self) -> list[Path]:
        """Without hidden ones, which file managers add on the way."""
        found = (self.folder / "packages").rglob("[!.]*")
        return sorted(path for path in found if path.is_symlink() or not path.is_dir())

    def _locked_packages(self, locked: lock_file.Lock) -> dict[str, str]:
        """Each file's digest. Raises Blocked."""
        return {
            f"packages/{system}/{file['path']}": f"sha256:{file['sha256']}"
            for system, repository in package_index.repositories(locked.packages, str(self.lock_file)).items()
            for file in files_of(repository)
        }

    def require_packages(self, locked: lock_file.Lock) -> None:
        """An export without hosts cannot repair them, and must not vouch for them either."""
        expected = self._locked_packages(locked)
        if damaged := [name for name, digest in expected.items() if self._fault(name, (0, digest))]:
            message = f"In {self.folder}, these are missing or altered: {some(damaged)}."
            fix = f"Export from the hosts again, which repairs them. Or delete {self.folder / 'packages'}."
            raise Blocked(Finding("bundle_damaged", message, fix))

    def packages(self) -> dict[str, Any]:
        """The lock file's section on them."""
        index = self.folder / "packages/index.json"
        try:
            return dict(json.loads(index.read_bytes())) if index.exists() else {}
        except (ValueError, TypeError):
            raise Blocked(Finding("bundle_damaged", f"{index} is damaged.", "Export from the hosts again.")) from None

    def sweep(self, trees: list[Tree]) -> None:
        needed = {self.store.path(digest) for tree in trees for digest in tree.sizes}
        for path in set(self.store.folder.glob("*/*")) - needed:
            path.unlink()

    def drop_partial(self) -> None:
        """No copy goes on from the layers that were under way, and they can take gigabytes."""
        shutil.rmtree(self.partial, ignore_errors=True)

    def listing(self, locked: lock_file.Lock, trees: list[Tree]) -> bytes:
        """The text of bundle.json. A blob's name is its checksum."""
        text = locked.text().encode()
        files = {self._name(self.lock_file): (len(text), store.digest_of(text))}
        for tree in trees:
            files |= {self._name(self.store.path(digest)): (size, digest) for digest, size in tree.sizes.items()}
        files |= {self._name(path): (path.stat().st_size, store.digest_of_file(path)) for path in self._package_files()}
        listed = {name: {"size": size, "digest": digest} for name, (size, digest) in sorted(files.items())}
        return (json.dumps({"format": FORMAT, "files": listed}, indent=1) + "\n").encode()

    def verify(self, checksum: str | None) -> lock_file.Lock:
        """Reads every byte. Raises Blocked."""
        listed = self._listed()
        if listed is None:
            message = f"The export into {self.folder} did not finish."
            raise Blocked(Finding("bundle_damaged", message, "Run it again, which goes on from where it stopped."))
        if checksum not in (None, found := store.digest_of_file(self.contents)):
            message = f"{self.contents} has the checksum {found}, and gpu_mirror_checksum is {checksum}."
            raise Blocked(Finding("bundle_damaged", message, "It is altered, or from another export."))
        with ThreadPoolExecutor(4) as pool:
            faults = dict(zip(listed, pool.map(self._fault, listed, listed.values()), strict=True))
        # Someone may serve that folder as it is.
        faults |= {name: "was added" for name in map(self._name, self._package_files()) if name not in listed}
        if fault := faults.get("lock.json", "is not listed"):
            raise Blocked(Finding("bundle_damaged", f"{self.lock_file} {fault}.", CARRY_AGAIN))
        locked, users = lock_file.read(self.lock_file), dict[str, str]()
        for name, digest in locked.digests().items():
            for part in self._parts(digest):
                file = self._name(self.store.path(part))
                users.setdefault(file, f" It is part of {name}.")
                if listed.get(file, (0, ""))[1] != part:
                    faults[file] = "is not listed as it should be"
        for file, digest in self._locked_packages(locked).items():
            if listed.get(file, (0, ""))[1] != digest:
                faults[file] = "is not what lock.json lists"
        # The repositories are published from there.
        if not faults.get("packages/index.json") and self.packages() != locked.packages:
            faults["packages/index.json"] = "is not what lock.json lists"
        damaged = [f"{self.folder / name} {fault}.{users.get(name, '')}" for name, fault in faults.items() if fault]
        more = [f"{len(damaged) - MOST_FAULTS} more files are damaged."] if damaged[MOST_FAULTS:] else []
        if damaged:
            raise Blocked(Finding("bundle_damaged", "\n".join(damaged[:MOST_FAULTS] + more), CARRY_AGAIN))
        return locked

    def _parts(self, digest: str) -> list[str]:
        """As far as the image can be read. Whatever stops that is among them, and is damaged."""
        asked: list[str] = []

        def content(part: str) -> bytes:
            asked.append(part)
            return self.store.read(part)

        try:
            return list(Tree.read(digest, content).sizes)
        except (OSError, ValueError):
            return asked

    def _fault(self, name: str, expected: tuple[int, str]) -> str | None:
        path, (size, digest) = self.folder / name, expected
        try:
            if path.is_symlink() or not path.is_file():
                return "is not a plain file" if os.path.lexists(path) else "is missing"
            if (found := path.stat().st_size) < size:
                return f"is cut short, to {found} of {size} bytes"
            return None if store.digest_of_file(path, digest.partition(":")[0]) == digest else "is altered"
        except (OSError, ValueError) as error:
            return f"cannot be read: {getattr(error, 'strerror', error)}"


def _inside(name: str) -> str:
    path = PurePosixPath(name)
    if path.is_absolute() or ".." in path.parts:
        raise ValueError("not in the bundle")
    return name
