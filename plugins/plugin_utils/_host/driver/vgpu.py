"""A virtual machine's share of a GPU works only with NVIDIA's vGPU guest driver."""

from __future__ import annotations

from ..._model import gpu_ids
from ..._model.chart_values import lookup
from ..._model.facts import NodeFacts
from ..._model.findings import Blocked, Finding
from ..._model.records import Record
from ..._settings.settings import Settings


def _problem(facts: NodeFacts) -> str | None:
    for gpu in facts["gpus"]:
        if gpu_ids.is_vgpu(gpu["device_id"], subsystem := gpu.get("subsystem_id", "")):
            return (
                f"{gpu['address']} is a vGPU ({gpu['device_id']}:{subsystem}), which the data-centre driver cannot run."
            )
    return None


def refuse_host_driver(facts: NodeFacts, record: Record | None) -> None:
    """Unless ours is already there, and works."""
    if (message := _problem(facts)) and not (record and facts["driver"]["smi"]["gpus"]):
        fix = "Install the guest driver from your cloud or hypervisor, and set gpu_driver_source=preinstalled."
        raise Blocked(Finding("vgpu_guest", message, fix))


def warn_of_operators_driver(facts: NodeFacts, settings: Settings) -> list[Finding]:
    """An image's name does not say which driver it has, so a licence is taken as the sign of a guest driver."""
    message = _problem(facts)
    if not message or facts["driver"]["loaded"] or lookup(settings.operator_values, "driver.licensingConfig"):
        return []
    fix = "Name an image with the guest driver, and its driver.licensingConfig, in gpu_operator_values."
    return [Finding("vgpu_guest", message, fix)]
