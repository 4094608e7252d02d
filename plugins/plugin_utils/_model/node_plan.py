"""One node's plan, which every part of the planner adds to."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import asdict, dataclass, field
from typing import Any

from . import findings
from .findings import Blocked, Finding
from .work import DISRUPTIONS, Work

HOST_PARTS = ("driver", "toolkit", "runtime")
PARTS = (*HOST_PARTS, "talos")


@dataclass(frozen=True)
class Target:
    branch: str | None = None
    version: str | None = None
    kernel_module: str | None = None


@dataclass
class NodePlan:
    host: str
    # The Node's name, where the cluster was read and has one for this host.
    node: str | None = None
    system: str = ""
    # The labels that NFD would make of the host's facts.
    features: dict[str, str] = field(default_factory=dict)
    gpus: list[str] = field(default_factory=list)
    driver: dict[str, str | None] = field(default_factory=lambda: {"source": None, **asdict(Target())})
    toolkit: dict[str, str | None] = field(default_factory=lambda: {"source": None, "version": None})
    reason: str = ""
    steps: list[str] = field(default_factory=list)
    disruption: str = "none"
    allocatable: int | dict[str, int | None] | None = None
    # A step would take the GPUs from running pods.
    needs_idle: bool = False
    # Set if a Talos node is to be rebooted.
    old_boot_id: str | None = None
    work: dict[str, dict[str, Any]] = field(default_factory=lambda: {part: {"steps": []} for part in PARTS})
    package_requests: dict[str, Any] = field(default_factory=dict)
    blockers: list[Finding] = field(default_factory=list)
    warnings: list[Finding] = field(default_factory=list)
    # "talos" or "okd" for a node that is never logged in to.
    platform: str | None = None
    # Whether nvidia will be the runtime's default handler. None where the host's runtime was not read.
    nvidia_is_default: bool | None = None
    # The driver that is loaded, or installed, before the run.
    found_driver: str | None = None
    # The running kernel, and the next boot's.
    kernels: list[str] = field(default_factory=list)
    # What gpu_count.plan returned.
    gpu_count: dict[str, Any] = field(default_factory=dict)
    # Hooks of _gpu_rolling: around the host's steps, and in a pass after the cluster's. Each has a `kind`.
    early: dict[str, Any] | None = None
    late: dict[str, Any] | None = None
    # The host's gpu_drain_* and gpu_sharing_* settings, and gpu_allow_reboot.
    drain: dict[str, Any] = field(default_factory=dict)
    sharing: dict[str, Any] = field(default_factory=dict)
    allow_reboot: bool = False
    # The host's boot id, machine id and system UUID, to prove that it is that Node.
    machine: dict[str, str] = field(default_factory=dict)
    # These two go into plan.json as they are.
    talos: dict[str, Any] | None = None
    images: list[dict[str, Any]] = field(default_factory=list)

    @classmethod
    def from_data(cls, data: dict[str, Any]) -> NodePlan:
        typed: dict[str, Any] = {kind: findings.from_data(data[kind]) for kind in ("blockers", "warnings")}
        return cls(**data | typed)

    @property
    def name(self) -> str:
        return self.node or self.host

    def moves_to(self, owner: str) -> dict[str, Any] | None:
        """The record of that move, if it is planned."""
        hooks = (hook for hook in (self.early, self.late) if hook and hook["kind"] == f"to_{owner}")
        return next((dict(hook["record"]) for hook in hooks), None)

    def include(self, part: str, plan_work: Callable[[], Work]) -> None:
        """A part that is blocked does not keep the others from being planned."""
        try:
            work = plan_work()
        except Blocked as error:
            work = Work(blockers=error.findings)
        self.steps += work.steps
        self.work[part] = {"steps": work.steps, **work.actions}
        self.disruption = max(self.disruption, work.disruption, key=DISRUPTIONS.index)
        self.blockers += work.blockers
        self.warnings += work.warnings
        if work.package_request:
            self.package_requests[part] = work.package_request
