"""The gpu_remove_* variables."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path
from typing import Any


@dataclass(frozen=True)
class RemoveSettings:
    """Each field is the variable of that name with gpu_remove_ in front."""

    confirm: bool

    @classmethod
    def read(cls, values: dict[str, Any], directory: Path) -> RemoveSettings:
        return cls(**values)
