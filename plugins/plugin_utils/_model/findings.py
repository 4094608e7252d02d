"""Blockers and warnings."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import asdict, dataclass, field, replace
from typing import Any, TypedDict, cast

from ...module_utils._shared import steps

some = steps.some


@dataclass(frozen=True)
class Finding:
    code: str
    message: str
    fix: str
    nodes: list[str] = field(default_factory=list)

    def on(self, *nodes: str) -> Finding:
        return replace(self, nodes=list(nodes))


class FindingData(TypedDict):
    code: str
    message: str
    fix: str
    nodes: list[str]


@dataclass
class Verdict:
    blockers: list[Finding] = field(default_factory=list)
    warnings: list[Finding] = field(default_factory=list)

    def add(self, other: Verdict) -> None:
        self.blockers += other.blockers
        self.warnings += other.warnings


class Blocked(Exception):
    """Planning of this part cannot go on."""

    def __init__(self, *findings: Finding) -> None:
        super().__init__("; ".join(f"{finding.message} {finding.fix}" for finding in findings))
        self.findings = list(findings)


def as_data(findings: Iterable[Finding]) -> list[FindingData]:
    return [cast(FindingData, asdict(finding)) for finding in findings]


def from_data(findings: Iterable[Mapping[str, Any]]) -> list[Finding]:
    return [Finding(**finding) for finding in findings]


def merged(findings: Iterable[Finding]) -> list[Finding]:
    """The same finding on many nodes becomes one."""
    nodes: dict[tuple[str, str, str], dict[str, None]] = {}
    for finding in findings:
        nodes.setdefault((finding.code, finding.message, finding.fix), {}).update(dict.fromkeys(finding.nodes))
    return [Finding(*key, nodes=list(names)) for key, names in nodes.items()]
