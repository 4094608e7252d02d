"""Where each part of a driver image's tag came from."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass

from ..._images import labels, releases
from .snapshot import Snapshot

# The operator adds the OS tag to the images of these containers. The value is the setting that names each.
TAGGED = {
    **dict.fromkeys(("nvidia-driver-ctr", "nvidia-peermem-ctr", "openshift-driver-toolkit-ctr"), "driver"),
    "nvidia-fs-ctr": "gds",
    "nvidia-gdrcopy-ctr": "gdrcopy",
    "nvidia-vgpu-manager-ctr": "vgpuManager",
}
# One release for each way of making the tag, where the operator's own is not known.
ANY_RELEASE = (releases.OLDEST, (26, 3, 1), releases.NEWEST)


@dataclass(frozen=True)
class Origin:
    # The Node whose labels give this tag.
    node: str
    version: str
    kernel: str | None
    os_tag: str
    # Each part of the tag, and the label or setting that it came from.
    parts: tuple[tuple[str, str], ...]

    def __str__(self) -> str:
        said = (f"{text or 'nothing'} from {source}" for text, source in self.parts)
        return f"The operator made the tag of {'; '.join(said)}."


def tag_of(image: str) -> str:
    return "" if "@" in image else image.rpartition("/")[2].partition(":")[2]


def origin(snapshot: Snapshot, image: str, node: str, setting: str) -> Origin | None:
    """A ClusterPolicy takes the OS tag from any one GPU node, which need not be the pod's."""
    own = snapshot.nodes[node]["labels"] if node in snapshot.nodes else {}
    for name in [node] * (node in snapshot.nodes) + snapshot.systems:
        if found := _from_labels(snapshot, tag_of(image), name, own.get(labels.KERNEL), setting):
            return found
    return None


def _from_labels(snapshot: Snapshot, tag: str, node: str, kernel: str | None, setting: str) -> Origin | None:
    found = snapshot.nodes[node]["labels"]
    suffixes = (releases.os_tag(found, release) for release in (*filter(None, [snapshot.release]), *ANY_RELEASE))
    os_tag = next((suffix for suffix in suffixes if suffix is not None and tag.endswith(f"-{suffix}")), None)
    if os_tag is None:
        return None
    version = tag.removesuffix(f"-{os_tag}")
    kernel = kernel if kernel and version.endswith(f"-{kernel}") else None
    version = version.removesuffix(f"-{kernel}") if kernel else version
    parts = [(version, f"the setting {setting}.version")]
    if kernel:
        parts.append((kernel, f"the label {labels.KERNEL}, as the driver is precompiled"))
    return Origin(node, version, kernel, os_tag, (*parts, *_system_parts(found, os_tag)))


def _system_parts(found: Mapping[str, str], os_tag: str) -> list[tuple[str, str]]:
    if not os_tag:
        absent = " and ".join(label for label in (labels.OS_ID, labels.OS_VERSION) if label not in found)
        return [("", f"the label {absent}, which the node lacks, so that the tag ends in a hyphen")]
    system, version = found[labels.OS_ID], os_tag.removeprefix(found[labels.OS_ID])
    cut = "" if version == found[labels.OS_VERSION] else f"={found[labels.OS_VERSION]}, without its minor version"
    return [(system, f"the label {labels.OS_ID}"), (version, f"the label {labels.OS_VERSION}{cut}")]
