"""OpenShift's Driver Toolkit: the sidecar that builds the driver, with one image for each build of the OS."""

from __future__ import annotations

from . import labels
from .cluster import Cluster, Node, by_problem, entries, grouped, name_of, names, section, text
from .uses import Prediction, Problem, Use

FALLBACK = "The driver then falls back to a build that needs a Red Hat subscription and the internet."
ROUTES = (
    "Layer the driver into the node's OS image, with gpu_driver_source=auto. Or name a driver image of your own in "
    "gpu_operator_values, with driver.repository, driver.image and driver.version: by tag, by digest, or with "
    "driver.usePrecompiled."
)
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
    by_build = grouped(drivers, _build)
    builds = set(map(_build, among))
    uses = [
        Use(ref, "driver-toolkit", "", names(by_build.get(build, [])))
        for build, ref in (tags or {}).items()
        if build in builds
    ]
    missing = {build: _missing(build, tags) for build in by_build}
    return Prediction(uses, by_problem(drivers, lambda node: missing[_build(node)]))


def _build(node: Node) -> str | None:
    return node.labels.get(labels.OSTREE_VERSION)


def listed(tags: dict[str, str]) -> str:
    more = f" and {len(tags) - _TAGS_SHOWN} more" if len(tags) > _TAGS_SHOWN else ""
    return (", ".join(sorted(tags)[-_TAGS_SHOWN:]) or "no other build") + more


def _missing(build: str | None, tags: dict[str, str] | None) -> Problem | None:
    if build is None:
        return Problem(
            "driver_toolkit_missing",
            f"The node has no label {labels.OSTREE_VERSION}, so the operator cannot choose its Driver Toolkit image.",
            f"{ROUTES} Or install OpenShift's NFD Operator, whose NFD sets that label; the chart's never does.",
        )
    if tags is None:
        cause = f"The cluster has no ImageStream openshift/driver-toolkit to serve the build {build}."
    elif build not in tags:
        cause = f"The ImageStream openshift/driver-toolkit has no tag for the build {build}; it has {listed(tags)}."
    else:
        return None
    fix = f"{ROUTES} Adding a tag {build} helps only if its image holds the node's kernel."
    return Problem("driver_toolkit_missing", cause, fix)
