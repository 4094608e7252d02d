"""Private. ansible.builtin.reboot, with a line now and then."""

from __future__ import annotations

from ansible.plugins.action import reboot

from ..plugin_utils._ansible.lost_host import KeepingHost
from ..plugin_utils._ansible.ticker import Ticking


class ActionModule(KeepingHost, Ticking, reboot.ActionModule):
    pass
