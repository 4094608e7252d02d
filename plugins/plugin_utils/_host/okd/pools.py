"""Which pool a node is in, and whose layer a pool has. `OpenShift` is what machine_configs.py surveys."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from ....module_utils._kube.openshift.machine_configs import ROLE
from ....module_utils._shared import label_selectors
from ..._model.facts import ClusterNode

OpenShift = dict[str, Any]
Pool = dict[str, Any]
MASTER, WORKER = "master", "worker"


def role_label(pool: str) -> str:
    return f"node-role.kubernetes.io/{pool}"


def new_pool(name: str) -> Pool:
    """As the survey would show it, just after it is made."""
    return {
        "name": name,
        "record": None,
        "node_selector": {"matchLabels": {role_label(name): ""}},
        "config_selector": {"matchExpressions": [{"key": ROLE, "operator": "In", "values": [WORKER, name]}]},
        "paused": False,
        "refuses_builds": False,
        **dict.fromkeys(("max_unavailable", "degraded", "build_failure", "os_image", "os_config", "target")),
    }


def selects(selector: Mapping[str, Any] | None, labels: Mapping[str, str]) -> bool:
    """To the machine config operator, an empty selector matches nothing."""
    return bool(selector) and label_selectors.matches(dict(selector or {}), dict(labels))


def matching(pools: Mapping[str, Pool], node: ClusterNode) -> list[str]:
    """The node's own pool comes first: master outranks a custom pool, and that outranks worker."""
    names = [name for name, pool in pools.items() if selects(pool["node_selector"], node["labels"])]
    return sorted(names, key=lambda name: ({MASTER: 0, WORKER: 2}.get(name, 1), name))


def current(pools: Mapping[str, Pool], node: ClusterNode) -> str | None:
    return next(iter(matching(pools, node)), None)


def pins(openshift: OpenShift, pool: Pool) -> list[dict[str, Any]]:
    return [pin for pin in openshift["pins"] if selects(pool["config_selector"], pin["labels"])]


def pin_name(pool: str) -> str:
    return f"99-{pool}-gpufleet-layer"


def our_layer(openshift: OpenShift, pool: Pool) -> dict[str, Any] | None:
    """Its MachineOSConfig, which has a `spec`, or its MachineConfig, which has an `image`."""
    named = [pin for pin in pins(openshift, pool) if pin["name"] == pin_name(pool["name"])]
    return next((found for found in (pool["os_config"], *named) if found and found["record"]), None)


def other_layers(openshift: OpenShift, pool: Pool) -> list[str]:
    ours = our_layer(openshift, pool)
    found = [("MachineOSConfig", pool["os_config"]), *(("MachineConfig", pin) for pin in pins(openshift, pool))]
    return [f"{kind} {layer['name']}" for kind, layer in found if layer and layer is not ours]


def is_layered(openshift: OpenShift | None, node: ClusterNode) -> bool:
    """Whether the node's pool has this collection's layer, even if the node does not run it yet."""
    name = current(openshift["pools"], node) if openshift else None
    return bool(openshift and name and our_layer(openshift, openshift["pools"][name]))
