"""One node's plan, which every part of the planner adds to. It travels between tasks, so its types must be exact."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any, Literal, TypedDict

from ...module_utils._kube.gpu_stack.readiness import Expected
from ...module_utils._kube.nodes.gpu_record import Gpus
from ...module_utils._shared.steps import Step, texts, worst
from .facts import PlannedImage
from .findings import Finding
from .health import Health
from .rdma import RdmaPlan
from .work import Work

HOST_PARTS = ("driver", "toolkit", "runtime")
PARTS = (*HOST_PARTS, "talos")
# To the previous driver, as the user asks. Or after a failure, which undoes only a change that is not yet verified.
GoingBack = Literal["asked", "automatic"]


@dataclass(frozen=True)
class Target:
    branch: str | None = None
    version: str | None = None
    kernel_module: str | None = None


@dataclass
class GpuCount:
    expected: Gpus | None = None
    loss: Finding | None = None
    # The records to write, and why the host's cannot be.
    host_record: str | None = None
    node_record: str | None = None
    unwritable: str | None = None
    # Only the Node's labels show its GPUs, so they are counted again at the end.
    recount: bool = False


@dataclass
class OwnerChange:
    """A move to the host's driver comes before the chart's change, and one to the operator's after it."""

    to: str
    parts: list[str]
    # As the Node keeps it.
    record: str
    steps: list[Step]


@dataclass
class MigChange:
    profile: str
    previous: str
    previous_allocatable: Expected
    may_reboot: bool
    steps: list[Step]


@dataclass(frozen=True)
class Hook:
    path: str
    sha256: str


class Drain(TypedDict):
    """The host's gpu_drain_* settings."""

    delete_bare_pods: bool
    delete_emptydir_data: bool
    enabled: bool
    wait_for: str | None


class Sharing(TypedDict, total=False):
    mig_profile: str | None
    replicas: int | None


@dataclass
class NodePlan:
    host: str
    # The Node's name, where the cluster was read and has one for this host.
    node: str | None = None
    system: str = ""
    # The labels that NFD would make of the host's facts.
    features: dict[str, str] = field(default_factory=dict)
    gpus: list[str] = field(default_factory=list)
    driver: dict[str, str | None] = field(default_factory=lambda: {"source": None, **vars(Target())})
    toolkit: dict[str, str | None] = field(default_factory=lambda: {"source": None, "version": None})
    reason: str = ""
    # "left out" for a host of gpu_nodes that is not in the run, and "stranger" for a Node that is not in gpu_nodes.
    role: str = "planned"
    # Its host was not read, so "preinstalled" only means that its driver is not the operator's.
    is_source_guessed: bool = False
    steps: list[Step] = field(default_factory=list)
    disruption: str = "none"
    allocatable: Expected = None
    # A step would take the GPUs from running pods.
    needs_idle: bool = False
    # Set if a Talos node is to be rebooted.
    old_boot_id: str | None = None
    work: dict[str, Work] = field(default_factory=lambda: {part: Work() for part in PARTS})
    blockers: list[Finding] = field(default_factory=list)
    warnings: list[Finding] = field(default_factory=list)
    # For a node that is not logged in to: "talos", "okd", or "cloud" for one of _platforms/hosting.py.
    platform: str | None = None
    # Whether nvidia will be the runtime's default handler. None where the host's runtime was not read.
    nvidia_is_default: bool | None = None
    # The runtime's handlers that will run NVIDIA's program. None where they are not known.
    handlers: list[str] | None = None
    # The driver that is loaded, or installed, before the run.
    found_driver: str | None = None
    # The running kernel, and the next boot's.
    kernels: list[str] = field(default_factory=list)
    # Why a reboot is pending, whatever this run does.
    pending_reboot: str | None = None
    # Its driver or a GPU does not work before the run, so a failure there says nothing about the change.
    is_ailing: bool = False
    # None where it is not checked.
    health: Health | None = None
    must_burn_in: bool = False
    # Its gpu_rdma_enabled. Only a run that plans the host's RDMA also has `rdma`.
    wants_rdma: bool = False
    # What the playbook maintain does to it.
    action: str | None = None
    hooks: dict[str, Hook] = field(default_factory=dict)
    gpu_count: GpuCount = field(default_factory=GpuCount)
    # What would fail its verification whatever the run does, such as a port that is down.
    lapses: list[Finding] = field(default_factory=list)
    # For the plan's text alone.
    hints: list[str] = field(default_factory=list)
    rdma: RdmaPlan | None = None
    # Its NVLink domain, where that spans nodes.
    domain: str | None = None
    move: OwnerChange | None = None
    mig: MigChange | None = None
    drain: Drain | None = None
    sharing: Sharing = field(default_factory=Sharing)
    allow_reboot: bool = False
    # The value that its Node's label for RDMA is to have, also where the host was not read.
    rdma_label: str | None = None
    # The host's boot id, machine id and system UUID, to prove that it is that Node.
    machine: dict[str, str] = field(default_factory=dict)
    # These two go into plan.json as they are.
    talos: dict[str, Any] | None = None
    images: list[PlannedImage] = field(default_factory=list)

    @property
    def name(self) -> str:
        return self.node or self.host

    @property
    def texts(self) -> list[str]:
        return texts(self.steps)

    @property
    def will_reboot(self) -> bool:
        """The disruption is the worst case, which for a reload is a reboot."""
        return self.disruption == "reboot" and (bool(self.move) or "reload" not in self.work["driver"].actions)

    @property
    def package_requests(self) -> dict[str, Any]:
        return {part: work.package_request for part, work in self.work.items() if work.package_request}

    @property
    def after_chart(self) -> OwnerChange | MigChange | None:
        return self.moves_to("operator") or self.mig

    def moves_to(self, owner: str) -> OwnerChange | None:
        return self.move if self.move and self.move.to == owner else None

    def add_steps(self, steps: list[Step], first: bool = False) -> None:
        self.steps = [*steps, *self.steps] if first else [*self.steps, *steps]
        self.disruption = worst(self.disruption, "none", *(found.disruption for found in steps))

    def include(self, part: str, work: Work) -> None:
        self.work[part] = Work([], [], work.steps, work.actions, work.disruption, work.package_request)
        self.steps += work.steps
        self.disruption = worst(self.disruption, work.disruption)
        self.blockers += work.blockers
        self.warnings += work.warnings
