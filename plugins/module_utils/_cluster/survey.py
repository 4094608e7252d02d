"""Read what planning needs from the cluster, once."""

from __future__ import annotations

from typing import Any

from . import history, pod_trouble
from .api import Api, Object
from .libraries import jmespath

GPU = "nvidia.com/gpu"
POLICIES = "/apis/nvidia.com/v1/clusterpolicies"
UNFINISHED_PODS = "status.phase!=Succeeded,status.phase!=Failed"
KEPT_LABELS = (
    "nvidia.com/gpu.present",
    "nvidia.com/gpu.deploy.",
    "feature.node.kubernetes.io/system-os_release.",
    "feature.node.kubernetes.io/pci-",
)

NODE = """{
    name: metadata.name, labels: metadata.labels || `{}`, addresses: status.addresses[].address || `[]`,
    ready: contains(status.conditions[?type == 'Ready'].status || `[]`, 'True'),
    boot_id: status.nodeInfo.bootID,
    runtime: status.nodeInfo.containerRuntimeVersion || '',
    allocatable: to_number(status.allocatable."nvidia.com/gpu" || '0')
}"""
POLICY = """{
    name: metadata.name,
    release: metadata.annotations."meta.helm.sh/release-name",
    namespace: metadata.annotations."meta.helm.sh/release-namespace",
    driver_version: spec.driver.version,
    driver: spec.driver.enabled != `false`, toolkit: spec.toolkit.enabled != `false`, cdi: spec.cdi.enabled == `true`
}"""


def project_node(node: Object) -> Object:
    return dict(jmespath.search(NODE, node))


def gpus_requested(pod: Object, prefix: str = GPU) -> int:
    def count(container: Object) -> int:
        limits = container.get("resources", {}).get("limits", {})
        return sum(int(value) for name, value in limits.items() if name.startswith(prefix) and value.isdigit())

    return max([sum(map(count, pod["spec"]["containers"])), *map(count, pod["spec"].get("initContainers", []))])


def uses_gpu(pod: Object) -> bool:
    """Under any of the device plugin's resource names, such as a MIG profile's."""
    return gpus_requested(pod, "nvidia.com/") > 0


def pod_name(pod: Object) -> str:
    return "{namespace}/{name}".format(**pod["metadata"])


def _operand(api: Api, pod: Object) -> str | None:
    """What this pod of the operator's supplies to its node."""
    labels = pod["metadata"].get("labels", {})
    if labels.get("app.kubernetes.io/component") == "nvidia-driver" or labels.get("app") == "nvidia-driver-daemonset":
        # One that is starting up owns the driver. One whose image does not exist never will.
        return None if pod_trouble.cannot_pull(pod) and pod_trouble.explain(api, pod).is_final else "driver"
    is_toolkit = labels.get("app") == "nvidia-container-toolkit-daemonset"
    return "toolkit" if is_toolkit and pod["status"]["phase"] == "Running" else None


def survey(api: Api, release: str, namespace: str) -> dict[str, Any]:
    version = api.call("GET", "/version")["gitVersion"]
    nodes: dict[str, Object] = {}
    for node in map(project_node, api.items("/api/v1/nodes")):
        labels = {name: value for name, value in node["labels"].items() if name.startswith(KEPT_LABELS)}
        nodes[node["name"]] = node | {"labels": labels, "operands": [], "gpu_pods": []}
    for pod in api.items("/api/v1/pods", fieldSelector=UNFINISHED_PODS):
        if host := nodes.get(pod["spec"].get("nodeName")):
            if operand := _operand(api, pod):
                host["operands"].append(operand)
            if uses_gpu(pod):
                host["gpu_pods"].append(pod_name(pod))
    installed = history.latest(api, release, namespace)
    driver = (installed.values.get("driver") if installed else None) or {}
    found_namespace = api.get(f"/api/v1/namespaces/{namespace}")
    return {
        "server": api.server,
        "version": version,
        "nodes": nodes,
        "policy": next((jmespath.search(POLICY, policy) for policy in api.items(POLICIES)), None),
        "installed_version": installed and installed.chart_version,
        "installed_driver": {key: driver[key] for key in ("version", "kernelModuleType") if key in driver},
        "installed_cdi": jmespath.search("cdi.enabled", installed.values) if installed else None,
        "namespace_labels": found_namespace and found_namespace["metadata"].get("labels", {}),
    }
