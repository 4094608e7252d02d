"""The snapshot, from gpu_doctor_file or from the cluster."""

from __future__ import annotations

from dataclasses import replace
from pathlib import Path
from typing import Any

from ..._model.findings import Blocked, Finding
from ..._saved import reader
from ..._saved.shapes import slim
from ..._settings.settings import Settings
from ..runner import Runner
from .form import FORM
from .snapshot import Snapshot


def of_cluster(seen: dict[str, Any]) -> Snapshot:
    objects = [slim(found, found["kind"], found["kind"], FORM) for found in seen["objects"]]
    return Snapshot(objects, {"logs": {}, "crds": [], "gaps": {}, "denied": []} | seen)


def read(runner: Runner, settings: Settings, nodes_only: bool = False) -> tuple[Snapshot, str | None]:
    """With the API server's address. Raises Blocked."""
    if settings.doctor.file:
        return Snapshot(reader.read(Path(settings.doctor.file), FORM)), None
    try:
        seen = runner.look_up(
            "_cluster_examine",
            kubeconfig=settings.kubeconfig,
            context=settings.kube_context,
            namespaces=[settings.operator_namespace, settings.device_plugin_namespace],
            nodes_only=nodes_only,
        )["seen"]
    except Blocked as error:
        raise Blocked(*map(_with_advice, error.findings)) from error
    return of_cluster(seen), seen["server"]


def _with_advice(problem: Finding) -> Finding:
    rights = "Use credentials that may list nodes, pods and events (gpu_kubeconfig, gpu_kube_context)."
    fix = rights if problem.code == "cluster_denied" else problem.fix
    code = "cluster_error" if problem.code == "lookup_failed" else problem.code
    return replace(problem, code=code, fix=f"{fix} Or name a saved state in gpu_doctor_file.")
