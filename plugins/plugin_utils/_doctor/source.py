"""The scene, from gpu_doctor_file or from the cluster."""

from __future__ import annotations

from pathlib import Path
from typing import Any

from .._action import Action
from .._plain import plain
from .._planner import saved_file
from .._planner.findings import Blocked, Finding
from .._planner.saved_shapes import slim
from .._planner.settings import Settings
from .form import FORM
from .scene import Scene


def of_cluster(seen: dict[str, Any]) -> Scene:
    objects = [slim(found, found["kind"], found["kind"], FORM) for found in seen["objects"]]
    return Scene(objects, {"logs": {}, "crds": [], "gaps": {}, "denied": []} | seen)


def read(action: Action, settings: Settings, nodes_only: bool = False) -> tuple[Scene, str | None]:
    """With the API server's address. Raises Blocked."""
    if settings.doctor.file:
        return Scene(saved_file.read(Path(settings.doctor.file), FORM)), None
    connection = {"kubeconfig": settings.kubeconfig, "context": settings.kube_context}
    result = action.module(
        "_cluster_examine",
        namespaces=[settings.operator_namespace, settings.device_plugin_namespace],
        nodes_only=nodes_only,
        **{option: value for option, value in connection.items() if value},
    )
    if "problem" in result:
        problem = plain(result["problem"])
        if problem["code"] == "cluster_denied":
            problem["fix"] = "Use credentials that may list nodes, pods and events (gpu_kubeconfig, gpu_kube_context)."
        raise Blocked(Finding(**problem | {"fix": f"{problem['fix']} Or name a saved state in gpu_doctor_file."}))
    if "seen" not in result:
        raise Blocked(Finding("cluster_error", f"Cannot read the cluster: {result.get('msg')}", "Run again with -vvv."))
    seen = plain(result["seen"])
    return of_cluster(seen), seen["server"]
