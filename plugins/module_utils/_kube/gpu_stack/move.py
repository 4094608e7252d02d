"""Opt one node out of the operator's driver and toolkit, or in, and keep the move's record on its Node."""

from __future__ import annotations

import time
from typing import Any

from ..api.client import Api, Object
from ..api.errors import ClusterError
from ..nodes.tenants import UNFINISHED_PODS, pod_name

RECORD = "gpufleet.nvidia/move"
POLL_SECONDS = 1
# By the end of the deploy label that selects them.
POD_LABELS = {
    "driver": {("app.kubernetes.io/component", "nvidia-driver"), ("app", "nvidia-driver-daemonset")},
    "container-toolkit": {("app", "nvidia-container-toolkit-daemonset")},
}


def mark(api: Api, name: str, labels: dict[str, str], record: str | None, dry_run: bool) -> dict[str, Any]:
    """In one patch, so that no node is opted out without the record that says why."""
    path = f"/api/v1/nodes/{name}"
    found = api.call("GET", path)["metadata"]
    wanted: dict[str, dict[str, Any]] = {"labels": labels, "annotations": {RECORD: record}}
    before = {kind: {key: found.get(kind, {}).get(key) for key in entries} for kind, entries in wanted.items()}
    if before != wanted and not dry_run:
        api.patch(path, {"metadata": wanted})
    return {"changed": before != wanted, "diff": {"before": before, "after": wanted}}


def _is_selected(pod: Object, labels: list[str]) -> bool:
    marks = {mark for label in labels for mark in POD_LABELS[label.rsplit(".", 1)[1]]}
    return bool(marks & pod["metadata"].get("labels", {}).items())


def wait_until_left(api: Api, name: str, labels: list[str], timeout: int) -> None:
    """A toolkit pod undoes its runtime settings while it terminates, so only one that is gone will do."""
    deadline = time.monotonic() + timeout
    while True:
        pods = api.items("/api/v1/pods", fieldSelector=f"spec.nodeName={name},{UNFINISHED_PODS}")
        if not (staying := [pod_name(pod) for pod in pods if _is_selected(pod, labels)]):
            return
        if time.monotonic() > deadline:
            message = f"The operator's pods had not left {name} after {timeout} seconds: {', '.join(staying)}."
            raise ClusterError(
                "not_ready", message, "See why with `kubectl describe pod`, or raise gpu_verify_timeout."
            )
        time.sleep(POLL_SECONDS)
