"""BUNDLE/packages. A package has its final name there only once its checksum has been compared."""

from __future__ import annotations

import contextlib
import json
import re
from collections.abc import Callable
from pathlib import Path

from ....module_utils._node.packages.mirrored import BY_HASH
from ....module_utils._node.packages.web import checksum_of
from ..._model import package_index
from ..._model.findings import Blocked, Finding
from ..._model.package_index import File, PackageFile, Repository
from ..._planner.mirror.package_export import Contents
from . import package_indexes, store


def files_of(repository: Repository) -> list[File]:
    """All of them, each after those that it names."""
    listed = sorted(repository["indexes"], key=lambda file: file["path"].endswith(("Release", "repomd.xml")))
    by_hash = [File(path=BY_HASH + file["sha256"], size=file["size"], sha256=file["sha256"]) for file in listed]
    return [*repository["packages"], *by_hash, *listed]


def holds(path: Path, sha256: str | None) -> bool:
    return path.is_file() and sha256 in (None, checksum_of(str(path)))


class PackageStore:
    def __init__(self, bundle: Path) -> None:
        self.folder = bundle / "packages"
        self.index = self.folder / "index.json"

    def repositories(self) -> dict[str, Repository]:
        """Raises Blocked."""
        try:
            return package_index.repositories(dict(json.loads(self.index.read_bytes())), str(self.index))
        except (ValueError, TypeError):
            raise Blocked(Finding("bundle_damaged", f"{self.index} is damaged.", "Export again.")) from None

    def _earlier(self) -> dict[str, Repository]:
        with contextlib.suppress(FileNotFoundError, Blocked):
            return self.repositories()
        return {}

    def lacking(self, wanted: dict[str, Contents]) -> dict[str, set[str]]:
        """By system. A damaged file is among them."""
        earlier, lacking = self._earlier(), {}
        # An rpm's only checksum is in the index, and what damaged that may have damaged the rpm.
        is_suspect = self.index.exists() and not earlier
        for system, contents in wanted.items():
            package_indexes.require_tools(contents.manager, system)
            if odd := [name for name in contents.packages if not re.fullmatch(package_index.NAME, name)]:
                message = f"A repository of {system} has the package {odd[0]!r}, whose name is not fit for a file."
                raise Blocked(Finding("repository_unusable", message, "Check the host's repositories."))
            known = {file["path"]: file["sha256"] for file in earlier[system]["packages"]} if system in earlier else {}
            checksums = {name: contents.signed_checksum(name) or known.get(name) for name in contents.packages}
            lacking[system] = {
                name
                for name, sha256 in checksums.items()
                if (is_suspect and not sha256) or not holds(self.folder / system / name, sha256)
            }
        return lacking

    def leaving(self, wanted: dict[str, Contents]) -> list[str]:
        """The systems that an export of these drops."""
        return sorted(self._earlier().keys() - wanted.keys()) if wanted else []

    def take(self, system: str, name: str, sha256: str, copy_to: Callable[[Path], object]) -> None:
        with store.replacing(self.folder / system / name) as partial:
            copy_to(partial)
            if not holds(partial, sha256):
                message = f"{name} was altered on its way from the host."
                raise Blocked(Finding("copy_failed", message, "Run again, which goes on from here."))

    def finish(self, wanted: dict[str, Contents], is_trial: bool) -> bool:
        """Indexes the packages, and deletes all else. Returns whether that changes anything."""
        if is_trial and any(self.lacking(wanted).values()):
            return True
        earlier, repositories, is_changed = self._earlier(), {}, False
        for system, contents in wanted.items():
            files = [self._describe(system, name, *package) for name, package in sorted(contents.packages.items())]
            repository = Repository(manager=contents.manager, sets=contents.sets, indexes=[], packages=files)
            if system in earlier and earlier[system]["packages"] == files and self._is_indexed(system, earlier[system]):
                repository["indexes"] = earlier[system]["indexes"]
            elif is_trial:
                return True
            else:
                repository["indexes"], is_changed = self._write_indexes(system, contents, files), True
            repositories[system] = repository
        text = (json.dumps(package_index.section(repositories), indent=1, sort_keys=True) + "\n").encode()
        needed = {self.folder / system / file["path"] for system, one in repositories.items() for file in files_of(one)}
        surplus = self._surplus(self.folder, needed | {self.index})
        if is_trial:
            return bool(surplus) or not store.has_content(self.index, text)
        is_changed |= store.write(self.index, text)
        self._delete(surplus)
        return is_changed or bool(surplus)

    def _describe(self, system: str, file: str, name: str, version: str) -> PackageFile:
        path = self.folder / system / file
        return PackageFile(
            name=name, version=version, path=file, size=path.stat().st_size, sha256=checksum_of(str(path))
        )

    def _is_indexed(self, system: str, repository: Repository) -> bool:
        listed = files_of(repository)[len(repository["packages"]) :]
        return all(holds(self.folder / system / file["path"], file["sha256"]) for file in listed)

    def _write_indexes(self, system: str, contents: Contents, files: list[PackageFile]) -> list[File]:
        folder = self.folder / system
        self._delete(self._surplus(folder, {folder / file["path"] for file in files}))
        made = (
            package_indexes.for_apt(files, contents.descriptions)
            if contents.manager == "apt"
            else package_indexes.for_dnf(folder)
        )
        written = []
        for path, content in made.items():
            sha256 = store.digest_of(content).removeprefix("sha256:")
            for place in (path, BY_HASH + sha256):
                store.write(folder / place, content)
            written.append(File(path=path, size=len(content), sha256=sha256))
        return written

    @staticmethod
    def _surplus(folder: Path, needed: set[Path]) -> list[Path]:
        """A folder comes after what it holds."""
        kept = needed | {parent for path in needed for parent in path.parents}
        return sorted(set(folder.rglob("*")) - kept, reverse=True)

    @staticmethod
    def _delete(paths: list[Path]) -> None:
        for path in paths:
            (path.rmdir if path.is_dir() and not path.is_symlink() else path.unlink)()
