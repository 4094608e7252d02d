"""Private. Run a module that can take minutes, with a line now and then. meta/runtime.yml names those modules."""

from __future__ import annotations

from ansible.plugins.action import normal

from ..plugin_utils._ansible.lost_host import KeepingHost
from ..plugin_utils._ansible.ticker import Ticking


class ActionModule(KeepingHost, Ticking, normal.ActionModule):
    pass
