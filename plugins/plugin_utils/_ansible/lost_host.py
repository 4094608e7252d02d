"""Keep a host whose connection breaks in the play. Ansible ends the run, with no summary, when a batch has lost all."""

from __future__ import annotations

from typing import Any

from ansible.errors import AnsibleConnectionFailure
from ansible.plugins.action import ActionBase

# Where one of these is set, a rescue notes the failure and a summary follows.
SUMMED_UP = ("__gpu_rolling_stage", "__gpu_rolling_pass", "__gpu_remove_turn")


class KeepingHost(ActionBase):
    """Goes first among a class's bases."""

    def run(self, tmp: Any = None, task_vars: dict[str, Any] | None = None) -> Any:
        try:
            return super().run(tmp, task_vars)  # type: ignore[no-untyped-call,safe-super]
        except AnsibleConnectionFailure as error:
            if not task_vars or not any(name in task_vars for name in SUMMED_UP):
                raise
            # Ansible would go on to delete that folder, and lose the host after all.
            self._connection._shell.tmpdir = None
            said = str(error).strip().rstrip(".")
            return {"failed": True, "is_lost": True, "msg": f"{task_vars['inventory_hostname']} was lost: {said}."}
