"""The gpu_doctor_* variables."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from .values import absolute


@dataclass(frozen=True)
class DoctorSettings:
    """Each field is the variable of that name with gpu_doctor_ in front."""

    file: str | None

    @classmethod
    def read(cls, values: dict[str, Any], directory: Path) -> DoctorSettings:
        return cls(absolute(values["file"], directory) if values["file"] else None)
