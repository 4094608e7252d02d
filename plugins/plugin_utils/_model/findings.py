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

    def reworded(self, changes: Mapping[str, str]) -> Finding:
        message, fix = self.message, self.fix
        for old, new in changes.items():
            message, fix = message.replace(old, new), fix.replace(old, new)
        return replace(self, message=message, fix=fix)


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


def unknown_format(what: str, found: object, known: int) -> Blocked:
    message = f"{what} has format {found!r}, and this release reads format {known}."
    return Blocked(Finding("unknown_format", message, "Use the release of gpufleet.nvidia that wrote it."))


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
