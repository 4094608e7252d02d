"""Put a bundle's repositories where the nodes read them. Nothing is deleted, as earlier lock files may need it."""

from __future__ import annotations

import contextlib
import os
import shutil
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path, PurePosixPath

from ....module_utils._node.packages.web import Site, WebError
from ..._model.findings import Blocked, Finding
from ..._model.package_index import File
from . import store
from .package_store import PackageStore, files_of, holds

CHECK_SERVER = (
    "The server must take PUT, with its host's username, password and ca_file in gpu_registries. "
    "Or name the folder that it serves in gpu_mirror_repository_dir."
)


class Folder:
    """Readable by a web server, whatever the umask."""

    def __init__(self, path: Path) -> None:
        self.path = path

    def has(self, file: File, is_index: bool) -> bool:
        return holds(self.path / file["path"], file["sha256"])

    def put(self, file: File, source: Path) -> None:
        target = self.path / file["path"]
        for folder in (folder for folder in reversed(target.parents) if not folder.exists()):
            folder.mkdir(exist_ok=True)
            folder.chmod(folder.stat().st_mode | 0o755)
        with store.replacing(target) as partial:
            shutil.copyfile(source, partial)
            partial.chmod(0o644)


class Server:
    """One that takes PUT."""

    def __init__(self, site: Site) -> None:
        self.site = site

    def has(self, file: File, is_index: bool) -> bool:
        """An index changes under the same name, and often keeps its size."""
        return not self.site.fault(dict(file)) and not (is_index and self.site.download(dict(file), os.devnull))

    def put(self, file: File, source: Path) -> None:
        try:
            self._send(file, source)
        except WebError as error:
            # WebDAV answers 409 where the folder is missing, and may hang up before the file is sent.
            if error.status not in (409, None):
                raise
            for folder in list(reversed(PurePosixPath(file["path"]).parents)):
                name = "" if folder == PurePosixPath() else f"{folder}/"
                with contextlib.suppress(WebError), self.site.request("MKCOL", name):
                    pass
            self._send(file, source)
        if fault := self.site.fault(dict(file)):
            raise WebError(f"{self.site.address(file['path'])} {fault}, though the server accepted it")

    def _send(self, file: File, source: Path) -> None:
        headers = {"Content-Length": str(file["size"]), "Content-Type": "application/octet-stream"}
        with source.open("rb") as content, self.site.request("PUT", file["path"], content, headers):
            pass


def publish(
    package_store: PackageStore, destination: Folder | Server, workers: int, is_trial: bool, say: Callable[[str], None]
) -> int:
    """Returns how many files were lacking. Raises Blocked."""

    def deliver(file: File, is_index: bool = False) -> bool:
        if destination.has(file, is_index):
            return False
        if not is_trial:
            destination.put(file, package_store.folder / file["path"])
            say(f"published {file['path']}")
        return True

    count = 0
    for system, repository in package_store.repositories().items():
        files = [
            File(path=f"{system}/{it['path']}", size=it["size"], sha256=it["sha256"]) for it in files_of(repository)
        ]
        packages = len(repository["packages"])
        try:
            with ThreadPoolExecutor(workers) as pool:
                count += sum(pool.map(deliver, files[:packages]))
            count += sum(deliver(file, is_index=True) for file in files[packages:])
        except WebError as error:
            raise Blocked(Finding("copy_failed", f"Cannot publish the packages: {error}.", CHECK_SERVER)) from None
    return count
