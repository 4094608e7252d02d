"""How a host's adapters are to reach GPU memory."""

from __future__ import annotations

from ..._model import hardware
from ..._model.facts import NodeFacts
from ..._model.findings import Blocked, Finding
from ..._model.node_plan import NodePlan
from ..._model.rdma import RdmaPlan, against_dma_buf


def _without_dma_buf(node: NodePlan, kernels: list[str]) -> str | None:
    # The operator's driver takes the open module where the GPUs allow it.
    flavour = node.driver["kernel_module"]
    if flavour not in ("open", "proprietary"):
        flavour = hardware.choose(node.gpus, None, "auto").kernel_module if node.gpus else "open"
    return against_dma_buf(flavour, kernels)


def choose(node: NodePlan, kernels: list[str], asked: str, ofed: str | None) -> RdmaPlan:
    """`ofed` is the owner of the one that is there. Raises Blocked."""
    try:
        obstacle = _without_dma_buf(node, kernels)
    except hardware.NoDriver as error:
        obstacle = str(error)
    if asked == "dma_buf" and obstacle:
        raise Blocked(Finding("rdma_unsuitable", f"DMA-BUF cannot work, as {obstacle}.", "Set gpu_rdma_method=auto."))
    if asked == "peermem":
        return RdmaPlan("peermem", "gpu_rdma_method is peermem", ofed or "host")
    if asked == "dma_buf":
        return RdmaPlan("dma_buf", "gpu_rdma_method is dma_buf", ofed)
    if obstacle:
        return RdmaPlan("peermem", f"DMA-BUF cannot work, as {obstacle}", ofed or "host")
    if ofed == "host":
        return RdmaPlan("peermem", "the host was set up for it", ofed)
    return RdmaPlan("dma_buf", "the kernel, the GPUs and the open module allow it", ofed)


def against_loaded(facts: NodeFacts) -> str | None:
    """Why DMA-BUF does not work with the driver and the kernel that now run."""
    loaded = facts["driver"]["loaded"]
    return against_dma_buf(loaded["kernel_module"] if loaded else None, [facts["kernel"]["running"]])
