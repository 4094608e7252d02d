"""Persistence mode where the driver's own unit leaves it off."""

from __future__ import annotations

from ....module_utils._node import paths
from ....module_utils._shared.steps import step
from ..._model.facts import NodeFacts
from ..._model.records import Record
from ..._model.work import Work
from .modprobe import HEADER

STEP = step("persistence_mode", "have nvidia-persistenced turn persistence mode on")
# Ubuntu's unit starts the daemon with --no-persistence-mode. This leaves that command, and a site's own, as it is.
DROP_IN = f"{HEADER}[Service]\nExecStartPost=-/usr/bin/nvidia-smi -pm 1\n"


def plan(work: Work, facts: NodeFacts, record: Record) -> None:
    """A running daemon gets it at the next boot, as a restart would take its socket from the pods."""
    is_ubuntus = (facts["os"]["id"], record.source) == ("ubuntu", "distribution")
    if is_ubuntus and facts["files"].get(paths.PERSISTENCE_DROP_IN) != DROP_IN:
        work.do(STEP)
        work.write(paths.PERSISTENCE_DROP_IN, DROP_IN)
