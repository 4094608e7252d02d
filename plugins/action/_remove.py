"""Private. One stage of a removal."""

from __future__ import annotations

from typing import ClassVar

from ..plugin_utils._ansible.action import Action, Stages
from ..plugin_utils._workflows.remove import departure, finish, fleet, host


class ActionModule(Action):
    stages: ClassVar[Stages] = {
        "host": host.run,
        "fleet": fleet.run,
        "maintain": departure.run,
        "finish": finish.run,
    }
