"""A node's RDMA ports, and why NCCL would not use them. A port that is down may never have had a cable."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping
from typing import TypedDict

from .._model.facts import ClusterNode, NodeFacts
from .._model.findings import Finding
from .._model.health import Ailment
from .._model.rdma import Adapter, against_dma_buf, has_adapters
from .peers import FEWEST_NODES, USUAL_SHARE

CABLE = "Check its cable and its switch port."
SITE = "Run site.yml with gpu_rdma_enabled=true."
TO_TCP = "so NCCL falls back to TCP between nodes."


class Port(TypedDict):
    """As audit.json and doctor.json list it."""

    # As mlx5_0/1.
    name: str
    address: str | None
    model: str | None
    firmware: str | None
    link_layer: str
    state: str
    physical_state: str
    # In Gb/s. None unless it is active.
    rate: float | None


def listed(adapters: Iterable[Adapter]) -> list[Port]:
    return [
        Port(
            name=f"{adapter['name']}/{port['number']}",
            address=adapter["address"],
            model=adapter["model"],
            firmware=adapter["firmware"],
            link_layer=port["link_layer"],
            state=port["state"],
            physical_state=port["physical_state"],
            rate=port["rate"] if port["state"] == "ACTIVE" else None,
        )
        for adapter in sorted(adapters, key=lambda it: (len(it["name"]), it["name"]))
        for port in adapter["ports"]
    ]


def in_words(ports: list[Port]) -> str:
    active = Counter((it["rate"], it["link_layer"]) for it in ports if it["rate"] is not None)
    parts = [f"{count} {layer} at {rate:g} Gb/s" for (rate, layer), count in sorted(active.items(), reverse=True)]
    return ", ".join([*parts, *(f"{it['name']} {it['state']}" for it in ports if it["rate"] is None)])


def _warning(code: str, message: str, fix: str) -> Ailment:
    return Ailment(code, "warning", "", "none", message, fix)


def _slot(port: Port) -> tuple[str, str, str]:
    """Names differ between the kernel's drivers and OFED."""
    return port["address"] or port["name"], port["name"].rpartition("/")[2], port["model"] or ""


def odd(nodes: Mapping[str, list[Port]]) -> Iterator[tuple[str, Ailment]]:
    """Nodes are alike if they have the same adapters in the same slots."""
    groups: dict[frozenset[object], dict[str, list[Port]]] = defaultdict(dict)
    for name, ports in nodes.items():
        groups[frozenset(map(_slot, ports))][name] = ports
    for alike in groups.values():
        counts = Counter((_slot(port), port["rate"]) for ports in alike.values() for port in ports)
        is_known = len(alike) >= FEWEST_NODES
        usual = {slot: rate for (slot, rate), count in counts.items() if is_known and count >= USUAL_SHARE * len(alike)}
        for name, ports in alike.items():
            yield from ((name, found) for port in ports if (found := _judge(port, ports, usual)))


def _judge(port: Port, beside: list[Port], usual: Mapping[tuple[str, str, str], float | None]) -> Ailment | None:
    named, rate = f"The RDMA port {port['name']}", port["rate"]
    if _slot(port) in usual:
        mark, whose = usual[_slot(port)], "most of its like in the fleet have"
    else:
        # Two or more may be meant to be slower, as the storage ports of a DGX are.
        kin = (it for it in beside if (it["model"], it["link_layer"]) == (port["model"], port["link_layer"]))
        others = [it["rate"] for it in kin if it is not port and it["rate"]]
        mark, whose = min(others) if rate and len(others) >= FEWEST_NODES - 1 else None, "all its like in the node have"
    if rate is None and port["state"] in ("INIT", "ARMED"):
        return _warning("port_down", f"{named} has a link, but is {port['state']}.", "Check the subnet manager.")
    if rate is None and mark:
        return _warning("port_down", f"{named} is down ({port['physical_state']}), where {whose} {mark:g} Gb/s.", CABLE)
    if rate is not None and rate < (mark or 0):
        return _warning("port_slower", f"{named} has {rate:g} Gb/s, where {whose} {mark:g}.", CABLE)
    return None


def of_host(
    facts: NodeFacts, is_enabled: bool, must_offer: bool, lost: list[Finding], node: ClusterNode | None
) -> list[Ailment]:
    """`lost` is what verification would say of its ports. Nothing else is said of adapters that are only Ethernet."""
    said = [_warning(it.code, it.message, it.fix) for it in lost]
    if not (found := facts["rdma"]) or not has_adapters(found):
        return said
    layers = {port["link_layer"] for port in listed(found["adapters"]) if port["rate"] is not None}
    if not (is_enabled or "InfiniBand" in layers or (node and node["rdma"])):
        return said
    # Either of the first two explains the lost ports.
    if not found["adapters"] or "ib_uverbs" not in found["loaded"]:
        message = f"The module {'ib_uverbs' if found['adapters'] else 'mlx5_ib'} is not loaded, {TO_TCP}"
        said = [_warning("rdma_modules_missing", message, SITE)]
    elif not layers:
        fix = "Check the cables, the switch and the subnet manager."
        said = [_warning("rdma_no_port", f"No RDMA port is active, {TO_TCP}", fix)]
    elif must_offer and node and not node["rdma"]:
        message = f"The Node offers no rdma/ resource. Pods then get no adapter, {TO_TCP}"
        fix = "Run site.yml. If that has run, read the log of the node's RDMA device plugin."
        said.append(_warning("rdma_not_offered", message, fix))
    if limited := [unit for unit, lifted in found["memlock"].items() if not lifted["now"]]:
        message = f"{limited[0]} limits locked memory, so RDMA fails in pods that do not run as root with IPC_LOCK."
        said.append(_warning("rdma_memlock", message, SITE))
    driver = facts["driver"]["loaded"]
    why = against_dma_buf(driver["kernel_module"], [facts["kernel"]["running"]]) if driver else None
    if why and "nvidia_peermem" not in found["loaded"]:
        message = f"DMA-BUF cannot work, as {why}, and nvidia-peermem is not loaded. RDMA goes through host memory."
        said.append(_warning("rdma_no_gpudirect", message, SITE))
    return said
