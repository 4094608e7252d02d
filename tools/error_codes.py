"""Write the table of codes in docs/errors.md from the signatures of the filter diagnose."""

from __future__ import annotations

from pathlib import Path

from ansible_collections.gpufleet.nvidia.plugins.plugin_utils._diagnosis.sources import SOURCES

PAGE = Path(__file__).resolve().parents[1] / "docs/errors.md"
HEADER = "| Source | Codes |\n|---|---|\n"


def page() -> str:
    before, rest = PAGE.read_text().split(HEADER)
    rows = (f"| {source} | {', '.join(f'`{one.code}`' for one in found)} |" for source, found in SOURCES.items())
    return before + HEADER + "\n".join(rows) + rest[rest.index("\n\n") :]


if __name__ == "__main__":
    PAGE.write_text(page())
