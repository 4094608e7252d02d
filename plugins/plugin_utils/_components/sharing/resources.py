"""What a node will offer, given its GPUs, its MIG profile and its replicas."""

from __future__ import annotations

from collections import Counter

from ....module_utils._kube.gpu_stack.mig import DISABLED
from ....module_utils._kube.gpu_stack.readiness import Expected
from ....module_utils._kube.nodes.projection import GPU
from ..._model.node_plan import NodePlan
from . import profiles
from .profiles import Layout
from .setup import Setup


def layouts(node: NodePlan, profile: str, found: Setup) -> list[Layout] | None:
    """One for each entry of node.gpus, or None if that cannot be told."""
    if found.mig_map and profile in (found.layouts or {}):
        return profiles.by_config((found.layouts or {})[profile], node.gpus)
    if profile == DISABLED:
        return [None] * len(node.gpus)
    return None if found.mig_map else profiles.by_default(profile, node.gpus)


def kinds(parts: list[Layout]) -> Counter[str]:
    """Under the mixed strategy's names."""
    counts: Counter[str] = Counter()
    for part in parts:
        counts.update({GPU: 1} if part is None else {f"nvidia.com/mig-{kind}": count for kind, count in part.items()})
    return +counts


def expected(node: NodePlan, profile: str, replicas: int | None, found: Setup) -> Expected:
    parts = layouts(node, profile, found)
    if not parts or replicas is None:
        return None
    counts = kinds(parts)
    # The API does not show how many GPUs an OKD node has.
    is_counted = node.platform != "okd"
    if set(counts) == {GPU} or found.strategy == "single":
        return counts.total() * replicas or None if is_counted else None
    if found.strategy != "mixed":
        return None
    return {name: count * (replicas if name == GPU else 1) if is_counted else None for name, count in counts.items()}
