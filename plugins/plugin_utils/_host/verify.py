"""The verification of a host, from one reading of its facts."""

from __future__ import annotations

from .._model.facts import NodeFacts
from .._model.node_plan import NodePlan
from .._settings.settings import Settings
from . import gpu_count
from .driver import fabric, verify
from .runtime import verify as runtime_verify


def problems(facts: NodeFacts, plan: NodePlan, settings: Settings, with_runtime: bool) -> list[str]:
    found = [*gpu_count.problems(plan, gpu_count.on_bus(facts["gpus"])), *verify.driver_problems(facts, plan)]
    return found + list(runtime_verify.problems(facts, plan, settings) if with_runtime else ())


def is_verified(facts: NodeFacts, plan: NodePlan, settings: Settings) -> bool:
    """Whether the facts that a host was planned from already pass, so that an idle run need not read them again."""
    if plan.steps or plan.blockers or fabric.is_training(facts["fabric"]):
        return False
    return not problems(facts, plan, settings, with_runtime=True)
