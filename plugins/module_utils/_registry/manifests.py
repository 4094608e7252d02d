"""Whether a manifest exists, and which architectures it serves."""

from __future__ import annotations

import hashlib
from dataclasses import dataclass
from typing import Any

from .._shared import reference
from .connections import Reply
from .errors import Unavailable
from .repository import Repository

# A registry calls a manifest unknown when its type is not among those accepted.
MEDIA_TYPES = (
    "application/vnd.oci.image.index.v1+json",
    "application/vnd.oci.image.manifest.v1+json",
    "application/vnd.docker.distribution.manifest.list.v2+json",
    "application/vnd.docker.distribution.manifest.v2+json",
)
ACCEPT = ", ".join(MEDIA_TYPES)
# Other spellings that containerd reads as the same architecture (github.com/containerd/platforms).
ALIASES = {"x86_64": "amd64", "x86-64": "amd64", "aarch64": "arm64", "i386": "386", "armhf": "arm", "armel": "arm"}
# Bounds on the index entries without a platform, each of which has to be opened.
MAX_NESTING = 2
MAX_OPENED = 8


@dataclass(frozen=True)
class Image:
    digest: str
    architectures: list[str] | None


def architecture(name: str) -> str:
    return ALIASES.get(name.lower(), name.lower())


def look_up(repository: Repository, target: str, with_architectures: bool) -> Image:
    if not with_architectures:
        # Docker Hub does not count a HEAD as a pull.
        reply = _ask(repository, "HEAD", target)
        digest = reply.header("Docker-Content-Digest")
        media_type = reply.header("Content-Type").partition(";")[0].strip()
        if reply.status == 200 and media_type in MEDIA_TYPES and _is_digest(digest):
            return Image(target if _is_digest(target) else digest, None)
    digest, manifest = _download(repository, target)
    return Image(digest, sorted(_offered(repository, manifest, MAX_NESTING)) if with_architectures else None)


def content(repository: Repository, digest: str) -> bytes:
    """A manifest or an index, byte for byte."""
    reply = _ask(repository, "GET", digest)
    if reply.status != 200:
        raise repository.unexpected(reply)
    _digest(repository, reply, digest)
    return reply.body


def exists(repository: Repository, kind: str, target: str) -> bool:
    """`kind` is manifests or blobs."""
    reply = repository.request("HEAD", f"{repository.url}{kind}/{target}", ACCEPT)
    if reply.status not in (200, 404):
        raise repository.unexpected(reply)
    return reply.status == 200


def _is_digest(text: Any) -> bool:
    try:
        reference.check_digest(str(text))
    except reference.Malformed:
        return False
    return True


def _ask(repository: Repository, method: str, target: str) -> Reply:
    reply = repository.request(method, f"{repository.url}manifests/{target}", ACCEPT)
    if reply.status == 404:
        kind = "digest" if _is_digest(target) else "tag"
        raise Unavailable("missing", f"{repository.access.host} has no such {kind}.")
    return reply


def _digest(repository: Repository, reply: Reply, target: str) -> str:
    algorithm = target.partition(":")[0] if _is_digest(target) else "sha256"
    digest = f"{algorithm}:{hashlib.new(algorithm, reply.body).hexdigest()}"
    if _is_digest(target) and digest != target:
        message = f"{repository.access.host} sends content that does not match its digest; check it and any proxy."
        raise Unavailable("unreachable", message)
    return digest


def _download(repository: Repository, target: str) -> tuple[str, dict[str, Any]]:
    reply = _ask(repository, "GET", target)
    manifest = reply.document()
    if manifest.get("schemaVersion") == 1:
        message = "It has a schema 1 manifest, which current runtimes cannot pull; push it again with a current tool."
        raise Unavailable("wrong_platform", message)
    is_manifest = isinstance(manifest.get("manifests"), list) or isinstance(manifest.get("config"), dict)
    if reply.status != 200 or not is_manifest:
        raise repository.unexpected(reply)
    return _digest(repository, reply, target), manifest


def _offered(repository: Repository, manifest: dict[str, Any], depth: int) -> set[str]:
    if not isinstance(manifest.get("manifests"), list):
        return _linux_architecture(_config(repository, manifest["config"].get("digest")))
    entries = [entry for entry in manifest["manifests"] if isinstance(entry, dict) and not _is_attestation(entry)]
    offered = {name for entry in entries for name in _linux_architecture(entry.get("platform"))}
    unlabelled = [entry["digest"] for entry in entries if not entry.get("platform") and _is_digest(entry.get("digest"))]
    for digest in unlabelled[:MAX_OPENED] if depth else ():
        offered |= _offered(repository, _download(repository, digest)[1], depth - 1)
    return offered


def _is_attestation(entry: dict[str, Any]) -> bool:
    annotations = entry.get("annotations")
    return isinstance(annotations, dict) and annotations.get("vnd.docker.reference.type") == "attestation-manifest"


def _linux_architecture(platform: Any) -> set[str]:
    if not isinstance(platform, dict) or str(platform.get("os") or "linux").lower() != "linux":
        return set()
    return {architecture(str(platform.get("architecture") or "unknown"))} - {"unknown"}


def _config(repository: Repository, digest: Any) -> dict[str, Any]:
    if not _is_digest(digest):
        return {}
    return _blob(repository, digest, "its config blob").document()


def layers(repository: Repository, digest: str, wanted: str, depth: int = MAX_NESTING) -> list[Any]:
    """The descriptors of the image for that architecture, lowest first. Empty if an index does not name one."""
    manifest = _download(repository, digest)[1]
    if not isinstance(manifest.get("manifests"), list):
        return manifest["layers"] if isinstance(manifest.get("layers"), list) else []
    for entry in manifest["manifests"] if depth else ():
        is_image = isinstance(entry, dict) and _is_digest(entry.get("digest"))
        if is_image and wanted in _linux_architecture(entry.get("platform")):
            return layers(repository, entry["digest"], wanted, depth - 1)
    return []


def blob(repository: Repository, digest: Any) -> bytes:
    if not _is_digest(digest):
        raise Unavailable("unreachable", f"{repository.access.host} names a layer without a digest.")
    return _blob(repository, digest, "one of its layers").body


def _blob(repository: Repository, digest: str, what: str) -> Reply:
    reply = repository.request("GET", f"{repository.url}blobs/{digest}", "*/*")
    if reply.status == 404:
        message = f"{repository.access.host} has the manifest but not {what}; push the image again."
        raise Unavailable("missing", message)
    if reply.status != 200:
        raise repository.unexpected(reply)
    _digest(repository, reply, digest)
    return reply
