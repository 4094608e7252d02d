"""The record of a node's GPUs, which is kept on the host and on the Node. docs/formats.md describes it."""

from __future__ import annotations

import json
import re
from collections.abc import Collection, Mapping
from dataclasses import asdict, dataclass, field

from . import progress

ANNOTATION = "gpufleet.nvidia/gpus"
FORMAT = 1
# GPU Feature Discovery's labels, from internal/lm in NVIDIA/k8s-device-plugin.
COUNT, PRODUCT = "nvidia.com/gpu.count", "nvidia.com/gpu.product"


@dataclass(frozen=True)
class Gpus:
    """Without those that are passed through to a guest."""

    count: int
    # Empty where the PCI bus cannot be read.
    addresses: list[str] = field(default_factory=list)

    def text(self, **more: str) -> str:
        return json.dumps({"format": FORMAT, **asdict(self), **more}, sort_keys=True)


def decode(text: str | None, subject: str, hostname: str | None = None) -> Gpus | None:
    """A record of another host name came with a cloned disk, and does not count."""
    if text is None:
        return None
    remedy = "Check that no GPU is missing, delete it, and run site.yml."
    data = progress.decode(text, subject, remedy, FORMAT)
    count, addresses = data.get("count"), data.get("addresses")
    if isinstance(count, bool) or not isinstance(count, int) or not isinstance(addresses, list):
        raise progress.damaged(subject, remedy)
    return Gpus(count, [str(address) for address in addresses]) if data.get("hostname") == hostname else None


def of_node(name: str, annotations: Mapping[str, str]) -> Gpus | None:
    return decode(annotations.get(ANNOTATION), f"The annotation {ANNOTATION} of {name}")


def from_labels(labels: Mapping[str, str]) -> Gpus | None:
    """Under the MIG strategy single, the label counts MIG devices, and the product's name says so."""
    count = labels.get(COUNT, "")
    is_counted = re.fullmatch("[1-9][0-9]{0,3}", count) and "MIG" not in labels.get(PRODUCT, "").split("-")
    return Gpus(int(count)) if is_counted else None


def loss(expected: Gpus, found: Gpus, passed_through: Collection[str] = ()) -> tuple[str, str] | None:
    """What is missing, and the next step. Counts decide, since new firmware can renumber the bus."""
    present = [*found.addresses, *(address for address in passed_through if address in expected.addresses)]
    count = max(found.count, len(present))
    if count >= expected.count:
        return None
    gone = sorted(set(expected.addresses) - set(present))
    where = f" Missing from the PCI bus: {', '.join(gone)}." if len(gone) == expected.count - count else ""
    fix = "Drain the node, and power-cycle or repair it."
    if found.count:
        fix += f" To use it with {found.count}, set gpu_verify_count={found.count} for this host, and run site.yml."
    return f"The node has {count} of its {expected.count} GPUs.{where}", fix
