"""The gpu_sharing_* variables."""

from __future__ import annotations

import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from .._model.findings import Blocked, Finding

LABEL_VALUE = re.compile(r"[A-Za-z0-9]([-.\w]{0,61}[A-Za-z0-9])?", re.ASCII)
# The plugin lists every replica to the kubelet as a device, so a slip of the keyboard would flood it.
MOST_REPLICAS = 1000


@dataclass(frozen=True)
class SharingSettings:
    """Each field is the variable of that name with gpu_sharing_ in front. None leaves the node's label alone."""

    mig_profile: str | None = None
    replicas: int | None = None

    @classmethod
    def read(cls, values: dict[str, Any], directory: Path) -> SharingSettings:
        """Raises Blocked."""
        settings = cls(**values)
        if settings.mig_profile and not LABEL_VALUE.fullmatch(settings.mig_profile):
            message = f"gpu_sharing_mig_profile is {settings.mig_profile!r}, which cannot be a label's value."
            raise Blocked(Finding("bad_setting", message, "Name a MIG config, such as all-1g.10gb or all-disabled."))
        if (settings.replicas or 1) > MOST_REPLICAS:
            message = f"gpu_sharing_replicas is {settings.replicas}."
            raise Blocked(Finding("bad_setting", message, f"It must be from 1 to {MOST_REPLICAS}."))
        return settings
