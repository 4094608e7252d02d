"""A host's reboot, which the user must have allowed."""

from __future__ import annotations

from ...module_utils._node import paths
from ...module_utils._shared.steps import step
from .._model.facts import NodeFacts
from .._model.findings import Finding
from .._model.node_plan import NodePlan
from .._model.work import Work
from .._settings.settings import Settings


def plan(work: Work, settings: Settings, cause: str) -> None:
    work.do(step("reboot", "reboot, because {cause}").noting(cause=cause).causing("reboot"), reboot=cause)
    work.blockers += [] if settings.allow_reboot else [refusal(cause)]


def cause_in(plan: NodePlan) -> str | None:
    return next(filter(None, (work.actions.get("reboot") for work in plan.work.values())), None)


def refusal(cause: str) -> Finding:
    return Finding("reboot_needed", f"A reboot is needed, because {cause}.", "Set gpu_allow_reboot=true.")


def pending(facts: NodeFacts) -> str | None:
    """Why the host waits for a reboot."""
    kernel = facts["kernel"]
    if not kernel["can_load_modules"]:
        return None
    if kernel["next_boot"] != kernel["running"]:
        return f"kernel {kernel['next_boot']} waits to replace {kernel['running']}"
    if flag := kernel.get("reboot_flag"):
        return "an earlier run of maintain has asked for it" if flag == paths.REBOOT_PENDING else f"{flag} exists"
    return None


def unverified_kernel(facts: NodeFacts) -> list[Finding]:
    message = "A patch has not verified its new kernel, so the host boots the old one."
    found = Finding("patch_unfinished", message, "Run maintain with gpu_maintain_action=patch.")
    return [found] if facts["files"].get(paths.PATCH) else []


def warnings(nodes: list[NodePlan]) -> list[Finding]:
    fix = "Run maintain with gpu_maintain_action=reboot and gpu_maintain_only_needed=true, or with patch."
    return [
        Finding("reboot_pending", f"A reboot is pending, because {node.pending_reboot}.", fix, [node.name])
        for node in nodes
        if node.pending_reboot and not node.will_reboot
    ]
