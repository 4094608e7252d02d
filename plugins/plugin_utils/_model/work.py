"""One concern's share of a node's plan, and the calls that carry it out."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

from ...module_utils._shared.steps import Step, texts, worst
from .facts import PlannedImage
from .findings import Blocked, Verdict


@dataclass(frozen=True)
class Call:
    """A module to run on the host: one of ours by its short name, any other by its full one."""

    module: str
    title: str
    arguments: Mapping[str, Any] = field(default_factory=dict)
    has_check_mode: bool = True
    # Run after a failure that says `explain: true`. If it fails too, its message is added.
    on_failure: Call | None = None
    # It waits until the whole node has passed verification.
    is_commit: bool = False
    # It goes before the calls of every concern that are not.
    is_early: bool = False
    # It runs only if an earlier call of its concern has answered `must_reboot`.
    is_fallback: bool = False
    # The node's verification does the same, so it runs only where none follows.
    is_repeated: bool = False


# These two are no modules. A reboot comes only once the host has been proven to be the drained Node.
REBOOT = Call("reboot", "Reboot", has_check_mode=False)
VERIFY_DRIVER = Call("verify", "Check that the driver works", has_check_mode=False)


@dataclass
class Work(Verdict):
    steps: list[Step] = field(default_factory=list)
    # What the concern makes its calls from.
    actions: dict[str, Any] = field(default_factory=dict)
    # At least that of its worst step.
    disruption: str = "none"
    # What _package_resolve must answer before this plan is complete.
    package_request: dict[str, Any] | None = None

    @property
    def texts(self) -> list[str]:
        return texts(self.steps)

    @classmethod
    def of(cls, plan: Callable[[], Work]) -> Work:
        """A part that is blocked does not keep the others from being planned."""
        try:
            return plan()
        except Blocked as error:
            return cls(blockers=error.findings)

    def do(self, planned: Step, **actions: Any) -> None:
        self.steps.append(planned)
        self.actions.update(actions)
        self.disruption = worst(self.disruption, planned.disruption)

    def write(self, path: str, content: str) -> None:
        self.actions.setdefault("files", []).append({"path": path, "content": content})


@dataclass
class PlatformWork(Work):
    """What gpu_okd does to the cluster as a whole."""

    images: list[PlannedImage] = field(default_factory=list)
    # Written beside plan.json, also when the plan is blocked.
    files: dict[str, str] = field(default_factory=dict)

    def include(self, other: PlatformWork) -> None:
        self.add(other)
        self.steps += other.steps
        self.actions |= other.actions
        self.images += other.images
        self.files |= other.files
