"""Pods that run once, each on its node: the CUDA sample, a reading of the GPUs' health, or a burn-in."""

from __future__ import annotations

import math
import time
import uuid
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

from ..api.client import Api, Object, Selection
from ..api.errors import ClusterError, Tolerating
from ..api.patient_api import Wait
from ..nodes import pod_trouble
from ..nodes.drain_rules import SAMPLE_LABEL
from . import slices

MOST_LOG_BYTES = 8 * 1024 * 1024
DELETED_AT_ONCE = 4


@dataclass(frozen=True)
class Job:
    node: str
    container: Object
    pull_secrets: list[str]
    # A device plugin's resource or a DeviceClass, and how many of it.
    gpus: tuple[str, int] | None = None
    runtime_class: str | None = None
    # By name.
    volumes: dict[str, Object] | None = None
    # The resources that bring in the adapters.
    rdma: tuple[str, ...] = ()

    @property
    def is_claiming(self) -> bool:
        return bool(self.gpus and self.gpus[0] in slices.CLASSES.values())

    def pod(self, seconds: int) -> Object:
        on_node = {"matchFields": [{"key": "metadata.name", "operator": "In", "values": [self.node]}]}
        spec: Object = {
            "restartPolicy": "Never",
            # Should this run be killed, the pod still gives its GPUs back.
            "activeDeadlineSeconds": seconds + 30,
            "automountServiceAccountToken": False,
            "imagePullSecrets": [{"name": name} for name in self.pull_secrets],
            # Through the scheduler, since that is part of what is being verified.
            "affinity": {
                "nodeAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": {"nodeSelectorTerms": [on_node]}}
            },
            "tolerations": [{"operator": "Exists"}],
            "volumes": [{"name": name, **source} for name, source in (self.volumes or {}).items()],
        }
        resources: Object = {}
        if self.is_claiming:
            # CDI alone brings in a claimed GPU.
            spec["resourceClaims"] = [{"name": "gpu", "resourceClaimName": f"gpufleet-verify-{uuid.uuid4().hex[:12]}"}]
            resources = {"claims": [{"name": "gpu"}]}
        elif self.gpus:
            spec["runtimeClassName"], resources = self.runtime_class, {"limits": {self.gpus[0]: str(self.gpus[1])}}
        if self.rdma:
            # RoCE takes its addresses from the host's interfaces.
            spec["hostNetwork"] = True
            resources.setdefault("limits", {}).update(dict.fromkeys(self.rdma, "1"))
        spec["containers"] = [self.container | {"resources": resources}]
        metadata = {"generateName": "gpufleet-verify-", "labels": {SAMPLE_LABEL: "true"}}
        return {"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": spec}


@dataclass(frozen=True)
class End:
    # Empty if it has succeeded.
    trouble: str = ""
    log: str = ""
    # Its program was still at work when the time was up.
    is_late: bool = False


def _claim(api: Api, pod: Object, device_class: str, count: int) -> None:
    """After its pod, which owns it: Kubernetes then frees the GPU as the pod ends, and deletes the claim with it."""
    owner = {"apiVersion": "v1", "kind": "Pod"} | {key: pod["metadata"][key] for key in ("name", "uid")}
    name = pod["spec"]["resourceClaims"][0]["resourceClaimName"]
    request = {"name": "gpu", "exactly": {"deviceClassName": device_class, "count": count}}
    claim = {
        "metadata": {"name": name, "labels": {SAMPLE_LABEL: "true"}, "ownerReferences": [owner]},
        "spec": {"devices": {"requests": [request]}},
    }
    try:
        # A client that outlasts an outage may send it twice.
        with Tolerating(409):
            api.call("POST", f"{slices.API}/namespaces/{pod['metadata']['namespace']}/resourceclaims", claim)
    except ClusterError as error:
        raise ClusterError(error.code, error.message, slices.FIX if error.status == 403 else error.fix) from error


def _finds_no_room(pod: Object | None) -> bool:
    conditions = pod["status"].get("conditions", []) if pod else []
    return any(found["type"] == "PodScheduled" and found["status"] == "False" for found in conditions)


def _end(api: Api, pod: Object, is_over: bool, with_log: bool) -> End | None:
    phase = pod["status"]["phase"]
    if phase not in ("Succeeded", "Failed") and not is_over:
        is_final = pod_trouble.cannot_pull(pod) and (found := pod_trouble.explain(api, pod)).is_final
        return End(found.text) if is_final else None
    trouble, log = "" if phase == "Succeeded" else pod_trouble.explain(api, pod).text, ""
    if with_log and phase != "Pending":
        path = "/api/v1/namespaces/{namespace}/pods/{name}/log".format(**pod["metadata"])
        # A pod that the kubelet has rejected has none.
        with Tolerating(400):
            log = api.text("GET", path, limitBytes=MOST_LOG_BYTES)
    return End(trouble, log, phase == "Running")


def run(
    api: Api,
    namespace: str,
    jobs: Iterable[Job],
    timeout: int,
    with_logs: bool = False,
    excused: Callable[[list[str]], Iterable[str]] | None = None,
) -> dict[str, End]:
    """By node, but for those that find no room and are then `excused`. No pod is left behind."""
    collection, deadline = f"/api/v1/namespaces/{namespace}/pods", time.monotonic() + timeout
    names, ends, dropped = dict[str, str](), dict[str, End](), set[str]()
    try:
        for job in jobs:
            made = api.call("POST", collection, job.pod(timeout))
            names[job.node] = made["metadata"]["name"]
            if job.gpus and job.is_claiming:
                _claim(api, made, *job.gpus)
        wait, only = Wait(patience=math.inf), f"metadata.name={min(names.values())}" if len(names) == 1 else ""
        pods = Selection(collection, only, SAMPLE_LABEL)
        while waiting := names.keys() - ends.keys() - dropped:
            # Each look lists every such pod.
            if len(names) > 1:
                time.sleep(min(max(len(names) / 100, wait.seconds / 60, 0.25), 5))
            live = {pod["metadata"]["name"]: pod for pod in pods.read(api)}
            if excused:
                dropped.update(excused([node for node in waiting if _finds_no_room(live.get(names[node]))]))
            for node in waiting - dropped:
                if not (pod := live.get(names[node])):
                    ends[node] = End(f"pod {names[node]} for {node} was deleted before it finished")
                elif found := _end(api, pod, time.monotonic() > deadline, with_logs):
                    ends[node] = found
            if only and not (ends or dropped):
                wait.goes_on("", api, pods)
    finally:
        with ThreadPoolExecutor(DELETED_AT_ONCE) as pool:
            list(pool.map(api.delete, [f"{collection}/{name}" for name in names.values()]))
    return ends
