"""What is wrong with a node that should be finished."""

from __future__ import annotations

from collections.abc import Iterator

from . import fabric
from .facts import Module, NodeFacts
from .node import NodePlan


def _describe(module: Module) -> str:
    return f"{module['version']} ({module['kernel_module']})"


def _quote(log: str | None) -> str:
    return f"\n{log}" if log else ""


def driver_problems(facts: NodeFacts, plan: NodePlan) -> Iterator[str]:
    driver, kernel = facts["driver"], facts["kernel"]
    is_ours = plan.driver["source"] == "host"
    fix = "Run site.yml again." if is_ours else "Repair the preinstalled driver."
    if plan.driver["source"] == "operator":
        if driver["rivals_loaded"] and kernel["can_load_modules"]:
            yield f"{driver['rivals_loaded'][0]} is still loaded. Find what loads it at boot."
        return
    required = kernel["targets"] if is_ours else set(kernel["targets"]) & {kernel["running"]}
    if lacking := [name for name in required if not driver["built"][name]]:
        yield f"No NVIDIA module is installed for kernel {' or '.join(lacking)}. {fix}{_quote(driver['build_log'])}"
    if not driver["smi"]["path"]:
        yield f"nvidia-smi is not installed, and the operator finds a host driver by it. {fix}"
    loaded, installed = driver["loaded"], driver["built"].get(kernel["running"])
    if not loaded:
        if kernel["can_load_modules"] and not lacking:
            cause = f": {driver['rivals_loaded'][0]} holds the GPUs" if driver["rivals_loaded"] else ""
            yield f"The NVIDIA module is not loaded{cause}. See why with: modprobe nvidia{_quote(driver['kernel_log'])}"
    elif installed and loaded != installed:
        yield f"Driver {_describe(loaded)} is loaded, but {_describe(installed)} is installed. Reboot the node."
    elif driver["smi"]["path"] and not driver["smi"]["gpus"] and "mismatch" not in (driver["smi"]["error"] or ""):
        said = _quote(driver["smi"]["error"]) + _quote(driver["kernel_log"])
        yield f"Driver {_describe(loaded)} is loaded, but no usable GPU answers. See the NVRM lines in dmesg.{said}"
    elif driver["smi"]["error"]:
        yield f"nvidia-smi fails. See the NVRM lines in dmesg.{_quote(driver['smi']['error'])}"
    elif driver["smi"]["path"] and driver["smi"]["gpus"] != len(plan.gpus):
        yield f"The driver sees {driver['smi']['gpus']} of {len(plan.gpus)} GPUs. See the NVRM lines in dmesg."
    elif is_ours and not driver["persistence"]["active"] and driver["persistence"]["enablement"] != "masked":
        yield f"nvidia-persistenced is not running. {fix}{_quote(driver['persistence']['log'])}"
    else:
        yield from fabric.problems(facts["fabric"])
