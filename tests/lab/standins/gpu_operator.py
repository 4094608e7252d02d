"""Stand-in for the GPU Operator: labels GPU nodes and keeps a DaemonSet for each enabled operand.

It acts only while the chart's operator Deployment is available, as if it ran in that pod.
"""

import json
import sys
from pathlib import Path

from kube import Api, forever, now

POLICIES = "/apis/nvidia.com/v1/clusterpolicies"
NFD = "feature.node.kubernetes.io/"
# ClusterPolicy section: DaemonSet name, deploy label
OPERANDS = {
    "driver": ("nvidia-driver-daemonset", "driver"),
    "toolkit": ("nvidia-container-toolkit-daemonset", "container-toolkit"),
    "validator": ("nvidia-operator-validator", "operator-validator"),
    "devicePlugin": ("nvidia-device-plugin-daemonset", "device-plugin"),
    "dcgmExporter": ("nvidia-dcgm-exporter", "dcgm-exporter"),
}


def label_gpu_nodes(api):
    nodes = [node["metadata"] for node in api.items(f"/api/v1/nodes?labelSelector={NFD}pci-10de.present")]
    wanted = ["nvidia.com/gpu.present", *(f"nvidia.com/gpu.deploy.{label}" for _, label in OPERANDS.values())]
    for node in nodes:
        if missing := {label: "true" for label in wanted if label not in node["labels"]}:
            api.patch(f"/api/v1/nodes/{node['name']}", {"metadata": {"labels": missing}})
    return nodes


def daemon_set(section, spec, node_labels):
    name, label = OPERANDS[section]
    image = "{repository}/{image}:{version}".format(**spec[section])
    if section == "driver":
        image += f"-{node_labels[NFD + 'system-os_release.ID']}{node_labels[NFD + 'system-os_release.VERSION_ID']}"
    container = {"name": label, "image": image, "securityContext": {"privileged": True}}
    if section == "devicePlugin":
        strategy = "cdi-annotations,cdi-cri" if spec.get("cdi", {}).get("enabled") else "envvar"
        container["env"] = [{"name": "DEVICE_LIST_STRATEGY", "value": strategy}]
    pod = {
        "nodeSelector": {f"nvidia.com/gpu.deploy.{label}": "true"},
        "tolerations": spec.get("daemonsets", {}).get("tolerations", []),
        "containers": [container],
    }
    if section not in ("driver", "toolkit"):
        validator = "{repository}/{image}:{version}".format(**spec["validator"])
        pod |= {"runtimeClassName": "nvidia", "initContainers": [{"name": "driver-validation", "image": validator}]}
    labels = {"app": name} | ({"app.kubernetes.io/component": "nvidia-driver"} if section == "driver" else {})
    return {
        "apiVersion": "apps/v1",
        "kind": "DaemonSet",
        "metadata": {"name": name},
        "spec": {"selector": {"matchLabels": {"app": name}}, "template": {"metadata": {"labels": labels}, "spec": pod}},
    }


def is_rolled_out(workload):
    status = workload["status"]
    current = status.get("observedGeneration") == workload["metadata"]["generation"]
    return current and status["desiredNumberScheduled"] == status["numberReady"] == status.get(
        "updatedNumberScheduled", 0
    )


def reconcile(api):
    deployments = api.items("/apis/apps/v1/deployments?fieldSelector=metadata.name=gpu-operator")
    policies = api.items(POLICIES)
    if not policies or not deployments or not deployments[0]["status"].get("availableReplicas"):
        return
    policy, namespace = policies[0], deployments[0]["metadata"]["namespace"]
    runtime_class = {"apiVersion": "node.k8s.io/v1", "kind": "RuntimeClass", "metadata": {"name": "nvidia"}}
    api.apply("/apis/node.k8s.io/v1/runtimeclasses/nvidia", runtime_class | {"handler": "nvidia"})
    nodes = label_gpu_nodes(api)
    waiting = []
    for section, (name, _) in OPERANDS.items():
        path = f"/apis/apps/v1/namespaces/{namespace}/daemonsets/{name}"
        if not nodes or not policy["spec"][section].get("enabled", True):
            api.call("DELETE", path)
        elif not is_rolled_out(api.apply(path, daemon_set(section, policy["spec"], nodes[0]["labels"]))):
            waiting.append(name)
    state = "notReady" if waiting else "ready"
    if policy.get("status", {}).get("state") != state:
        condition = {
            "type": "Error",
            "status": str(bool(waiting)),
            "reason": "OperandNotReady" if waiting else "Ready",
            "message": f"not ready: {', '.join(waiting)}" if waiting else "",
            "lastTransitionTime": now(),
        }
        status = {"state": state, "namespace": namespace, "conditions": [condition]}
        api.patch(f"{POLICIES}/{policy['metadata']['name']}/status", {"status": status})


if __name__ == "__main__":
    cluster = Api(json.loads(Path(sys.argv[1]).read_text()))
    forever(lambda: reconcile(cluster))
