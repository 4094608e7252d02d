"""Images on disk, as files named after their digests. What two images share is there once."""

from __future__ import annotations

import contextlib
import hashlib
import json
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

from ....module_utils._node.packages.web import checksum_of
from ....module_utils._shared import reference


def digest_of(content: bytes) -> str:
    return f"sha256:{hashlib.sha256(content).hexdigest()}"


def digest_of_file(path: Path, algorithm: str = "sha256") -> str:
    return f"{algorithm}:{checksum_of(str(path), algorithm)}"


@contextlib.contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """A draft to write, so that the file is there whole or not at all."""
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".{path.name}.partial")
    try:
        yield partial
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def write(path: Path, content: bytes) -> bool:
    """Returns whether the file changed."""
    if has_content(path, content):
        return False
    with replacing(path) as partial:
        partial.write_bytes(content)
    return True


def has_content(path: Path, content: bytes) -> bool:
    return path.is_file() and path.read_bytes() == content


@dataclass(frozen=True)
class Tree:
    """All that an image is made of."""

    digest: str
    # The index, if there is one, and the manifests.
    documents: dict[str, bytes]
    # For each architecture's manifest, the sizes of its blobs.
    parts: dict[str, dict[str, int]]

    @classmethod
    def read(cls, digest: str, content_of: Callable[[str], bytes]) -> Tree:
        """Raises ValueError with a clause that says what is wrong."""
        try:
            documents = {digest: content_of(digest)}
            listed = json.loads(documents[digest]).get("manifests")
            children = [digest] if listed is None else [_checked(entry["digest"]) for entry in listed]
            documents |= {child: content_of(child) for child in children if child != digest}
            return cls(digest, documents, {child: _blobs(documents[child]) for child in children})
        except (KeyError, TypeError, AttributeError, json.JSONDecodeError):
            raise ValueError("its manifest is malformed") from None

    @property
    def blobs(self) -> dict[str, int]:
        return {digest: size for blobs in self.parts.values() for digest, size in blobs.items()}

    @property
    def sizes(self) -> dict[str, int]:
        return self.blobs | {digest: len(content) for digest, content in self.documents.items()}


def _checked(digest: str) -> str:
    reference.check_digest(digest)
    return digest


def _blobs(content: bytes) -> dict[str, int]:
    manifest = json.loads(content)
    if "manifests" in manifest:
        raise ValueError("its index holds another index, which skopeo cannot copy")
    # Windows base layers stay at their publisher's URLs.
    held = [entry for entry in [manifest["config"], *(manifest.get("layers") or ())] if not entry.get("urls")]
    return {_checked(entry["digest"]): int(entry["size"]) for entry in held}


@dataclass(frozen=True)
class Store:
    folder: Path

    def path(self, digest: str) -> Path:
        return self.folder.joinpath(*digest.split(":"))

    def read(self, digest: str) -> bytes:
        return self.path(digest).read_bytes()

    def add(self, digest: str, content: bytes) -> None:
        write(self.path(digest), content)

    def is_whole(self, digest: str) -> bool:
        return self.path(digest).is_file() and digest_of_file(self.path(digest), digest.partition(":")[0]) == digest

    def show(self, tree: Tree, folder: Path) -> None:
        """As skopeo's transport dir. Its transport oci would convert a Docker manifest list, and change its digest."""
        folder.mkdir()
        (folder / "version").write_text("Directory Transport Version: 1.1\n")
        (folder / "manifest.json").write_bytes(tree.documents[tree.digest])
        for digest in tree.parts:
            (folder / f"{digest.partition(':')[2]}.manifest.json").write_bytes(tree.documents[digest])
        for digest in tree.blobs:
            (folder / digest.partition(":")[2]).symlink_to(self.path(digest))
