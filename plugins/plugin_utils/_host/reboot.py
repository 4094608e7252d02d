"""A host's reboot, which the user must have allowed."""

from __future__ import annotations

from ...module_utils._shared.steps import step
from .._model.findings import Finding
from .._model.work import Work
from .._settings.settings import Settings


def plan(work: Work, settings: Settings, cause: str) -> None:
    work.do(step("reboot", "reboot, because {cause}").noting(cause=cause).causing("reboot"), reboot=True)
    work.blockers += [] if settings.allow_reboot else [refusal(cause)]


def refusal(cause: str) -> Finding:
    return Finding("reboot_needed", f"A reboot is needed, because {cause}.", "Set gpu_allow_reboot=true.")
