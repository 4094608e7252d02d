"""Who supplies a host's driver, and why."""

from __future__ import annotations

from dataclasses import dataclass, field

from .findings import Finding


@dataclass(frozen=True)
class Owner:
    source: str
    reason: str
    objection: Finding | None = None
    warnings: list[Finding] = field(default_factory=list)
