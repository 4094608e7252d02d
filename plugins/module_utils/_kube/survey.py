"""Read what planning needs from the cluster, once."""

from __future__ import annotations

import re

from .._shared import secrets
from . import network
from .api import identity
from .api.client import NODES, Api, Object
from .api.errors import Tolerating
from .api.libraries import jmespath
from .gpu_stack import device_plugin, dra, installation, quota, sharing_configs
from .maintenance import leases
from .nodes import controller_place, drain_rules, operands, pod_trouble
from .nodes.drain_rules import UNFINISHED_PODS, pod_name, uses_gpu
from .nodes.projection import NFD, project_node, shows_gpu
from .olm import catalog
from .openshift import machine_configs, mirror_rules

# Of a node that may turn out to have GPUs. The drain itself looks at every pod.
MOST_NOTABLE_PODS = 10
OPERATORS_PLUGIN = "nvidia-device-plugin-daemonset"
OTHER_INPUTS = (
    "/apis/config.openshift.io/v1/clusterversions/version",
    "/apis/image.openshift.io/v1/namespaces/openshift/imagestreams/driver-toolkit",
)
# Of such an object, and of an NVIDIADriver, what decides an image.
OTHER_INPUT = """{
    apiVersion: apiVersion, kind: kind, metadata: {name: metadata.name, namespace: metadata.namespace},
    spec: spec, status: {history: status.history[].{state: state, version: version}}
}"""


def _operand(api: Api, pod: Object) -> str | None:
    """What this pod of the operator's supplies to its node."""
    if operands.is_pod_of(pod, "driver"):
        # One that is starting up owns the driver. One whose image does not exist never will.
        return None if pod_trouble.cannot_pull(pod) and pod_trouble.explain(api, pod).is_final else "driver"
    return "toolkit" if operands.is_pod_of(pod, "container-toolkit") and pod["status"]["phase"] == "Running" else None


def _job_of(pod: Object) -> str | None:
    """The job that this pod does, if the chart has a pod for it too."""
    words = " ".join(jmespath.search("spec.containers[].[[name, image], command][][]", pod))
    if "nfd-worker" in words or ("node-feature-discovery" in words and "worker" in pod["metadata"]["name"]):
        return "nfd"
    # Only a GPUCluster's has the deploy label.
    if re.search(dra.DRIVER_IMAGE, words):
        return None if operands.DRA_PLUGIN in operands.selected_labels(pod) else "dra"
    # NVIDIA's image also holds gpu-feature-discovery and the MPS daemon, and other vendors use the same image name.
    is_plugin = re.search("nvidia-(gpu-)?device-plugin|nvidia/k8s-device-plugin", words)
    is_operators = pod["metadata"].get("labels", {}).get("app", "").startswith(OPERATORS_PLUGIN)
    return (
        "device-plugin" if is_plugin and not is_operators and not re.search("feature-discovery|mps-", words) else None
    )


def _note_pod(api: Api, node: Object, pod: Object, ours: list[tuple[str, str]]) -> None:
    metadata = pod["metadata"]
    if operand := _operand(api, pod):
        node["operands"].append(operand)
    if operand == "driver":
        node["driver_image"] = jmespath.search("spec.containers[?name == 'nvidia-driver-ctr'].image | [0]", pod)
    if uses_gpu(pod):
        node["gpu_pods"].append(pod_name(pod))
    daemon_set = jmespath.search("ownerReferences[?kind == 'DaemonSet'].name | [0]", metadata)
    if daemon_set and not metadata.get("deletionTimestamp") and (job := _job_of(pod)):
        if operands.release_of(pod) in ours:
            node["operands"].append(job)
        else:
            node["conflicts"][job] = f"{metadata['namespace']}/{daemon_set}"


def _note_pods(api: Api, nodes: dict[str, Object], pods: list[Object]) -> None:
    """Only the pods that a plan could mention, since every host's task gets the whole survey."""
    with_gpus = {name for name, node in nodes.items() if shows_gpu(node)}
    unseen = {name for name, node in nodes.items() if not any(label.startswith(NFD) for label in node["labels"])}
    wanted = with_gpus | unseen
    for pod, summary in drain_rules.describe(api, [pod for pod in pods if pod["spec"].get("nodeName") in wanted]):
        name = pod["spec"]["nodeName"]
        hinders = summary["obstacles"] or summary["must_wait"] or summary["finalizers"]
        is_notable = not summary["is_fixed"] and (hinders or summary["can_finish"])
        if summary["uses_gpu"] or (
            is_notable and (name in with_gpus or len(nodes[name]["notable_pods"]) < MOST_NOTABLE_PODS)
        ):
            nodes[name]["notable_pods"].append(summary)


def _other_inputs(api: Api, found: installation.Installation, is_external: bool) -> list[Object]:
    """The objects beside the chart's that decide which images the operator asks for."""
    drivers = [
        driver
        for driver in found.drivers
        if is_external or driver["metadata"].get("annotations", {}).get("meta.helm.sh/release-name") != found.release
    ]
    manifests = [*drivers, *filter(None, map(api.get, OTHER_INPUTS))]
    return [secrets.hide(jmespath.search(OTHER_INPUT, manifest)) for manifest in manifests]


def namespace_labels(api: Api, namespace: str) -> dict[str, str] | None:
    found = api.get(f"/api/v1/namespaces/{namespace}")
    return found and found["metadata"].get("labels", {})


def survey(
    api: Api,
    release: str,
    namespace: str,
    plugin_release: str,
    plugin_namespace: str,
    with_network: bool = False,
    is_external: bool = False,
) -> Object:
    plugin = device_plugin.survey(api, plugin_release, plugin_namespace)
    operator = installation.Installation(api, release, namespace)
    ours = [((is_external and operator.live_release) or release, namespace)]
    ours += [(plugin_release, plugin_namespace)] if plugin["is_ours"] or (is_external and not operator.policies) else []
    version = api.call("GET", "/version")["gitVersion"]
    claims: dict[str, leases.Lease] = {}
    # Before the Nodes, so that a change in between shows as one that came after the plan.
    # Credentials that are only meant for planning may not list them.
    with Tolerating(403):
        claims = leases.read_all(api)
    nodes, annotated = dict[str, Object](), list[Object]()
    for found in api.each(NODES):
        nodes[found["metadata"]["name"]] = project_node(found)
        annotated += [{"metadata": {"annotations": found["metadata"].get("annotations")}}] * with_network
    dra.note_devices(api, nodes)
    for name, node in nodes.items():
        if lease := claims.get(leases.name_for(name)):
            node["turn"] = leases.AT_WORK if lease.holder else lease.notes.get("turn")
    pods = api.items("/api/v1/pods", fieldSelector=UNFINISHED_PODS)
    _note_pods(api, nodes, pods)
    controller_place.note(nodes, pods)
    for pod in pods:
        if host := nodes.get(pod["spec"].get("nodeName")):
            _note_pod(api, host, pod, ours)
    dra.note_holders(api, nodes, pods)
    installed, policies = operator.revision, operator.policies
    other_inputs = _other_inputs(api, operator, is_external)
    is_openshift = any(found["kind"] == "ClusterVersion" for found in other_inputs)
    catalogs = catalog.survey(api, namespace) if is_openshift else None
    values = installed.values if installed else (catalogs or {}).get("values", {})
    driver = {} if is_external else values.get("driver") or {}
    is_standalone = plugin["installed_version"] and not policies
    return {
        "server": api.server,
        "identity": identity.of(api, version),
        "is_verified": bool(api.configuration.verify_ssl) and api.server.startswith("https:"),
        "version": version,
        "nodes": nodes,
        "is_saved": False,
        "other_inputs": other_inputs,
        **operator.survey(),
        **dra.users(api, pods),
        "has_quota": quota.exists(api, namespace),
        "sharing": sharing_configs.survey(api, policies, plugin_namespace if is_standalone else namespace),
        "installed_version": (is_external and installation.version(operator.operator))
        or (installed and installed.chart_version),
        "installed_driver": {key: driver[key] for key in ("version", "kernelModuleType") if key in driver},
        "installed_cdi": jmespath.search("cdi.enabled", values),
        "namespace_labels": namespace_labels(api, namespace),
        "device_plugin": plugin | {"namespace_labels": namespace_labels(api, plugin_namespace)},
        "openshift": machine_configs.survey(api) if is_openshift else None,
        "mirror_rules": mirror_rules.read(api) if is_openshift else None,
        "olm": catalogs,
        "network": network.survey(api, annotated, pods, values) if with_network else None,
        "failure": claims[leases.FAILURE].notes.get("id") if leases.FAILURE in claims else None,
        "took": [lease.notes["took"] for lease in claims.values() if "took" in lease.notes],
        "last_step": claims[leases.CLUSTER].notes if leases.CLUSTER in claims else None,
    }
