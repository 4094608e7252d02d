"""Nodes that have fewer GPUs than site.yml recorded."""

from __future__ import annotations

from collections.abc import Iterator

from ....module_utils._kube.api.errors import ClusterError
from ....module_utils._kube.nodes import gpu_record
from ....module_utils._kube.nodes.gpu_record import Gpus
from ....module_utils._kube.nodes.projection import GPU
from ..._host import gpu_count
from ..._host.gpu_count import Seen
from .causes import Cause, Certainty, Layer
from .hosts import Host
from .snapshot import Snapshot
from .supply import REPLICAS


def causes(snapshot: Snapshot, read_hosts: dict[str, Host]) -> Iterator[Cause]:
    for name in dict.fromkeys([*snapshot.nodes, *read_hosts]):
        host, node = read_hosts.get(name), snapshot.nodes.get(name)
        try:
            recorded = gpu_count.largest(
                gpu_count.host_record(host["facts"]) if host else None,
                gpu_record.of_node(name, node["annotations"]) if node else None,
            )
        except ClusterError as error:
            yield Cause(error.code, error.message, error.fix, Layer.LATENT, [name], [f"{name} has no usable record"])
            continue
        if not recorded:
            continue
        witness, seen = (
            ("the PCI bus", gpu_count.on_bus(host["facts"]["gpus"])) if host else _in_cluster(snapshot, name)
        )
        if seen and (loss := seen.loss(recorded)):
            evidence = [f"{name} had {recorded.count} GPUs, and {witness} shows {seen.gpus.count}"]
            yield Cause(loss.code, loss.message, loss.fix, Layer.HOST, [name], evidence, Certainty.INDEPENDENT)


def _in_cluster(snapshot: Snapshot, name: str) -> tuple[str, Seen | None]:
    node = snapshot.nodes[name]
    labelled = gpu_record.from_labels(node["labels"])
    # Sharing and MIG only raise the capacity, unless they also give some GPUs another resource's name.
    capacity = snapshot.node_objects[name]["status"]["capacity"].get(GPU, "")
    is_plain = node["resources"].keys() == {GPU} and capacity.isdecimal()
    # The label counts one model, so on a node with two it is the capacity that tells.
    if is_plain and int(capacity) and not (labelled and _is_shared(node["labels"])):
        return "its capacity", Seen(Gpus(int(capacity)))
    return f"the label {gpu_record.COUNT}", Seen(labelled) if labelled else None


def _is_shared(labels: dict[str, str]) -> bool:
    return labels.get(REPLICAS, "1") not in ("0", "1")
