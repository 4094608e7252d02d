"""One stage of an export or an import, with its progress shown as it goes."""

from __future__ import annotations

import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

from ..._model import findings
from ..._model.findings import Blocked, Finding
from ..._model.results import Failed, Result
from ..._planner.reports import plan as report
from ..._settings.values import absolute
from .. import state
from ..runner import Runner
from .package_stages import GO_ON, Packages
from .transfer import Transfer


def images(runner: Runner, step: str, **arguments: Any) -> Result:
    def stage() -> Result:
        named = runner.variable("gpu_mirror_lock_file") if "gpu_mirror_lock_file" in runner.variables else None
        lock_file = absolute(named.strip(), Path.cwd()) if named else None
        if step == "load":
            hosts = (host["gpu"] for host in state.all_settings(runner))
            arguments["with_packages"] = any(host and host["gpu_mirror_packages"] for host in hosts)
        with tempfile.TemporaryDirectory(dir=runner.scratch) as scratch:
            transfer = Transfer(runner.settings()[0], lock_file, Path(scratch), runner.is_check, runner.show)
            return dict(getattr(transfer, step)(**arguments))

    return _showing_blockers(runner, stage)


def packages(runner: Runner, step: str, **arguments: Any) -> Result:
    return _showing_blockers(runner, lambda: getattr(Packages(runner), step)(**arguments))


def _showing_blockers(runner: Runner, stage: Callable[[], Result]) -> Result:
    try:
        return stage()
    except Blocked as error:
        blockers = error.findings
    except OSError as error:
        blockers = [Finding("copy_failed", f"Cannot use {error.filename or 'a file'}: {error.strerror}.", GO_ON)]
    runner.show(report.blockers(findings.as_data(findings.merged(blockers))))
    raise Failed(f"Stopped by {', '.join(sorted({it.code for it in blockers}))}; see above.")
