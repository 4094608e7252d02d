"""OpenShift's Driver Toolkit: the sidecar that builds the driver, with one image for each build of the OS."""

from __future__ import annotations

from collections import defaultdict

from . import labels
from .cluster import Cluster, Node, by_problem, entries, name_of, names, section, text
from .uses import Prediction, Problem, Use

_FALLBACK = "The driver then falls back to a build that needs a Red Hat subscription and the internet."
_OR_HOST = "or put the driver in the OS image and set gpu_driver_source to preinstalled."
_TAGS_SHOWN = 8


def images(cluster: Cluster) -> dict[str, str] | None:
    """By build, or None without the ImageStream. The operator never falls back to `latest`."""
    for stream in cluster.all("ImageStream"):
        namespace = section(stream, "metadata").get("namespace") or "openshift"
        if (namespace, name_of(stream)) == ("openshift", "driver-toolkit"):
            return {
                text(tag["name"]): text(section(tag, "from")["name"])
                for tag in entries(section(stream, "spec").get("tags"))
                if tag.get("name") not in (None, "", "latest") and section(tag, "from").get("name")
            }
    return None


def predict(cluster: Cluster, among: list[Node], drivers: list[Node]) -> Prediction:
    """Every build `among` these nodes gets a DaemonSet. A missing image matters only on those that run `drivers`."""
    tags = images(cluster)
    by_build: dict[str | None, list[Node]] = defaultdict(list)
    for node in drivers:
        by_build[node.labels.get(labels.OSTREE_VERSION)].append(node)
    builds = {node.labels.get(labels.OSTREE_VERSION) for node in among}
    uses = [
        Use(ref, "driver-toolkit", "", names(by_build.get(build, [])))
        for build, ref in (tags or {}).items()
        if build in builds
    ]
    missing = {build: _missing(build, tags) for build in by_build}
    return Prediction(uses, by_problem((node, missing[build]) for build, nodes in by_build.items() for node in nodes))


def _missing(build: str | None, tags: dict[str, str] | None) -> Problem | None:
    if build is None:
        return Problem(
            "driver_toolkit_missing",
            f"The node has no label {labels.OSTREE_VERSION}, so the operator cannot choose its Driver Toolkit image. "
            "It gets no driver, or one whose build needs a Red Hat subscription and the internet.",
            f"Have Node Feature Discovery publish that label, {_OR_HOST}",
        )
    if tags is None:
        return Problem(
            "driver_toolkit_missing",
            f"The cluster has no ImageStream openshift/driver-toolkit to serve the build {build}. {_FALLBACK}",
            f"Create it with a tag {build} whose image holds the node's kernel, {_OR_HOST}",
        )
    if build in tags:
        return None
    known = ", ".join(sorted(tags)[-_TAGS_SHOWN:]) or "no other build"
    more = f" and {len(tags) - _TAGS_SHOWN} more" if len(tags) > _TAGS_SHOWN else ""
    return Problem(
        "driver_toolkit_missing",
        f"The ImageStream openshift/driver-toolkit has no tag for the build {build}; it has {known}{more}. {_FALLBACK}",
        f"Add a tag {build} whose image holds the node's kernel, {_OR_HOST}",
    )
