"""The files in gpu_report_dir."""

from __future__ import annotations

import tempfile
from contextlib import suppress
from pathlib import Path

from .._model.findings import Blocked
from .._settings.settings import Settings, options
from .runner import Runner


def folder(runner: Runner, settings: Settings | None) -> Path:
    if settings:
        return Path(settings.report_dir)
    # Some other setting is wrong. The report that says so must replace the earlier one, where the user expects it.
    named = None
    with suppress(Blocked):
        named = runner.variable("gpu_report_dir") if "gpu_report_dir" in runner.variables else None
    return Path(str(named or options()["gpu_report_dir"]["default"])).expanduser().absolute()


def write(path: Path, text: str) -> None:
    """For its owner alone: a report repeats settings, and no rule finds every secret in those."""
    path.parent.mkdir(parents=True, exist_ok=True)
    # A new file, as an older one would keep its mode and its readers.
    with tempfile.TemporaryDirectory(prefix=".", dir=path.parent) as scratch:
        fresh = Path(scratch, path.name)
        fresh.touch(mode=0o600)
        fresh.write_text(text, encoding="utf-8")
        fresh.replace(path)


def failure(path: Path, error: OSError) -> dict[str, object]:
    return {"failed": True, "msg": f"Cannot write {path}: {error.strerror}. Set gpu_report_dir."}
