"""Private. One stage of planning, which changes nothing."""

from __future__ import annotations

from typing import ClassVar

from ..plugin_utils._ansible import preload
from ..plugin_utils._ansible.action import Action, Stages
from ..plugin_utils._workflows import state
from ..plugin_utils._workflows.plan import fleet, host, settings, survey

preload.for_workers(state.learn_types)


class ActionModule(Action):
    stages: ClassVar[Stages] = {
        "settings": settings.check,
        "survey": survey.run,
        "host": host.run,
        "fleet": fleet.run,
    }
