"""Private. One stage of an export or an import, with its progress shown as it goes."""

from __future__ import annotations

import tempfile
from pathlib import Path
from typing import Any

from ansible import constants

from ..plugin_utils._ansible.action import Action
from ..plugin_utils._model import findings
from ..plugin_utils._model.findings import Blocked, Finding
from ..plugin_utils._planner.reports import plan as report
from ..plugin_utils._settings.values import absolute
from ..plugin_utils._workflows.mirror.transfer import Transfer


class ActionModule(Action):
    def act(self, arguments: dict[str, Any]) -> dict[str, Any]:
        try:
            # Ansible removes that folder when it is interrupted.
            with tempfile.TemporaryDirectory(dir=vars(constants)["DEFAULT_LOCAL_TMP"]) as scratch:
                return self._stage(Path(scratch), **arguments)
        except Blocked as error:
            return self._stop(error.findings)
        except OSError as error:
            message = f"Cannot use {error.filename or 'a file'}: {error.strerror}."
            return self._stop([Finding("copy_failed", message, "Correct that and run again, which goes on from here.")])

    def _stop(self, blockers: list[Finding]) -> dict[str, Any]:
        self.show(report.blockers(findings.as_data(findings.merged(blockers))))
        return {"failed": True, "msg": f"Stopped by {', '.join(sorted({it.code for it in blockers}))}; see above."}

    def _stage(self, scratch: Path, stage: str, **arguments: Any) -> dict[str, Any]:
        settings = self.settings()[0]
        named = self.variable("gpu_mirror_lock_file") if "gpu_mirror_lock_file" in self.variables else None
        lock_file = absolute(named.strip(), Path.cwd()) if named else None
        transfer = Transfer(settings, lock_file, scratch, self.is_check, self.show)
        return dict(getattr(transfer, stage)(**arguments))
