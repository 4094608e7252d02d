"""Private. One stage of the doctor's examination."""

from __future__ import annotations

from typing import ClassVar

from ..plugin_utils._ansible.action import Action, Stages
from ..plugin_utils._workflows.doctor import examination


class ActionModule(Action):
    stages: ClassVar[Stages] = {
        "nodes": examination.closed_nodes,
        "host": examination.read_host,
        "report": examination.run,
    }
