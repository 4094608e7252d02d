"""What Helm would stop at, although the chart renders."""

from __future__ import annotations

from collections.abc import Iterator

from ..._shared.steps import some
from ..api.errors import ClusterError
from . import chart, drift, other_users
from .release import Release


def find(release: Release) -> Iterator[ClusterError]:
    namespace = release.api.get(f"/api/v1/namespaces/{release.namespace}")
    if namespace and namespace["metadata"].get("deletionTimestamp"):
        message = f"The namespace {release.namespace} is being deleted, so nothing can be created in it."
        fix = f"Run again once it is gone. `kubectl describe namespace {release.namespace}` says what it waits for."
        yield ClusterError("namespace_terminating", message, fix)
    elif foreign := list(_foreign(release)):
        message = f"The chart has {some(foreign)}, which the cluster has already, outside this release."
        fix = (
            "See who uses them. Delete what an earlier installation left, or name its release in "
            "gpu_operator_namespace and gpu_operator_release."
        )
        yield ClusterError("object_conflict", message, fix)


def _foreign(release: Release) -> Iterator[str]:
    """Helm adopts an object that is new to a release only if it has that release's marks (pkg/action/validate.go)."""
    stored = chart.parse_manifests(release.installed.record["manifest"]) if release.installed else []
    known = set(map(drift.name_of, stored))
    for manifest in (found for found in release.rendered.objects if drift.name_of(found) not in known):
        path = release.api.path_of(manifest, release.namespace)
        if live := path and release.api.get(path):
            is_helms = live["metadata"].get("labels", {}).get("app.kubernetes.io/managed-by") == "Helm"
            if not (is_helms and other_users.is_of_release(live["metadata"], release.name, release.namespace)):
                yield drift.name_of(manifest)
