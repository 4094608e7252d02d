"""One role's share of a node's plan."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from .findings import Finding, Verdict

DISRUPTIONS = ("none", "runtime_restart", "drain", "reboot")
# Runs a module on the controller, by its name and arguments. Raises Blocked.
Ask = Callable[..., dict[str, Any]]


@dataclass
class Work:
    """`steps` say it to people, and `actions` to the role's tasks."""

    steps: list[str] = field(default_factory=list)
    actions: dict[str, Any] = field(default_factory=dict)
    disruption: str = "none"
    blockers: list[Finding] = field(default_factory=list)
    warnings: list[Finding] = field(default_factory=list)
    # What _package_resolve must answer before this plan is complete.
    package_request: dict[str, Any] | None = None

    def add(self, step: str, **actions: Any) -> None:
        self.steps.append(step)
        self.actions.update(actions)

    def write(self, path: str, content: str) -> None:
        self.actions.setdefault("files", []).append({"path": path, "content": content})


@dataclass
class PlatformWork(Verdict):
    """What gpu_okd does to the cluster as a whole."""

    steps: list[str] = field(default_factory=list)
    actions: dict[str, Any] = field(default_factory=dict)
    # Entries for plan.json.
    images: list[dict[str, Any]] = field(default_factory=list)
    # Written beside plan.json, also when the plan is blocked.
    files: dict[str, str] = field(default_factory=dict)

    def include(self, other: PlatformWork) -> None:
        self.add(other)
        self.steps += other.steps
        self.actions |= other.actions
        self.images += other.images
        self.files |= other.files
