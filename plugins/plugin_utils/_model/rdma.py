"""What node_facts says of RDMA, and what a node's plan makes of it."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Literal, TypedDict

from ...module_utils._shared.versions import numbers
from .runtime_facts import Unit

Method = Literal["dma_buf", "peermem"]


class Port(TypedDict):
    number: int
    # ACTIVE, DOWN, INIT or ARMED; and LinkUp, Polling or Disabled, among others.
    state: str
    physical_state: str
    # In Gb/s. It means nothing unless the port is active.
    rate: float
    # InfiniBand or Ethernet.
    link_layer: str


class Adapter(TypedDict):
    # It can differ between the kernel's own drivers and OFED.
    name: str
    # Soft-RoCE has none of these three.
    address: str | None
    model: str | None
    firmware: str | None
    ports: list[Port]


class Memlock(TypedDict):
    """Whether a runtime's limit is lifted."""

    at_start: bool
    now: bool


class Imex(Unit):
    has_channel: bool
    has_failed: bool


class RdmaFacts(TypedDict):
    # The addresses of NVIDIA's adapters, with or without a driver.
    on_bus: list[str]
    adapters: list[Adapter]
    # The address of each GPU's adapter.
    nearest: dict[str, str]
    # The switch ports between them that have ACS, and those where it redirects peer traffic.
    switch_ports: list[str]
    redirecting: list[str]
    # The GPUs behind an IOMMU that translates.
    translated: list[str]
    # The host has just booted.
    is_settling: bool
    # As `ofed_info -s` names it.
    ofed: str | None
    loaded: list[str]
    # By kernel, the modules that it can load, and "ofed".
    built: dict[str, list[str]]
    # By unit.
    memlock: dict[str, Memlock]
    can_lift_memlock: bool
    drop_ins: dict[str, str | None]
    # Ours, which runs at each boot.
    unit: Unit
    has_setpci: bool
    imex: Imex


def has_adapters(found: RdmaFacts | None) -> bool:
    return bool(found and (found["on_bus"] or found["adapters"]))


def against_dma_buf(flavour: str | None, kernels: list[str]) -> str | None:
    """Why it cannot work. The conditions are those of NVIDIA's gpu-operator-rdma.rst."""
    if old := [kernel for kernel in kernels if numbers(kernel, 2) < (5, 12)]:
        return f"kernel {old[0]} is older than 5.12"
    return "the GPU driver has the proprietary module" if flavour == "proprietary" else None


@dataclass
class RdmaPlan:
    """Of a node that has gpu_rdma_enabled, and an adapter."""

    method: Method
    reason: str
    # "host" or "preinstalled". None for the kernel's own drivers.
    ofed: str | None = None
