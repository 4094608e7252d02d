"""How far a MachineConfigPool has got. Pure.

Updated=True is never read: it is stale after a change, and also true of a pool with no nodes.
"""

from __future__ import annotations

import base64
import gzip
import urllib.parse
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from ..api.client import Object

MCO = "machineconfiguration.openshift.io"
REGISTRIES_CONF = "/etc/containers/registries.conf"
# The condition Degraded only sums these up, and lags behind them.
CAUSES = ("RenderDegraded", "NodeDegraded", "ImageBuildDegraded", "PinnedImageSetsDegraded")
CURRENT_BUILD = f"{MCO}/current-machine-os-build"
# On a MachineOSConfig: the build that was current when gpu_okd last changed its spec.
SUPERSEDED = "gpufleet.nvidia/superseded-build"
# As project_node makes them.
Node = Mapping[str, Any]


@dataclass(frozen=True)
class Target:
    """What a node of the pool runs once it is updated."""

    config: str
    # Only where the cluster builds the image.
    image: str | None = None


def true_condition(found: Object | None, *kinds: str) -> Object | None:
    conditions = (found or {}).get("status", {}).get("conditions") or []
    held = {entry.get("type"): entry for entry in conditions if entry.get("status") == "True"}
    return next((held[kind] for kind in kinds if kind in held), None)


def _said(condition: Object | None) -> str | None:
    return (condition.get("message") or condition.get("reason") or condition["type"]).rstrip(".") if condition else None


def note(node: Node, name: str) -> str | None:
    """One of the machine config daemon's annotations."""
    return node["annotations"].get(f"{MCO}/{name}") or None


def is_on(node: Node, target: Target) -> bool:
    runs = Target(note(node, "currentConfig") or "", note(node, "currentImage"))
    return runs == target and note(node, "state") == "Done"


def marked(wanted: Object, os_config: Object, is_edit: bool) -> Object:
    """`wanted` as it is applied over `os_config`, so that this run and later ones can tell the old build."""
    name = os_config["metadata"].get("annotations", {}).get(CURRENT_BUILD if is_edit else SUPERSEDED)
    annotations = wanted["metadata"].get("annotations", {}) | ({SUPERSEDED: name} if name else {})
    return wanted | {"metadata": wanted["metadata"] | {"annotations": annotations}}


@dataclass(frozen=True)
class Snapshot:
    pool: Object
    # The MachineConfig that the pool's spec names.
    rendered: Object | None = None
    os_config: Object | None = None
    # The MachineOSBuild that os_config calls current, which lags behind an edit.
    named_build: Object | None = None

    @property
    def build(self) -> Object | None:
        """The build for today's Containerfile and configuration."""
        if not (self.os_config and self.named_build and self.rendered):
            return None
        about = self.os_config["metadata"]
        is_seen = self.os_config.get("status", {}).get("observedGeneration") == about["generation"]
        # 4.19 and 4.20 set that only with a new image: not for a build that fails, nor for going back after one.
        is_seen |= self.named_build["metadata"]["name"] != about.get("annotations", {}).get(SUPERSEDED)
        is_for_config = self.named_build["spec"]["machineConfig"]["name"] == self.rendered["metadata"]["name"]
        return self.named_build if is_seen and is_for_config else None

    @property
    def build_failure(self) -> str | None:
        return _said(true_condition(self.build, "Failed", "Interrupted"))

    @property
    def degraded(self) -> str | None:
        return _said(true_condition(self.pool, *CAUSES))

    @property
    def refuses_builds(self) -> bool:
        """shouldPreventBuildDueToDegradation, in the build controller."""
        return bool(true_condition(self.pool, *(cause for cause in CAUSES if cause != "ImageBuildDegraded")))

    def target(self, pinned: str | None = None, mirrors: Sequence[str] = ()) -> Target | str:
        """Or, as text, what is awaited before the nodes have one."""
        spec = (self.rendered or {}).get("spec", {})
        if not self.rendered or (pinned and spec.get("osImageURL") != pinned):
            return "its configuration is not rendered yet"
        if mirrors and not all(f'"{mirror}"' in _file(spec, REGISTRIES_CONF) for mirror in mirrors):
            return "the mirror rules are not in its configuration yet"
        if not self.os_config:
            return Target(self.rendered["metadata"]["name"])
        if not self.build:
            return "the build of its image has not started"
        image = self.build.get("status", {}).get("digestedImagePushSpec")
        is_published = image and image == self.os_config.get("status", {}).get("currentImagePullSpec")
        if not (is_published and true_condition(self.build, "Succeeded")):
            return f"its image is being built by {self.build['metadata']['name']}"
        return Target(self.rendered["metadata"]["name"], image)

    def unfinished(self, target: Target, nodes: Sequence[Node]) -> str | None:
        """`nodes` must be in the pool, which may have others too."""
        if behind := [node for node in nodes if not (is_on(node, target) and node["ready"])]:
            busy = [f"{node['name']} is {_doing(node)}" for node in behind if _doing(node)]
            return "; ".join([f"{len(nodes) - len(behind)} of {len(nodes)} nodes are updated", *busy[:5]])
        status = self.pool.get("status", {})
        counts = [status.get(name, 0) for name in ("updatedMachineCount", "readyMachineCount", "machineCount")]
        # A node that someone has cordoned is updated and not ready, which matters only where nodes are asked for.
        if counts[0] != counts[2] or (nodes and counts[1] != counts[2]):
            return "{} nodes are updated and {} ready, of {}".format(*counts)
        is_current = status.get("observedGeneration") == self.pool["metadata"]["generation"]
        if not is_current or status.get("configuration", {}).get("name") != target.config or counts[2] < len(nodes):
            return "its status has not caught up"
        return f"{status['degradedMachineCount']} nodes are degraded" if status.get("degradedMachineCount") else None


def _doing(node: Node) -> str | None:
    if note(node, "state") not in ("Done", None):
        return note(node, "state")
    return "not Ready" if not node["ready"] else "cordoned" if node["is_cordoned"] else None


def _file(spec: Object, path: str) -> str:
    """A file's text, from its data URL in an Ignition config."""
    files = (spec.get("config") or {}).get("storage", {}).get("files") or []
    contents: Object = next((found.get("contents", {}) for found in files if found.get("path") == path), {})
    head, _comma, body = (contents.get("source") or "").partition(",")
    data = urllib.parse.unquote_to_bytes(body)
    data = base64.b64decode(data) if head.endswith(";base64") else data
    return (gzip.decompress(data) if contents.get("compression") == "gzip" else data).decode(errors="replace")
