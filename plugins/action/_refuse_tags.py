"""Private. Fail at tags that choose nothing."""

from __future__ import annotations

from typing import ClassVar

from ..plugin_utils._ansible import tags
from ..plugin_utils._ansible.action import Action, Stages


class ActionModule(Action):
    stages: ClassVar[Stages] = {"refuse": tags.refuse}
