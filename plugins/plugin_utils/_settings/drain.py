"""The gpu_drain_* variables."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ...module_utils._shared import label_selectors
from .._model.findings import Blocked, Finding


@dataclass(frozen=True)
class DrainSettings:
    """Each field is the variable of that name with gpu_drain_ in front."""

    delete_bare_pods: bool
    delete_emptydir_data: bool
    enabled: bool
    timeout: int
    wait_for: str | None
    wait_timeout: int

    @classmethod
    def read(cls, values: dict[str, Any], directory: Path) -> DrainSettings:
        if values["wait_for"]:
            try:
                label_selectors.parse(values["wait_for"])
            except ValueError as error:
                message = f"gpu_drain_wait_for has {str(error)!r}, which is not a term of a label selector."
                fix = "Write it as for `kubectl get pods -l`, such as app=train or team in (a,b)."
                raise Blocked(Finding("bad_setting", message, fix)) from error
        return cls(**values)
