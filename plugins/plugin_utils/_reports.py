"""Write a file into gpu_report_dir."""

from __future__ import annotations

import tempfile
from pathlib import Path


def write(path: Path, text: str) -> None:
    """For its owner alone: a report repeats settings, and no rule finds every secret in those."""
    path.parent.mkdir(parents=True, exist_ok=True)
    # A new file, as an older one would keep its mode and its readers.
    with tempfile.TemporaryDirectory(prefix=".", dir=path.parent) as scratch:
        fresh = Path(scratch, path.name)
        fresh.touch(mode=0o600)
        fresh.write_text(text, encoding="utf-8")
        fresh.replace(path)
