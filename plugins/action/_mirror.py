"""Private. One stage of an export or an import."""

from __future__ import annotations

from typing import ClassVar

from ..plugin_utils._ansible.action import Action, Stages
from ..plugin_utils._workflows.mirror.stages import images, packages


class ActionModule(Action):
    stages: ClassVar[Stages] = {"images": images, "packages": packages}
