"""Which Nodes become hosts, and what the inventory knows of each.

A kubelet can write anything into its Node's status. Ansible would run a template in that on the controller, so only
text that cannot be a template leaves this file.
"""

from __future__ import annotations

import re
from typing import TypedDict, cast

from ....module_utils._kube.api.client import Object
from ....module_utils._kube.nodes.gpu_record import PRODUCT
from ....module_utils._kube.nodes.projection import project_node
from ..._model.facts import Cluster, ClusterNode
from ..._platforms import features, immutable, nfd
from ..._saved import cluster as saved

UNKNOWN = "unknown"
HARMLESS = re.compile(r"[-\w./]*", re.ASCII)
NAME_OR_IP = re.compile(r"[\w:][-\w.:]*", re.ASCII)
ADDRESS_TYPES = ("InternalIP", "ExternalIP", "InternalDNS", "ExternalDNS", "Hostname")
# GPU Feature Discovery appends how the GPU is shared (k8s-device-plugin, internal/lm/resource.go).
AROUND_THE_MODEL = re.compile(r"^NVIDIA-|-MIG-.*|-SHARED$")


class Host(TypedDict):
    name: str
    platform: str
    model: str
    ready: bool
    cordoned: bool
    addresses: list[str]
    labels: dict[str, str]


class Listing(TypedDict):
    """It is cached, and depends on no option but the selector."""

    hosts: list[Host]
    # Nodes of which nothing says whether they have a GPU.
    unseen: list[str]


def listing(objects: list[Object], is_selected: bool) -> Listing:
    """If a selector has chosen the `objects`, they count as GPU nodes whatever they show."""
    nodes = {found["metadata"]["name"]: cast(ClusterNode, project_node(found)) for found in objects}
    hosts = [
        _host(node, found)
        for node, found in zip(nodes.values(), objects, strict=True)
        if _is_usable(node) and (is_selected or features.shows_gpu(node) or saved.hints_at_gpu(node))
    ]
    chosen = {host["name"] for host in hosts}
    candidates = features.may_have_gpu(cast(Cluster, {"nodes": nodes}))
    return Listing(hosts=hosts, unseen=[node["name"] for node in candidates if node["name"] not in chosen])


def groups_of(host: Host) -> list[str]:
    return [f"gpu_platform_{host['platform']}", f"gpu_model_{host['model']}"]


def _is_usable(node: ClusterNode) -> bool:
    return bool(NAME_OR_IP.fullmatch(node["name"])) and node["labels"].get("kubernetes.io/os") != "windows"


def _host(node: ClusterNode, whole: Object) -> Host:
    labels = {name: value for name, value in node["labels"].items() if HARMLESS.fullmatch(name + value)}
    return Host(
        name=node["name"],
        platform=_as_name(_platform(node)),
        model=_as_name(AROUND_THE_MODEL.sub("", labels.get(PRODUCT, ""))),
        ready=node["ready"],
        cordoned=node["is_cordoned"],
        addresses=_addresses(whole.get("status", {}).get("addresses", [])),
        labels=labels,
    )


def _platform(node: ClusterNode) -> str:
    # The kubelet's word outranks NFD's, whose label can be left over from an earlier system.
    labels = node["labels"] | nfd.from_status({"osImage": node["os_image"]})
    return immutable.platform(node, labels) or labels.get(features.ID, "")


def _as_name(text: str) -> str:
    """As a group may be named."""
    return "_".join(re.findall(r"[a-z0-9]+", text.lower())) or UNKNOWN


def _addresses(reported: list[dict[str, str]]) -> list[str]:
    ordered = (found.get("address", "") for kind in ADDRESS_TYPES for found in reported if found.get("type") == kind)
    return list(dict.fromkeys(filter(NAME_OR_IP.fullmatch, ordered)))
