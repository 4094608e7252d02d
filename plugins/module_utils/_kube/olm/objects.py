"""The OperatorGroup, the Subscription and the ClusterPolicy that the values ask for. Pure.

An object that was created here is restored as a whole. In anyone else's, only the fields that are asked for change.
"""

from __future__ import annotations

from typing import Any, TypedDict

from ..api.client import Object
from ..api.errors import ClusterError, from_newer_release
from . import bundle as olm_bundle
from .bundle import PACKAGE, Bundle
from .values import Translation, laid_over, section_at

MARK, FORMAT = "gpufleet.nvidia/olm-format", "1"
# api/nvidia/v1/clusterpolicy_types.go: ImagePath
IMAGE_SECTIONS = {
    ("ccManager",): "CC_MANAGER_IMAGE",
    ("dcgm",): "DCGM_IMAGE",
    ("dcgmExporter",): "DCGM_EXPORTER_IMAGE",
    ("devicePlugin",): "DEVICE_PLUGIN_IMAGE",
    ("driver",): "DRIVER_IMAGE",
    ("driver", "manager"): "DRIVER_MANAGER_IMAGE",
    ("gdrcopy",): "GDRCOPY_IMAGE",
    ("gfd",): "GFD_IMAGE",
    ("kataSandboxDevicePlugin",): "KATA_SANDBOX_DEVICE_PLUGIN_IMAGE",
    ("migManager",): "MIG_MANAGER_IMAGE",
    ("nodeStatusExporter",): "VALIDATOR_IMAGE",
    ("operator", "initContainer"): "CUDA_BASE_IMAGE",
    ("sandboxDevicePlugin",): "SANDBOX_DEVICE_PLUGIN_IMAGE",
    ("toolkit",): "CONTAINER_TOOLKIT_IMAGE",
    ("validator",): "VALIDATOR_IMAGE",
    ("vfioManager",): "VFIO_MANAGER_IMAGE",
    ("vfioManager", "driverManager"): "DRIVER_MANAGER_IMAGE",
    ("vgpuDeviceManager",): "VGPU_DEVICE_MANAGER_IMAGE",
    ("vgpuManager", "driverManager"): "DRIVER_MANAGER_IMAGE",
}


class Live(TypedDict):
    # To the operator, in any namespace.
    subscriptions: list[Object]
    # The other packages that the namespace subscribes to.
    neighbours: list[str]
    groups: list[Object]
    installed: Bundle | None
    phase: str | None
    policy: Object | None


class Target(TypedDict):
    catalog: str
    catalog_namespace: str
    channel: str | None
    bundle: Bundle
    # Whether the user named the version.
    is_pinned: bool


def is_ours(found: Object | None) -> bool:
    return bool(found and MARK in found["metadata"].get("annotations", {}))


def _start(found: Object | None, api_version: str, kind: str, **metadata: Any) -> Object:
    if not found:
        return {"apiVersion": api_version, "kind": kind, "metadata": metadata | {"annotations": {MARK: FORMAT}}}
    if (mark := found["metadata"].get("annotations", {}).get(MARK, FORMAT)) != FORMAT:
        raise from_newer_release(f"The {kind} {found['metadata']['name']} has format {mark},")
    return found


def group(live: Live, namespace: str) -> Object:
    found = next(iter(live["groups"]), None)
    start = _start(found, "operators.coreos.com/v1", "OperatorGroup", name=PACKAGE, namespace=namespace)
    if found and not is_ours(found):
        return found
    return start | {"spec": start.get("spec", {}) | {"targetNamespaces": [namespace]}}


def subscription(live: Live, namespace: str, target: Target, values: Translation) -> Object:
    found = next(iter(live["subscriptions"]), None)
    start = _start(found, "operators.coreos.com/v1alpha1", "Subscription", name=PACKAGE, namespace=namespace)
    spec: Object = {"name": PACKAGE, "source": target["catalog"], "sourceNamespace": target["catalog_namespace"]}
    spec |= {"channel": target["channel"]} | ({"config": values.config} if values.config else {})
    if is_ours(start) or not live["installed"]:
        spec["startingCSV"] = target["bundle"]["csv"]
    # With automatic approval, another channel would bring an upgrade that nobody has planned.
    is_moved = any(start.get("spec", {}).get(key) != spec[key] for key in ("source", "channel"))
    if is_ours(start) or target["is_pinned"] or is_moved:
        spec["installPlanApproval"] = "Manual"
    return start | {"spec": laid_over({} if is_ours(start) else start["spec"], spec)}


def images(bundle: Bundle, subscribed: Object) -> dict[str, str]:
    """The operator's image variables. The Subscription's outrank the release's."""
    return bundle["env"] | olm_bundle.image_variables(subscribed["spec"].get("config", {}).get("env", []))


def policy(live: Live, bundle: Bundle, env: dict[str, str], values: Translation) -> Object:
    example = bundle["example"] or {}
    name = example.get("metadata", {}).get("name", "gpu-cluster-policy")
    start = _start(live["policy"], "nvidia.com/v1", "ClusterPolicy", name=name)
    if is_ours(start) and not example:
        message = f"{bundle['csv']} has no example ClusterPolicy in its alm-examples."
        raise ClusterError("olm_unavailable", message, "Set another gpu_operator_version, or gpu_olm_install=never.")
    spec = laid_over(example["spec"] if is_ours(start) else start["spec"], values.spec)
    for path, variable in IMAGE_SECTIONS.items():
        if variable in env and section_at(values.spec, path).keys() & {"repository", "image", "version"}:
            _complete(section_at(spec, path), olm_bundle.split(env[variable]))
    return start | {"spec": spec}


def _complete(section: Object, usual: dict[str, str]) -> None:
    """The chart has a default for each part of an image's name. The operator takes all three, or a whole reference."""
    given = {key: section[key] for key in usual if section.get(key)}
    if given and not (given.keys() == {"image"} and "/" in str(given["image"])):
        section.update(usual | given)
