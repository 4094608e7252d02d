"""Tell OpenShift's CoreOS systems apart, from a Node. os-release's ID cannot: it is often centos, rhel or fedora."""

from __future__ import annotations

import re
from collections.abc import Mapping
from dataclasses import dataclass

from .._images.labels import OPENSHIFT_VERSION
from .._model.facts import ClusterNode
from . import nfd

# OpenShift's kubelet unit sets it to os-release's ID, on ordinary RHEL workers too.
OS_ID = "node.openshift.io/os_id"
NAMES = {"fcos": "Fedora CoreOS", "scos": "CentOS Stream CoreOS", "rhcos": "Red Hat Enterprise Linux CoreOS"}
KIND_BY_ID = {"fedora": "fcos", "scos": "scos", "centos": "scos", "rhcos": "rhcos", "rhel": "rhcos"}


@dataclass(frozen=True)
class System:
    # A key of NAMES.
    kind: str
    # The Fedora release, or the major version of Enterprise Linux.
    major: int | None
    # As in OSTREE_VERSION.
    build: str | None

    @property
    def name(self) -> str:
        return NAMES[self.kind]

    def __str__(self) -> str:
        return f"{self.name} {self.build or self.major or ''}".strip()


def identify(node: ClusterNode, labels: Mapping[str, str] | None = None) -> System | None:
    """None for any other system. `labels` are those that NFD is expected to add. The status outranks every label."""
    known = {**node["labels"], **(labels or {})}
    kind = _kind(node["os_image"], known)
    # The other two exist only for OpenShift.
    if not kind or (kind == "fcos" and not known.keys() & {OS_ID, OPENSHIFT_VERSION}):
        return None
    build = booted_build(node) or known.get(nfd.OSTREE_VERSION)
    return System(kind, _major(kind, build or "", node["kernel"], known), build)


def booted_build(node: ClusterNode) -> str | None:
    """By the kubelet, which restarts with the system. NFD's label can lag."""
    found = re.search(r"CoreOS (\d[\w.-]*\.\d{8}[\w.-]*)", node["os_image"], re.ASCII)
    return found[1] if found else None


def _kind(os_image: str, labels: Mapping[str, str]) -> str | None:
    if named := next((kind for kind, name in NAMES.items() if os_image.strip().startswith(name)), None):
        return named
    os_id = labels.get(nfd.OS_ID) or labels.get(OS_ID, "")
    if os_id in NAMES:
        return KIND_BY_ID.get(os_id)
    # RHEL's image mode has an OSTREE_VERSION too, so the label counts only where the status names no other system.
    is_named = nfd.OS_ID in nfd.from_status({"osImage": os_image})
    return KIND_BY_ID.get(os_id) if "CoreOS" in os_image or (nfd.OSTREE_VERSION in labels and not is_named) else None


def _major(kind: str, build: str, kernel: str, labels: Mapping[str, str]) -> int | None:
    """A build is 38.20230902.3.0, 413.92.202307260246-0 (RHEL 9.2), 416.9.202411211032-0 or 10.0.20260614-0."""
    own_version = "" if labels.get(nfd.OS_ID) in NAMES else labels.get(nfd.VERSION_ID, "")
    for pattern, text in (
        (r"4\d\d?\.(1\d|\d)\d*\.\d{12}" if kind != "fcos" else r"(\d\d)\.", build),
        (r"(\d\d?)\.", build),
        (r".*\.(?:el|fc)(\d\d?)(?!\d)", kernel),
        (r"(\d\d?)(?!\d)", own_version),
    ):
        if found := re.match(pattern, text, re.ASCII):
            return int(found[1])
    return None
