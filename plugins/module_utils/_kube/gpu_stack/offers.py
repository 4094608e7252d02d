"""The GPUs that nodes offer in the way that the cluster is meant to: as a device plugin's resources, or by DRA."""

from __future__ import annotations

import re

from ..api.client import Api, Object
from ..api.errors import ClusterError
from ..nodes import drain_rules, operands, pod_trouble
from . import dra, slices


def is_dra(policy: Object | None) -> bool:
    return bool(policy and policy.get("kind") == "GPUCluster")


def _may_be_standalone(policy: Object, node: Object) -> bool:
    is_off = policy["spec"].get("devicePlugin", {}).get("enabled") is False
    return not node["resources"] and (is_off or node["labels"].get(f"{operands.DEPLOY}device-plugin") == "false")


def read(api: Api, policy: Object | None, namespace: str, nodes: list[Object]) -> tuple[dict[str, dict[str, int]], str]:
    """Each projected Node's offer, and what could not be read."""
    by_dra = {node["name"] for node in nodes if policy and (is_dra(policy) or _may_be_standalone(policy, node))}
    offered: dict[str, dict[str, int]] = {
        node["name"]: {} if node["name"] in by_dra else node["resources"] for node in nodes
    }
    try:
        listed = dra.devices(api) if by_dra else {}
    except ClusterError as error:
        if error.status != 403:
            raise
        message = "These credentials may not list ResourceSlices, where a DRA driver offers its GPUs."
        if is_dra(policy):
            raise ClusterError("cluster_denied", message, slices.FIX) from error
        # Someone's device plugin may yet come up, and that needs no such right.
        return offered, f"{message} {slices.FIX}"
    if names := by_dra & listed.keys():
        # A slice outlives its plugin, for as long as the kubelet hopes that it will be back.
        served = _served(api, f"/namespaces/{namespace}" if is_dra(policy) else "", names)
        offered |= {name: listed[name] for name in names & served}
    return offered, ""


def _served(api: Api, scope: str, names: set[str]) -> set[str]:
    only = f",spec.nodeName={min(names)}" if len(names) == 1 else ""
    pods = api.items(f"/api/v1{scope}/pods", fieldSelector=drain_rules.UNFINISHED_PODS + only)
    return {pod["spec"].get("nodeName") for pod in pods if _is_plugin(pod) and pod_trouble.is_serving(pod)}


def _is_plugin(pod: Object) -> bool:
    has_image = any(re.search(dra.DRIVER_IMAGE, container["image"]) for container in pod["spec"]["containers"])
    # The daemons of compute domains have the same image, and claims.
    is_like = has_image and drain_rules.is_fixed(pod) and not pod["spec"].get("resourceClaims")
    return is_like or operands.DRA_PLUGIN in operands.selected_labels(pod)
