"""What the doctor keeps of each object, live or saved. Every scalar is text."""

from __future__ import annotations

from ..._saved.shapes import ANNOTATIONS, API_VERSIONS, KINDS, REQUIRED, TEXT, Form, Shape, TextMap, union


def _texts(*keys: str) -> dict[str, Shape]:
    return dict.fromkeys(keys, TEXT)


METADATA: dict[str, Shape] = {
    "name": REQUIRED,
    "labels": TextMap(),
    "ownerReferences": [_texts("kind", "name")],
    **_texts("namespace", "uid", "creationTimestamp", "deletionTimestamp"),
}
CONDITIONS: Shape = [{"type": REQUIRED, "status": REQUIRED, **_texts("reason", "message", "lastTransitionTime")}]
STATE: Shape = {
    "waiting": _texts("reason", "message"),
    "running": _texts("startedAt"),
    "terminated": _texts("reason", "message", "exitCode"),
}
# The environment is kept only to take its secrets out of messages.
CONTAINERS: Shape = [
    {"name": REQUIRED, "image": TEXT, "env": [_texts("name", "value")], "resources": {"limits": TextMap()}}
]
STATUSES: Shape = [{"name": REQUIRED, "state": STATE, "lastState": STATE, **_texts("image", "ready", "restartCount")}]
# A DaemonSet's pod names its node only here until it is scheduled.
AFFINITY: Shape = {
    "nodeAffinity": {
        "requiredDuringSchedulingIgnoredDuringExecution": {"nodeSelectorTerms": [{"matchFields": [{"values": [TEXT]}]}]}
    }
}
SUBJECT: Shape = _texts("kind", "namespace", "name", "uid", "fieldPath")
RESOURCE_STATUS: Shape = {"conditions": CONDITIONS, **_texts("state", "namespace")}

FORM = Form(
    API_VERSIONS
    | {"Pod": "v1", "Event": "v1", "Deployment": "apps/v1"}
    | {"ClusterPolicy": "nvidia.com/v1", "NVIDIADriver": "nvidia.com/v1alpha1"},
    {
        "Node": union(
            KINDS["Node"],
            {
                "metadata": {"annotations": TextMap((*ANNOTATIONS, "gpufleet.nvidia/"))},
                "spec": _texts("unschedulable"),
                "status": {"conditions": CONDITIONS},
            },
        ),
        "Pod": {
            "metadata": METADATA,
            "spec": {"nodeName": TEXT, "affinity": AFFINITY, "containers": CONTAINERS, "initContainers": CONTAINERS},
            "status": {
                "conditions": CONDITIONS,
                "containerStatuses": STATUSES,
                "initContainerStatuses": STATUSES,
                **_texts("phase", "reason", "message"),
            },
        },
        # With the names of both v1 and events.k8s.io/v1.
        "Event": {
            "metadata": METADATA,
            "involvedObject": SUBJECT,
            "regarding": SUBJECT,
            "series": _texts("lastObservedTime"),
            **_texts("type", "reason", "message", "note", "lastTimestamp", "deprecatedLastTimestamp", "eventTime"),
        },
        "ClusterPolicy": {
            "metadata": METADATA,
            "spec": {
                **{section: _texts("enabled") for section in ("driver", "toolkit", "devicePlugin")},
                "sandboxWorkloads": _texts("enabled", "defaultWorkload"),
            },
            "status": RESOURCE_STATUS,
        },
        "NVIDIADriver": {"metadata": METADATA, "status": RESOURCE_STATUS},
        "Deployment": {"metadata": METADATA},
        "ImageStream": KINDS["ImageStream"],
    },
    needed=("Node", "Pod"),
    code="doctor_file_unreadable",
    title="The file",
    words={
        "setting": "gpu_doctor_file",
        "what": "the cluster's state",
        "command": "kubectl get nodes,pods,events -A -o yaml",
        "file": "cluster.yml",
        "fewer": "the GPU stack's namespace",
        "command_for_fewer": "kubectl get nodes,pods,events -n <namespace> -o yaml",
    },
    fleeting=("Node", "Pod", "Event"),
)
