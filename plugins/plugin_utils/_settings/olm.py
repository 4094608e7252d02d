"""The gpu_olm_* variables."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from .._model.findings import Blocked, Finding


@dataclass(frozen=True)
class OlmSettings:
    """Each field is the variable of that name with gpu_olm_ in front."""

    install: str
    catalog: str | None = None
    channel: str | None = None

    @property
    def is_asked_for(self) -> bool:
        return self.install == "always" or bool(self.catalog or self.channel)

    @classmethod
    def read(cls, values: dict[str, Any], directory: Path) -> OlmSettings:
        """The values have their spec's types. Relative paths start at `directory`. Raises Blocked."""
        settings = cls(**values)
        if settings.install == "never" and settings.is_asked_for:
            message = f"gpu_olm_{'catalog' if settings.catalog else 'channel'} is set, but gpu_olm_install is never."
            raise Blocked(Finding("bad_setting", message, "Remove one of them."))
        return settings
