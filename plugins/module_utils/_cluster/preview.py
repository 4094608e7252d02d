"""What the planner needs to know about a release before it is applied. Nothing secret is in it."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from . import cuda_sample
from .libraries import jmespath
from .release import Release

WORKLOAD_IMAGES = "[].spec.template.spec.[initContainers, containers][][].image"


def lost_values(old: dict[str, Any], new: Any, prefix: str = "") -> Iterator[str]:
    for key, value in old.items():
        is_kept = isinstance(new, dict) and key in new
        if isinstance(value, dict):
            yield from lost_values(value, new[key] if is_kept else None, f"{prefix}{key}.")
        elif not is_kept:
            yield f"{prefix}{key}"


def preview(release: Release) -> dict[str, Any]:
    changes, installed = release.changes(), release.installed
    manifests = release.rendered.objects + release.rendered.hooks
    policy = next((manifest for manifest in manifests if manifest["kind"] == "ClusterPolicy"), None)
    # An install or a new version touches every object, and listing them all would bury the point.
    is_wholesale = not installed or installed.chart_version != release.chart.version
    crds = [f"apply the chart's CRDs ({len(changes.crds)})"] if changes.crds else []
    return {
        "version": release.chart.version,
        "steps": crds + changes.release + ([] if is_wholesale else [found.summary() for found in changes.objects]),
        "images": sorted(set(jmespath.search(WORKLOAD_IMAGES, manifests))),
        "dropped_fields": release.dropped_fields,
        "lost_values": list(lost_values(installed.values, release.values))
        if installed and not installed.is_ours
        else [],
        "has_policy": policy is not None,
        "driver_version": policy and jmespath.search("spec.driver.version", policy),
        "runtime_class": policy and cuda_sample.runtime_class(policy, release.chart.app_version),
    }
