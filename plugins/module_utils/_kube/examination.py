"""Read all that the doctor looks at, with GET requests alone. What the credentials may not read is noted and left."""

from __future__ import annotations

import re
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any, TypeVar

from .._shared import secrets
from .._shared.redaction import redact
from .._shared.steps import some
from .api.client import CRDS, Api, Object
from .api.errors import ClusterError
from .api.libraries import jmespath
from .gpu_stack import dra, stale_crds
from .gpu_stack.installation import DRIVERS, GPU_CLUSTERS
from .helm import history
from .nodes import stack_pods
from .nodes.operands import POLICIES
from .nodes.projection import GPU, project_node, shows_gpu
from .survey import OTHER_INPUTS

T = TypeVar("T")
POLICY_CRD = "clusterpolicies.nvidia.com"
# Where NVIDIA's and Red Hat's guides put the stack.
USUAL_NAMESPACES = (
    "gpu-operator",
    "nvidia-gpu-operator",
    "gpu-operator-resources",
    "nvidia-device-plugin",
    "node-feature-discovery",
    "openshift-nfd",
    "kube-system",
)
LOG_LINES, LOG_BYTES, MOST_LOGS, LOG_SECONDS, LOG_READERS = 200, 200_000, 300, 60, 8
# Keys of `gaps`, as the report words them.
GAPS = {
    "Node": "nodes",
    "Pod": "pods",
    "Event": "events",
    "DaemonSet": "daemonsets",
    "ClusterPolicy": "the ClusterPolicy",
    "GPUCluster": "the GPUCluster",
    "NVIDIADriver": "NVIDIADrivers",
    "ResourceSlice": "ResourceSlices",
    "ImageStream": "the Driver Toolkit's ImageStream",
}
RESOURCES = {"ClusterPolicy": POLICIES, "GPUCluster": GPU_CLUSTERS, "NVIDIADriver": DRIVERS}
DRA_PARTS = {"dra-driver": rf".*({dra.DRIVER_IMAGE})", "other": "nvidia-dra-validator"}
RIGHTS = "Use credentials that may list nodes, pods and events (gpu_kubeconfig, gpu_kube_context)."
# Environments and arguments can hold secrets, and stay behind. The doctor's form cuts down the rest of each object.
CONTAINER = "{name: name, image: image, resources: resources}"
POD_SPEC = f"""{{
    nodeName: nodeName, affinity: affinity, nodeSelector: nodeSelector, tolerations: tolerations,
    priorityClassName: priorityClassName, volumes: volumes[?hostPath],
    containers: containers[].{CONTAINER}, initContainers: initContainers[].{CONTAINER}
}}"""


class Examination:
    def __init__(self, api: Api, namespaces: list[str]) -> None:
        self.api = api
        self.namespaces = [*namespaces, *USUAL_NAMESPACES]
        # What could not be read, and why.
        self.gaps: dict[str, str] = {}
        # Those of them for which the credentials lack a right.
        self.denied: set[str] = set()
        self.secrets: set[str] = set()

    def attempt(self, what: str, read: Callable[[], T]) -> T | None:
        try:
            return read()
        except ClusterError as error:
            if error.status in (None, 401):
                raise
            self._note(what, error)
            return None

    def _note(self, what: str, error: ClusterError) -> None:
        self.gaps.setdefault(what, error.message)
        if error.status == 403:
            self.denied.add(what)

    def nodes(self) -> list[Object]:
        found = self.attempt("nodes", lambda: self.api.items("/api/v1/nodes")) or []
        for node in found:
            node["metadata"].pop("managedFields", None)
            node["status"].pop("images", None)
        return [node | {"kind": "Node"} for node in found]

    def everything(self) -> Object:
        nodes = self.nodes()
        resources = [found for kind in RESOURCES for found in self._resources(kind)]
        policies = [found for found in resources if found["kind"] == "ClusterPolicy"]
        self.namespaces += filter(None, (found.get("status", {}).get("namespace") for found in resources))
        every_pod = self._in_all_namespaces("pods", fieldSelector="status.phase!=Succeeded")
        if not nodes and not every_pod and "nodes" in self.gaps:
            if "nodes" not in self.denied:
                raise ClusterError("cluster_error", self.gaps["nodes"], "Run again when the API server works.")
            raise ClusterError("cluster_denied", self.gaps["nodes"], RIGHTS)
        pods = [pod for pod in every_pod if _is_of_interest(pod)]
        self.secrets = set(secrets.find([found["spec"] for found in (*pods, *resources) if "spec" in found]))
        objects = [
            *nodes,
            *(self._kept("Pod", pod) | {"spec": jmespath.search(POD_SPEC, pod["spec"])} for pod in pods),
            *(self._kept(found["kind"], found) for found in resources),
            *self._daemon_sets(),
            *self._events(pods),
            *self._deployments(pods),
            *self._toolkit_tags(nodes),
        ]
        crds = self.attempt("CRDs", lambda: self._crds(policies[0])) if policies else None
        seen = {"objects": objects, "logs": self._logs(pods, nodes), "crds": crds or []}
        has_dra = any(found["kind"] == "GPUCluster" for found in resources) or "dra-driver" in map(component, pods)
        devices = self.attempt(GAPS["ResourceSlice"], self._devices) if has_dra else None
        return seen | {"devices": devices, "gaps": self.gaps, "denied": sorted(self.denied)}

    def _resources(self, kind: str) -> list[Object]:
        return [it | {"kind": kind} for it in self.attempt(GAPS[kind], lambda: self.api.items(RESOURCES[kind])) or []]

    def _devices(self) -> dict[str, dict[str, int]]:
        if not (found := dra.devices(self.api)) and not self.api.get(dra.API):
            raise ClusterError("cluster_error", f"The cluster does not serve {dra.API}.", status=404)
        return found

    def _in_all_namespaces(self, resource: str, root: str = "/api/v1", **query: str) -> list[Object]:
        everywhere = self.attempt(resource, lambda: self.api.items(f"{root}/{resource}", **query))
        if everywhere is not None:
            return everywhere
        listed = _unless_refused(lambda: self.api.items("/api/v1/namespaces")) or []
        found: dict[str, list[Object]] = {}
        for namespace in sorted({*self.namespaces, *(one["metadata"]["name"] for one in listed)}):
            path = f"{root}/namespaces/{namespace}/{resource}"
            if (items := _unless_refused(lambda: self.api.items(path, **query))) is not None:  # noqa: B023
                found[namespace] = items
        if found and resource in self.denied:
            self.gaps[resource] = f"The credentials list them only in {some(list(found))}."
        return [item for items in found.values() for item in items]

    def _daemon_sets(self) -> list[Object]:
        kept = []
        for found in filter(component_of_set, self._in_all_namespaces("daemonsets", "/apis/apps/v1")):
            template = found["spec"]["template"]
            spec = {"template": {"spec": jmespath.search(POD_SPEC, template["spec"])}}
            spec["template"]["metadata"] = {"labels": template["metadata"].get("labels")}
            name = {key: found["metadata"][key] for key in ("name", "namespace")}
            kept.append({"kind": "DaemonSet", "metadata": name, "spec": spec})
        return kept

    def _kept(self, kind: str, found: Object) -> Object:
        return found | {"kind": kind, "status": self._redacted(found.get("status", {}))}

    def _redacted(self, value: Any, key: str = "") -> Any:
        if isinstance(value, dict):
            return {name: self._redacted(item, name) for name, item in value.items()}
        if isinstance(value, list):
            return [self._redacted(item) for item in value]
        return redact(value, self.secrets) if key == "message" and isinstance(value, str) else value

    def _events(self, pods: list[Object]) -> list[Object]:
        unwell = {pod["metadata"]["name"] for pod in pods if not stack_pods.is_well(pod)}
        return [
            self._redacted(event | {"kind": "Event"})
            for event in self._in_all_namespaces("events", fieldSelector="type=Warning")
            if event["involvedObject"].get("name") in unwell or self._lacks_pods(event)
        ]

    def _lacks_pods(self, event: Object) -> bool:
        """Whether this is a workload of the stack that could not make a pod, and may still want one."""
        subject = event["involvedObject"]
        if event.get("reason") != "FailedCreate" or subject.get("kind") not in ("DaemonSet", "ReplicaSet"):
            return False
        if not stack_pods.named(subject.get("name", "")):
            return False
        namespace = subject.get("namespace") or event["metadata"]["namespace"]
        path = f"/apis/apps/v1/namespaces/{namespace}/{subject['kind'].lower()}s/{subject['name']}"
        workload = _unless_refused(lambda: self.api.get(path) or {})
        if not workload:
            return workload is None
        status = workload["status"]
        has_all = status.get("currentNumberScheduled", 0) >= (status.get("desiredNumberScheduled") or 1)
        return not has_all and workload["spec"].get("replicas") != 0

    def _deployments(self, pods: list[Object]) -> list[Object]:
        """Under OLM the operator's image has no tag, and only its Deployment names the release."""
        places = {pod["metadata"]["namespace"] for pod in pods if stack_pods.component(pod) == "operator"}
        paths = (f"/apis/apps/v1/namespaces/{namespace}/deployments/gpu-operator" for namespace in places)
        found = (_unless_refused(lambda: self.api.get(path)) for path in paths)  # noqa: B023
        return [self._kept("Deployment", deployment) for deployment in found if deployment]

    def _toolkit_tags(self, nodes: list[Object]) -> list[Object]:
        if not any("CoreOS" in node["status"].get("nodeInfo", {}).get("osImage", "") for node in nodes):
            return []
        stream = self.attempt(GAPS["ImageStream"], lambda: self.api.get(OTHER_INPUTS[1]))
        return [self._kept("ImageStream", stream)] if stream else []

    def _crds(self, policy: Object) -> list[Object]:
        annotations = policy["metadata"].get("annotations", {})
        name, namespace = (annotations.get(f"meta.helm.sh/release-{key}") for key in ("name", "namespace"))
        release = _unless_refused(lambda: history.latest(self.api, name, namespace)) if name and namespace else None
        record = release.record if release else {"chart": {}}
        released = {crd["metadata"]["name"]: crd for crd in stale_crds.of_chart(record)}
        found = []
        for crd_name in released or [POLICY_CRD]:
            live, own = self.api.get(f"{CRDS}/{crd_name}"), released.get(crd_name)
            marks = live["metadata"].get("annotations", {}) if live else {}
            found.append(
                {
                    "name": crd_name,
                    "fields": sorted(stale_crds.fields(live)) if live else None,
                    "is_generated": "controller-gen.kubebuilder.io/version" in marks,
                    "released_fields": sorted(stale_crds.fields(own)) if own else None,
                    "dropped": stale_crds.dropped(record, own, live) if own and live else [],
                }
            )
        return found

    def _logs(self, pods: list[Object], nodes: list[Object]) -> dict[str, str]:
        """By namespace/pod/container."""
        wanted = telling(pods, nodes)
        if len(wanted) > MOST_LOGS:
            self.gaps["some logs"] = f"Only the first {MOST_LOGS} of {len(wanted)} are asked for."
        deadline = time.monotonic() + LOG_SECONDS
        with ThreadPoolExecutor(LOG_READERS) as pool:
            return dict(filter(None, pool.map(lambda pair: self._log(pair[0], pair[1], deadline), wanted[:MOST_LOGS])))

    def _log(self, pod: Object, status: Object, deadline: float) -> tuple[str, str] | None:
        if time.monotonic() > deadline:
            self.gaps["some logs"] = f"They took more than {LOG_SECONDS} seconds."
            return None
        path = "/api/v1/namespaces/{namespace}/pods/{name}/log".format(**pod["metadata"])
        query = {"container": status["name"], "tailLines": LOG_LINES, "limitBytes": LOG_BYTES}
        earlier = None
        try:
            if has_restarted(status):
                earlier = _unless_refused(lambda: self.api.text("GET", path, **query, previous="true"))
            text = self.api.text("GET", path, **query)
        except ClusterError as error:
            if error.status != 404:
                self._note("logs" if error.status == 403 else "some logs", error)
            return None
        return log_key(pod, status), redact(f"{earlier or ''}\n{text}", self.secrets).strip()


def component(pod: Object) -> str | None:
    """A key of stack_pods.NAMES, also for the pods that only DRA has."""
    by_name = (part for part, pattern in DRA_PARTS.items() if re.match(pattern, pod["metadata"]["name"]))
    return stack_pods.component(pod) or next(by_name, None)


def component_of_set(daemon_set: Object) -> str | None:
    template = daemon_set["spec"]["template"]
    metadata = {"name": daemon_set["metadata"]["name"], "labels": template["metadata"].get("labels", {})}
    return component({"metadata": metadata, "spec": template["spec"]})


def telling(pods: list[Object], nodes: list[Object]) -> list[tuple[Object, Object]]:
    """The pods and container statuses whose logs are read. Those of the parts that the others wait for come first."""
    short = _short_of_gpus(nodes)
    # Each request to a kubelet that is down would wait for its timeout.
    down = {node["metadata"]["name"] for node in nodes if node["status"].get("conditions")}
    down -= {node["name"] for node in map(project_node, nodes) if node["ready"]}
    order = ["operator", *stack_pods.NAMES, None]
    return [
        (pod, status)
        for pod in sorted(filter(_is_of_interest, pods), key=lambda pod: order.index(component(pod)))
        if pod["spec"].get("nodeName") not in down
        for status in _telling_containers(pod, short)
    ]


def log_key(pod: Object, status: Object) -> str:
    return f"{pod['metadata'].get('namespace', 'default')}/{pod['metadata']['name']}/{status['name']}"


def has_restarted(status: Object) -> bool:
    """A container that has just started again has not yet come to its error."""
    return bool(status["state"].get("running")) and _has_ended_once(status) and status.get("ready") in (False, "false")


def _has_ended_once(status: Object) -> bool:
    # In a saved object, every scalar is text.
    return str(status.get("restartCount", 0)) != "0"


def _unless_refused(read: Callable[[], T]) -> T | None:
    try:
        return read()
    except ClusterError as error:
        if error.status is None:
            raise
        return None


def _is_of_interest(pod: Object) -> bool:
    if component(pod):
        return True
    has_ended = pod["status"].get("phase") == "Failed"
    return bool(stack_pods.gpu_resources(pod)) and not stack_pods.is_well(pod) and not has_ended


def _short_of_gpus(nodes: list[Object]) -> set[str]:
    """A plugin may run on every node, also where it has nothing to find."""
    projected = [project_node(node) for node in nodes]
    is_unknown = not any(map(shows_gpu, projected))
    return {
        found["name"]
        for node, found in zip(nodes, projected, strict=True)
        if (not found["allocatable"] and (is_unknown or shows_gpu(found)))
        or node["status"].get("allocatable", {}).get(GPU) != node["status"].get("capacity", {}).get(GPU)
    }


def _telling_containers(pod: Object, short: set[str]) -> list[Object]:
    """Those that are stuck after having run. The operator and the plugin also log errors while they are Ready."""
    part, is_short = component(pod), pod["spec"].get("nodeName") in short
    if not stack_pods.is_well(pod):
        statuses = stack_pods.stuck_containers(pod)
    elif part == "operator" or (part in ("device-plugin", "dra-driver") and is_short):
        statuses = pod["status"].get("containerStatuses", [])
    else:
        return []
    # A workload's log is its owner's business, unless it keeps crashing.
    return [
        found
        for found in statuses
        if _has_ended_once(found) or (part and found.get("state") and not found["state"].get("waiting"))
    ]
