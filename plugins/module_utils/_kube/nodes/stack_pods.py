"""Know the pods of the GPU stack by what they are, in any namespace and whoever installed them."""

from __future__ import annotations

import re

from ..api.client import Object

# In the order in which they need each other. A name is a pod's, its owner's, or that of its label `app`.
# From the assets of NVIDIA/gpu-operator, and the charts of NFD and NVIDIA/k8s-device-plugin.
NAMES = {
    "nfd-worker": r"(.*-)?(nfd|node-feature-discovery)-worker",
    "nfd-master": r"(.*-)?(nfd|node-feature-discovery)-master",
    "driver": r"nvidia-(driver-(daemonset|installer)|v?gpu-driver|vgpu-manager)",
    "toolkit": r"nvidia-container-toolkit",
    "sample": r"nvidia-(cuda|device-plugin)-validat",
    "validator": r"nvidia-(operator|sandbox)-validator",
    "mig-manager": r"nvidia-mig-manager",
    "dra-driver": r"(.*-)?nvidia-dra-driver",
    "other": (
        r"(.*-)?(gpu-feature-discovery|dcgm-exporter|mps-control-daemon)"
        r"|nvidia-(dcgm|node-status-exporter|(cc|kata|vfio|vgpu-device)-manager|(kata-)?sandbox-device-plugin)"
    ),
    "device-plugin": r"(.*-)?nvidia-(gpu-)?device-plugin",
    "operator": r"gpu-operator(-[a-z0-9]{5,10}){0,2}$",
}
# For a release whose names were overridden.
IMAGES = {
    "driver": r"nvidia/driver$",
    "toolkit": r"nvidia/k8s/container-toolkit$",
    "other": r"/(gpu-feature-discovery|dcgm-exporter)$",
    "device-plugin": r"nvidia/k8s-device-plugin$",
}
CONTAINERS = {"gpu-operator": "operator", "nvidia-driver-ctr": "driver", "nvidia-device-plugin-ctr": "device-plugin"}


def named(name: str) -> str | None:
    return next((component for component, pattern in NAMES.items() if re.match(pattern, name)), None)


def component(pod: Object) -> str | None:
    metadata, containers = pod["metadata"], pod["spec"].get("containers", [])
    owners = metadata.get("ownerReferences", [])
    # Helm's hooks, and tests.
    if any(owner.get("kind") == "Job" for owner in owners):
        return None
    names = [metadata.get("labels", {}).get("app", ""), *(owner.get("name", "") for owner in owners), metadata["name"]]
    if found := next(filter(None, map(named, names)), None):
        return found
    for container in containers:
        repository = re.sub(r"(:[^/]*|@.*)$", "", container.get("image", ""))
        by_image = (name for name, pattern in IMAGES.items() if re.search(pattern, repository))
        # The plugin's image also holds these two.
        if re.search("feature-discovery|mps-control", container["name"]) and "nvidia" in repository:
            return "other"
        if found := CONTAINERS.get(container["name"]) or next(by_image, None):
            return found
    return None


def gpu_resources(pod: Object) -> set[str]:
    containers = [*pod["spec"].get("containers", []), *pod["spec"].get("initContainers", [])]
    limits = (limit for found in containers for limit in found.get("resources", {}).get("limits", {}).items())
    return {name for name, count in limits if re.match(r"nvidia\.com/(gpu|mig-)", name) and str(count) != "0"}


def is_well(pod: Object) -> bool:
    status = pod.get("status", {})
    ready = [found["status"] for found in status.get("conditions", []) if found["type"] == "Ready"]
    ready = ready or [str(found.get("ready")).title() for found in status.get("containerStatuses", [])]
    return status.get("phase") == "Succeeded" or set(ready) == {"True"}


def stuck_containers(pod: Object) -> list[Object]:
    """The statuses of the init container that has not finished, or else of the containers that are not ready."""
    status = pod.get("status", {})
    for found in status.get("initContainerStatuses", []):
        has_finished = str(found.get("state", {}).get("terminated", {}).get("exitCode")) == "0"
        if not (has_finished or _is_ready(found)):
            return [found]
    return [found for found in status.get("containerStatuses", []) if not _is_ready(found)]


def _is_ready(status: Object) -> bool:
    return str(status.get("ready")).lower() == "true"
