"""What is wrong with a runtime that should be finished."""

from __future__ import annotations

from collections.abc import Iterator

from ...module_utils._node.containerd_change import shortfall
from . import runtime
from .facts import NodeFacts
from .findings import Blocked
from .node import NodePlan
from .settings import Settings


def problems(facts: NodeFacts, plan: NodePlan, settings: Settings) -> Iterator[str]:
    if plan.toolkit["source"] == "operator":
        return
    if not facts["toolkit"]["runtime_binary"]:
        yield "nvidia-container-runtime is not installed. Run site.yml."
    try:
        version = runtime.usable_version(facts["containerd"])
    except Blocked as error:
        yield str(error)
        return
    live = facts["containerd"]["live"]
    if live is None:
        if facts["kernel"]["can_load_modules"]:
            yield "containerd is not running. Start it."
    elif problem := shortfall(live, runtime.expectation(version, settings)):
        yield f"{problem[0].upper()}{problem[1:]}. Run site.yml."
