"""The snapshot, from gpu_doctor_file or from the cluster."""

from __future__ import annotations

from dataclasses import replace
from pathlib import Path
from typing import Any

from ....module_utils._kube.examination import RIGHTS, Examination
from ..._model.findings import Blocked, Finding
from ..._saved import reader
from ..._saved.shapes import slim
from ..._settings.settings import Settings
from ..kube import Kube
from ..runner import Runner
from .form import FORM
from .snapshot import Snapshot


def of_cluster(seen: dict[str, Any]) -> Snapshot:
    objects = [slim(found, found["kind"], found["kind"], FORM) for found in seen["objects"]]
    return Snapshot(objects, seen)


def read(runner: Runner, settings: Settings, nodes_only: bool = False) -> tuple[Snapshot, str | None]:
    """With the API server's address. Raises Blocked."""
    if settings.doctor.file:
        return Snapshot(reader.read(Path(settings.doctor.file), FORM)), None
    try:
        with Kube(runner, settings).api("Read the cluster") as api:
            found = Examination(api, [settings.operator_namespace, settings.device_plugin_namespace])
            seen = {"objects": found.nodes()} if nodes_only else found.everything()
    except Blocked as error:
        raise Blocked(*map(_with_advice, error.findings)) from error
    return of_cluster(seen), api.server


def _with_advice(problem: Finding) -> Finding:
    fix = RIGHTS if problem.code == "cluster_denied" else problem.fix
    code = "cluster_error" if problem.code == "lookup_failed" else problem.code
    return replace(problem, code=code, fix=f"{fix} Or name a saved state in gpu_doctor_file.")
