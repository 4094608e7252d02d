"""Work out what a bundle or a registry lacks, and have skopeo bring it."""

from __future__ import annotations

import shutil
import tempfile
from collections.abc import Callable, Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

from ....module_utils._registry import manifests
from ....module_utils._registry.access import Access
from ....module_utils._registry.client import Client
from ....module_utils._registry.errors import Unavailable
from ....module_utils._registry.repository import Repository
from ....module_utils._registry.transport import Limits
from ....module_utils._shared import reference
from ..._model.findings import Blocked, Finding
from . import jobs
from .bundle import Bundle
from .jobs import Job
from .skopeo import CopyFailed, Skopeo
from .store import Store, Tree

LOOKUPS = 8


@dataclass(frozen=True)
class Item:
    """An image or a chart."""

    name: str
    digest: str
    # The image in a registry, or the store that has it.
    source: str | Store
    # In the site's registry.
    target: str = ""


@dataclass
class Shipment:
    trees: list[Tree]
    jobs: list[Job] = field(default_factory=list)


class Copier:
    def __init__(self, registries: Mapping[str, Access], scratch: Path) -> None:
        self._registries, self._scratch = registries, scratch
        self._skopeo, self._client = Skopeo(registries, scratch), self._connect()

    def _connect(self) -> Client:
        return Client(self._registries, (), Limits(timeout=30))

    def run(self, shipment: Shipment, at_once: int, say: Callable[[str], None]) -> None:
        jobs.run(shipment.jobs, at_once, say, self._skopeo.stop)

    def _trees(self, items: list[Item], known: Store | None = None) -> list[Tree]:
        def content(source: Store | Repository, digest: str) -> bytes:
            if known and known.is_whole(digest):
                return known.read(digest)
            return source.read(digest) if isinstance(source, Store) else manifests.content(source, digest)

        def read(item: Item, source: Store | Repository) -> Tree:
            try:
                return Tree.read(item.digest, partial(content, source))
            except (Unavailable, ValueError, OSError) as error:
                message = f"Cannot read {item.name}: {str(error).removesuffix('.')}."
                raise Blocked(Finding("copy_failed", message, "Correct that, and export again.")) from None

        sources = [
            item.source if isinstance(item.source, Store) else self._client.repository(reference.parse(item.source))
            for item in items
        ]
        with ThreadPoolExecutor(LOOKUPS) as pool:
            return list(pool.map(read, items, sources))

    def to_bundle(self, items: list[Item], bundle: Bundle) -> Shipment:
        """Changes nothing. Raises Blocked."""
        shipment = Shipment(self._trees(items, bundle.store))
        needed = list({digest for tree in shipment.trees for digest in tree.sizes})
        with ThreadPoolExecutor(4) as pool:
            whole = {digest for digest, ok in zip(needed, pool.map(bundle.store.is_whole, needed), strict=True) if ok}
        for item, tree in zip(items, shipment.trees, strict=True):
            if lacking := {digest: size for digest, size in tree.sizes.items() if digest not in whole}:
                shipment.jobs.append(Job(item.name, lacking, partial(self._save, item, tree, bundle, whole)))
        return shipment

    def _save(self, item: Item, tree: Tree, bundle: Bundle, whole: set[str]) -> None:
        """One architecture at a time: skopeo would convert a Docker manifest list on its way to shared blobs."""
        for part, blobs in tree.parts.items():
            lacking = blobs.keys() - whole
            for digest in lacking:
                # skopeo takes any file of that name for the blob.
                bundle.store.path(digest).unlink(missing_ok=True)
            if isinstance(item.source, Store):
                for digest in lacking:
                    bundle.store.add(digest, item.source.read(digest))
            elif lacking:
                # On the bundle's file system, as skopeo renames each blob from there.
                bundle.partial.mkdir(exist_ok=True)
                folder = Path(tempfile.mkdtemp(dir=bundle.partial))
                source, shared = f"docker://{reference.parse(item.source).name}@{part}", bundle.store.folder
                self._skopeo.copy(source, "oci:layout", f"--dest-shared-blob-dir={shared}", folder=folder)
                shutil.rmtree(folder)
            if absent := [digest for digest in lacking if not bundle.store.path(digest).is_file()]:
                raise CopyFailed(f"it left out {absent[0]}")
            whole |= lacking
        for digest in tree.documents.keys() - whole:
            bundle.store.add(digest, tree.documents[digest])
            whole.add(digest)

    def to_registry(self, items: list[Item], may_move_tags: bool) -> Shipment:
        """Changes nothing. Raises Blocked."""
        shipment, moved = Shipment(self._trees(items)), []
        for item, tree, (found, lacking) in zip(items, shipment.trees, self._held(items, shipment.trees), strict=True):
            if found not in (None, item.digest) and not may_move_tags:
                message = f"{item.target} is {found}, and the lock file has {item.digest}."
                fix = "Nodes may be running it. To replace it, set gpu_mirror_allow_moved_tags=true."
                moved.append(Finding("tag_moved", message, fix))
            elif found != item.digest or lacking:
                shipment.jobs.append(Job(item.name, lacking, partial(self._push, item, tree)))
        if moved:
            raise Blocked(*moved)
        return shipment

    def _push(self, item: Item, tree: Tree) -> None:
        if isinstance(item.source, Store):
            view = Path(tempfile.mkdtemp(dir=self._scratch), "image")
            item.source.show(tree, view)
            source = f"dir:{view}"
        else:
            source = f"docker://{reference.parse(item.source).name}@{item.digest}"
        self._skopeo.copy(source, f"docker://{item.target}")

    def require_arrived(self, items: list[Item], trees: list[Tree]) -> None:
        # The old client remembers refusals, which some registries give for a repository that did not exist yet.
        self._client = self._connect()
        fix = "Check that the registry keeps what is pushed as it is, and that the login may read it."
        if failures := [
            Finding("copy_failed", f"After the copy, {item.target} is not a whole {item.digest}.", fix)
            for item, (found, lacking) in zip(items, self._held(items, trees), strict=True)
            if found != item.digest or lacking
        ]:
            raise Blocked(*failures)

    def _held(self, items: list[Item], trees: list[Tree]) -> list[tuple[str | None, dict[str, int]]]:
        """For each, the digest under its tag, and the parts that are not there."""

        def look(repository: Repository, tag: str, tree: Tree) -> tuple[str | None, dict[str, int]]:
            try:
                # A registry's garbage collection can take an index's manifests and leave the index.
                lacking = {
                    digest: size
                    for digest, size in tree.sizes.items()
                    if not manifests.exists(repository, "manifests" if digest in tree.documents else "blobs", digest)
                }
                is_tagged = manifests.exists(repository, "manifests", tag)
                return manifests.look_up(repository, tag, False).digest if is_tagged else None, lacking
            except Unavailable as error:
                # So some registries answer for a repository that a push would create.
                if error.status == "denied":
                    return None, tree.sizes
                message = f"Cannot ask the site's registry. {error.message}"
                fix = "Check gpu_mirror_registry, and its host's entry in gpu_registries."
                raise Blocked(Finding("copy_failed", message, fix)) from None

        targets = [reference.parse(item.target) for item in items]
        repositories = [self._client.repository(target) for target in targets]
        with ThreadPoolExecutor(LOOKUPS) as pool:
            return list(pool.map(look, repositories, [target.pulled_as for target in targets], trees))
