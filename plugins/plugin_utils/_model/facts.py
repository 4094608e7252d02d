"""The shapes of what discovery returns: a host's facts, the cluster's survey, a chart's preview, images."""

from __future__ import annotations

from typing import Any, TypedDict

from ...module_utils._kube.nodes.drain_rules import PodSummary
from ...module_utils._shared.steps import Step
from .package_facts import PackageFacts
from .rdma import RdmaFacts
from .runtime_facts import RuntimeFacts, Unit


class NvidiaBoard(TypedDict, total=False):
    # Only where the subsystem's vendor is NVIDIA too.
    subsystem_id: str


class Gpu(NvidiaBoard):
    address: str
    device_id: str
    bound_to: str | None


class Module(TypedDict):
    version: str
    kernel_module: str


class RebootFlag(TypedDict, total=False):
    # The file by which a package, or one of our runs, asks for a reboot.
    reboot_flag: str | None


class Kernel(RebootFlag):
    running: str
    next_boot: str
    installed: list[str]
    targets: list[str]
    with_headers: list[str]
    can_load_modules: bool


class Smi(TypedDict):
    path: str | None
    gpus: int
    mig_devices: int
    status: int
    error: str | None


class Program(TypedDict):
    name: str
    # Without ".service", or empty.
    unit: str
    is_in_pod: bool


class Driver(TypedDict):
    loaded: Module | None
    has_uvm: bool
    built: dict[str, Module | None]
    has_dkms: bool
    # What has a GPU open, and the modules that use the driver and are not part of it.
    programs: list[Program]
    foreign_modules: list[str]
    build_log: str | None
    kernel_log: str | None
    smi: Smi
    from_operator: bool
    from_runfile: bool
    conflicting_modules: list[str]
    coherent_memory_mode: str
    initramfs: str
    initramfs_command: list[str]
    persistence: Unit


class Signing(TypedDict):
    enforced: bool
    # Of the key that DKMS signs with.
    certificate: str
    enrolled: bool


class Fabric(TypedDict):
    kind: str
    manager: Unit
    gpus: list[dict[str, str]]
    without_umad: list[str]


class Xid(TypedDict):
    gpu: str
    code: int
    is_fatal: bool
    line: str


class HealthFacts(TypedDict):
    # Of `nvidia-smi -q -x`. None if it was not run.
    report: str | None
    status: int
    error: str | None
    # Of `nvidia-smi nvlink -s`.
    links: str
    xids: list[Xid]


class OnRequest(TypedDict, total=False):
    health: HealthFacts


class NodeFacts(PackageFacts, RuntimeFacts, OnRequest):
    hostname: str
    # boot_id, machine_id and system_uuid; empty where there is none.
    ids: dict[str, str]
    machine: str
    os: dict[str, str]
    environment: str
    systemd: bool
    secure_boot: bool
    signing: Signing
    gpus: list[Gpu]
    fabric: Fabric | None
    kernel: Kernel
    driver: Driver
    # None on a host without adapters.
    rdma: RdmaFacts | None
    files: dict[str, str | None]
    # Files of ours that someone other than root can write.
    loose_files: list[str]


class ClusterNode(TypedDict):
    name: str
    labels: dict[str, str]
    taints: list[dict[str, str]]
    addresses: list[str]
    pod_ranges: list[str]
    ready: bool
    boot_id: str | None
    machine_id: str | None
    system_uuid: str | None
    # Whether this playbook runs there.
    runs_controller: bool
    architecture: str
    os_image: str
    kernel: str
    kubelet: str
    runtime: str
    # The sum of the resources: whole GPUs, replicas and MIG devices, from a device plugin or else from DRA.
    allocatable: int
    resources: dict[str, int]
    # The names of the RDMA resources that it has allocatable.
    rdma: list[str]
    # Which of "driver", "toolkit" and "nfd" the release runs here, and "device-plugin" for the standalone one.
    operands: list[str]
    # The DaemonSets of other people that do the job "nfd", "device-plugin" or "dra" here.
    conflicts: dict[str, str]
    driver_image: str | None
    gpu_pods: list[str]
    # The pods that use GPUs, that may finish by themselves, or that would hinder a drain.
    notable_pods: list[PodSummary]
    # Differs after each run that has taken the node, and is leases.AT_WORK while one has it.
    turn: str | None
    is_cordoned: bool
    is_cordon_ours: bool
    # Our own, those of OpenShift's machine config daemon, and Talos's list of extensions.
    annotations: dict[str, str]


class PolicyDetails(TypedDict, total=False):
    # It is a GPUCluster, and not a ClusterPolicy.
    is_dra: bool
    # The release's name, also where there is no Helm release.
    rendered_as: str | None
    # Its spec, under the names of the chart's values and without secrets.
    values: dict[str, Any]
    # The operator's own: see module_utils/_kube/gpu_stack/installation.py.
    deployment: dict[str, Any] | None


class Policy(PolicyDetails):
    name: str
    release: str | None
    namespace: str | None
    driver: bool
    driver_version: str | None
    pools: bool
    toolkit: bool
    cdi: bool


class DevicePlugin(TypedDict):
    """The standalone one's release."""

    installed_version: str | None
    is_ours: bool
    namespace_labels: dict[str, str] | None
    # Of the RuntimeClass nvidia.
    handler: str | None
    # The RuntimeClass was made for the release.
    owns_runtime_class: bool


class LiveCluster(TypedDict, total=False):
    # The id of the latest failure of a rolling change.
    failure: str | None
    # Of each node's last maintenance: its seconds, by the `effort` of the change.
    took: list[dict[str, int]]
    # The notes of the Lease around the cluster's step.
    last_step: dict[str, Any] | None
    # Whom the cluster takes the run for, and whether the server's certificate is checked.
    identity: str | None
    is_verified: bool
    # Read only with a proxy: see module_utils/_kube/network.py.
    network: dict[str, list[str]] | None
    # The controller that applies the operator, and how that shows: see module_utils/_kube/helm/ownership.py.
    applied_by: dict[str, str] | None
    # The release, namespace and values of a release that was installed by hand.
    by_hand: dict[str, Any] | None
    # For "device_plugin" and "dra", the workloads that ask for GPUs in that way.
    gpu_workloads: dict[str, list[str]]
    # Their pods that have a node, apart from the operator's own.
    gpu_holders: list[str]
    # Whether the operator's namespace may have pods of critical priority on GKE. None if that cannot be read.
    has_quota: bool | None


class Cluster(LiveCluster):
    # Or the file, for saved Nodes.
    server: str
    is_saved: bool
    version: str
    nodes: dict[str, ClusterNode]
    other_inputs: list[dict[str, Any]]
    policy: Policy | None
    installed_version: str | None
    installed_driver: dict[str, str]
    installed_cdi: bool | None
    namespace_labels: dict[str, str] | None
    device_plugin: DevicePlugin
    # None for saved Nodes.
    sharing: dict[str, Any] | None
    # These three are None outside OKD and OpenShift.
    openshift: dict[str, Any] | None
    mirror_rules: dict[str, Any] | None
    olm: dict[str, Any] | None


class HelmPreview(TypedDict, total=False):
    # See value_review.py and helm_obstacles.py in module_utils/_kube/helm.
    unknown_values: list[list[str]]
    changed_values: list[dict[str, Any]]
    obstacles: list[dict[str, Any]]
    # The registries whose login the values expect in the pull secret.
    pull_secret_hosts: list[str]
    # KIND/NAME of each rendered object that is not among `objects`.
    without_spec: list[str]


class Preview(HelmPreview):
    version: str
    app_version: str
    # Of the chart's package. None under OLM.
    sha256: str | None
    values: dict[str, Any]
    objects: list[dict[str, Any]]
    driver_changes: list[str]
    unserved: list[str]
    # The rights that the steps need: see module_utils/_kube/helm/rights.py.
    needs: list[list[str]]
    steps: list[Step]
    dropped_fields: list[str]
    without_pull_secret: list[str]
    lost_values: list[str]
    has_policy: bool
    driver_version: str | None
    runtime_class: str | None


# An entry of `images` in plan.json.
PlannedImage = dict[str, Any]


class ImageAnswer(TypedDict):
    ref: str
    status: str
    digest: str | None
    architectures: list[str] | None
    missing_architectures: list[str]
    nearest_tags: list[str]
    message: str
