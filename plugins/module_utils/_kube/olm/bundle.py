"""One release of the operator as OLM has it: its example ClusterPolicy and its images."""

from __future__ import annotations

import json
import re
from typing import Any, TypedDict

from ..api.client import Object

PACKAGE = "gpu-operator-certified"
OPERATOR = "gpu-operator"
# A catalog lists a release's images in no order and without their variables, so each is known by its name; the first
# that is there counts. From bundle/manifests in NVIDIA/gpu-operator, v23.9.0 to v26.7.0.
IMAGE_NAMES = {
    "CC_MANAGER_IMAGE": ("k8s-cc-manager",),
    "CONTAINER_TOOLKIT_IMAGE": ("container-toolkit",),
    "CUDA_BASE_IMAGE": ("cuda",),
    "DCGM_EXPORTER_IMAGE": ("dcgm-exporter",),
    "DCGM_IMAGE": ("dcgm",),
    "DEVICE_PLUGIN_IMAGE": ("k8s-device-plugin",),
    "DRIVER_IMAGE": ("driver",),
    "DRIVER_MANAGER_IMAGE": ("k8s-driver-manager",),
    "GDRCOPY_IMAGE": ("gdrdrv",),
    "GFD_IMAGE": ("gpu-feature-discovery", "k8s-device-plugin"),
    "KATA_SANDBOX_DEVICE_PLUGIN_IMAGE": ("nvidia-sandbox-device-plugin",),
    "MIG_MANAGER_IMAGE": ("k8s-mig-manager",),
    "SANDBOX_DEVICE_PLUGIN_IMAGE": ("kubevirt-gpu-device-plugin",),
    "VALIDATOR_IMAGE": ("gpu-operator-validator", OPERATOR),
    "VFIO_MANAGER_IMAGE": ("cuda", "k8s-driver-manager"),
    "VGPU_DEVICE_MANAGER_IMAGE": ("vgpu-device-manager",),
}


class Bundle(TypedDict):
    csv: str
    version: str
    example: Object | None
    operator_image: str | None
    env: dict[str, str]
    # For a variable that could be any of several images, those that `env` does not have.
    alternatives: dict[str, list[str]]


def split(ref: str) -> dict[str, str]:
    """As a ClusterPolicy names an image."""
    repository, _slash, rest = ref.rpartition("/")
    name, *version = re.split("[:@]", rest, maxsplit=1)
    return {"repository": repository, "image": name, "version": "".join(version)}


def _example(annotations: dict[str, str], kind: str) -> Object | None:
    try:
        examples: Any = json.loads(annotations.get("alm-examples", "[]"))
        return next((found for found in examples if found["kind"] == kind and found["spec"].keys()), None)
    except (ValueError, TypeError, KeyError, AttributeError):
        return None


def of_channel(channel: Object) -> Bundle:
    """The newest release of a PackageManifest's channel, which is the only one that it describes."""
    about = channel.get("currentCSVDesc", {})
    annotations = about.get("annotations", {})
    by_name: dict[str, list[str]] = {}
    for ref in sorted(about.get("relatedImages", [])):
        by_name.setdefault(split(ref)["image"], []).append(ref)
    candidates = {
        variable: next(by_name[name] for name in names if name in by_name)
        for variable, names in IMAGE_NAMES.items()
        if by_name.keys() & set(names)
    }
    # There is a driver image for each branch. The example NVIDIADriver has the digest of the default one.
    digest = (_example(annotations, "NVIDIADriver") or {}).get("spec", {}).get("version")
    if default := [ref for ref in by_name.get("driver", []) if ref.endswith(f"@{digest}")]:
        candidates["DRIVER_IMAGE"] = default[:1]
    operators = sorted(by_name.get(OPERATOR, []), key=lambda ref: ref != annotations.get("containerImage"))
    return {
        "csv": channel["currentCSV"],
        "version": about.get("version", ""),
        "example": _example(annotations, "ClusterPolicy"),
        "operator_image": next(iter(operators), None),
        "env": {variable: refs[0] for variable, refs in candidates.items()},
        "alternatives": {variable: refs[1:] for variable, refs in candidates.items() if refs[1:]},
    }


def of_csv(csv: Object) -> Bundle:
    containers = (
        container
        for deployment in csv["spec"]["install"].get("spec", {}).get("deployments", [])
        for container in deployment["spec"]["template"]["spec"]["containers"]
    )
    operator: Object = next((container for container in containers if container["name"] == OPERATOR), {})
    return {
        "csv": csv["metadata"]["name"],
        "version": csv["spec"].get("version", ""),
        "example": _example(csv["metadata"].get("annotations", {}), "ClusterPolicy"),
        "operator_image": operator.get("image"),
        "env": image_variables(operator.get("env", [])),
        "alternatives": {},
    }


def image_variables(env: list[Object]) -> dict[str, str]:
    return {found["name"]: found["value"] for found in env if found["name"].endswith("_IMAGE") and found.get("value")}
