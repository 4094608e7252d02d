"""Keep the operator's pods, and the standalone device plugin's, off a node through the labels that they select."""

from __future__ import annotations

from ..api.client import Object
from . import node_labels

DEPLOY = node_labels.DEPLOY
POLICIES = "/apis/nvidia.com/v1/clusterpolicies"
OPERATOR_KINDS = ("ClusterPolicy", "NVIDIADriver", "GPUCluster")
# The value and the list are those of NVIDIA/k8s-driver-manager, cmd/driver-manager/main.go.
PAUSED = "paused-for-driver-upgrade"
CLIENTS = (
    "operator-validator",
    "container-toolkit",
    "device-plugin",
    "gpu-feature-discovery",
    "dcgm-exporter",
    "dcgm",
    "mig-manager",
    "nvsm",
    "sandbox-validator",
    "sandbox-device-plugin",
    "vgpu-device-manager",
    "client",
    "dra-validator",
    "dcgm-exporter-dra",
    "dcgm-dra",
)
# The standalone plugin asks only that this exists, so it is taken off.
PLUGIN_LABEL = "gpufleet.nvidia/device-plugin"
DRA_PLUGIN = node_labels.DRA_PLUGIN
# The DRA driver goes last, as a pod that holds a claim cannot end without it.
STAGES = ((*(DEPLOY + name for name in CLIENTS), PLUGIN_LABEL), (DRA_PLUGIN,))
MONITORS = tuple(DEPLOY + name for name in CLIENTS if name.startswith("dcgm"))
# Once they have passed, they only sleep: in a shell that ignores SIGTERM, and so for their whole grace period.
VALIDATORS = tuple(DEPLOY + name for name in CLIENTS if name.endswith("validator"))
# No GPU pod waits for these. The part of a validator that one does wait for holds up the device plugin too.
ONLOOKERS = {*MONITORS, *VALIDATORS, f"{DEPLOY}node-status-exporter"}
# By the end of the deploy label that selects them.
POD_LABELS = {
    "driver": {("app.kubernetes.io/component", "nvidia-driver"), ("app", "nvidia-driver-daemonset")},
    "container-toolkit": {("app", "nvidia-container-toolkit-daemonset")},
}


def is_pod_of(pod: Object, operand: str) -> bool:
    return bool(POD_LABELS[operand] & pod["metadata"].get("labels", {}).items())


def is_validator(pod: Object) -> bool:
    return not selected_labels(pod).isdisjoint(VALIDATORS)


def release_of(pod: Object) -> tuple[str | None, str]:
    """Its name and namespace."""
    return pod["metadata"].get("labels", {}).get("app.kubernetes.io/instance"), pod["metadata"]["namespace"]


def paused_value(label: str) -> str | None:
    return None if label == PLUGIN_LABEL else PAUSED


def to_pause(labels: dict[str, str], stage: tuple[str, ...]) -> dict[str, str]:
    """With their present values. Any but "true" already keeps the pod away, and is someone's choice."""
    return {name: labels[name] for name in stage if name in labels and (labels[name] == "true" or name == PLUGIN_LABEL)}


def to_restore(labels: dict[str, str], paused: dict[str, str]) -> dict[str, str]:
    """A label that someone has set since keeps its new value."""
    return {name: value for name, value in paused.items() if labels.get(name) == paused_value(name)}


def selected_labels(pod: Object) -> set[str]:
    """Of the labels that the operator or this collection place pods by. The plugin's affinity stays in its template."""
    found = {name for name in pod["spec"].get("nodeSelector", {}) if name.startswith(DEPLOY)}
    is_plugin = pod["metadata"].get("labels", {}).get("app.kubernetes.io/name") == "nvidia-device-plugin"
    return found | ({PLUGIN_LABEL} if is_plugin else set())
