"""The NVLink fabric of a host with switches."""

import os
import re
from typing import Any, Dict, List, Optional

from ..shell import run
from ..system import operating_system
from .driver import OPERATOR_DRIVER_ROOT

UNIT = "nvidia-fabricmanager.service"
# NVLSM reaches the switches through it.
UMAD = "ib_umad"


def facts(kind: Optional[str], kernels: List[str], smi: Dict[str, Any], systemd: bool) -> Optional[Dict[str, Any]]:
    if not kind:
        return None
    return {
        "kind": kind,
        "manager": operating_system.unit_with_log(UNIT, systemd),
        "gpus": states(_report(smi)),
        "without_umad": [name for name in kernels if kind == "nvlink5" and run(["modinfo", "-k", name, UMAD]).rc],
    }


def _report(smi: Dict[str, Any]) -> str:
    if smi["gpus"]:
        return run([smi["path"], "-q"]).out
    # Without the module, nvidia-smi would load it.
    if os.path.isdir("/sys/module/nvidia") and os.path.exists(OPERATOR_DRIVER_ROOT + "/usr/bin/nvidia-smi"):
        return run(["chroot", OPERATOR_DRIVER_ROOT, "nvidia-smi", "-q"]).out
    return ""


def states(report: str) -> List[Dict[str, str]]:
    """From `nvidia-smi -q`, since --query-gpu=fabric.state is reported to be wrong on some drivers."""
    sections = re.findall(r"(?m)^( +)Fabric *\n((?:\1 +.*\n?)+)", report)
    fields = (dict(re.findall(r"(?m)^ +(State|Status) *: *(.*?) *$", section)) for _indent, section in sections)
    return [{"state": found.get("State", "N/A"), "status": found.get("Status", "N/A")} for found in fields]
