"""The gpu_mirror_* variables."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ...module_utils._shared import reference
from .._model.findings import Blocked, Finding
from .values import absolute

PATHS = ("bundle", "lock_file", "repository_dir")


@dataclass(frozen=True)
class MirrorSettings:
    """Each field is the variable of that name with gpu_mirror_ in front."""

    # None outside the role gpu_mirror.
    action: str | None
    allow_moved_tags: bool
    bundle: str | None
    checksum: str | None
    lock_file: str | None
    packages: bool
    parallel: int
    registry: str | None
    repository: str | None
    repository_dir: str | None

    @classmethod
    def read(cls, values: dict[str, Any], directory: Path) -> MirrorSettings:
        """Relative paths start at `directory`. Raises Blocked."""
        given: dict[str, Any] = values | {name: absolute(values[name], directory) for name in PATHS if values[name]}
        given["registry"] = given["registry"] and given["registry"].rstrip("/")
        if faults := [Finding("bad_setting", f"gpu_mirror_{problem}.", fix) for problem, fix in _faults(given)]:
            raise Blocked(*faults)
        return cls(**given)


def _faults(given: dict[str, Any]) -> Iterator[tuple[str, str]]:
    if given["action"] not in (None, "export", "import"):
        yield f"action is {given['action']!r}", "It must be export or import."
    if registry := given["registry"]:
        fix = "Write it as registry.example.com/gpu. A login goes in gpu_registries."
        try:
            if not reference.is_host(registry.partition("/")[0]):
                raise reference.Malformed("runtimes would take it for an account on Docker Hub")
            reference.parse(f"{registry}/image")
        except reference.Malformed as error:
            yield f"registry can hold no image, because {error}", fix
    if given["checksum"] and not re.fullmatch(r"sha256:[0-9a-f]{64}", given["checksum"]):
        yield "checksum is not sha256: and 64 hexadecimal digits", "Give it as the export showed it."
