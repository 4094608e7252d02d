"""What may not work once the driver is as planned, and the settings that would do nothing."""

from __future__ import annotations

from collections.abc import Iterator

from ....module_utils._shared.versions import numbers
from ..._model import hardware
from ..._model.facts import Module, NodeFacts
from ..._model.findings import Finding
from ..._model.records import Record
from ..._settings.settings import Settings
from . import coherent_memory, vgpu

TRY_ONE = "Try it on one node first, with --limit, or upgrade gpufleet.nvidia."


def of_driver(
    facts: NodeFacts, settings: Settings, gpus: list[str], record: Record | None, driver: dict[str, str | None]
) -> Iterator[Finding]:
    yield from coherent_memory.warnings(facts, settings, gpus, record, driver)
    if driver["source"] == "preinstalled":
        return
    if driver["source"] == "operator":
        yield from vgpu.warn_of_operators_driver(facts, settings)
    if unlisted := sorted(set(filter(hardware.is_unlisted, gpus))):
        message = f"This release does not know the GPU {' or '.join(unlisted)}, and applies the rules of the newest."
        fix = "If the driver does not find it, choose the driver that NVIDIA names for it, with gpu_driver_version."
        yield Finding("gpu_untested", message, fix)
    if (branch := numbers(driver["version"] or driver["branch"] or "")[:1]) > (hardware.NEWEST_BRANCH,):
        message = (
            f"Driver branch {branch[0]} is newer than this release, and gets the rules of {hardware.NEWEST_BRANCH}."
        )
        yield Finding("driver_untested", message, TRY_ONE)


def ignored_version(settings: Settings, found: str | None) -> list[Finding]:
    asked = settings.driver_version or settings.driver_branch
    if not asked or f"{found}.".startswith(f"{asked}."):
        return []
    message = f"Driver {asked} was asked for, but the preinstalled {found} is left alone."
    return [Finding("version_ignored", message, "Set gpu_driver_source=host to replace it.")]


def ignored_settings(settings: Settings, source: str, found: Module | None) -> Iterator[Finding]:
    if source != "host" and settings.driver_module_options:
        message = (
            f"gpu_driver_module_options applies only to a driver that this collection installs, not to source {source}."
        )
        fix = "Use driver.kernelModuleConfig in gpu_operator_values." if source == "operator" else "Set them yourself."
        yield Finding("options_ignored", message, fix)
    asked = settings.driver_kernel_module
    if source == "preinstalled" and found and asked not in ("auto", found["kernel_module"]):
        message = f"gpu_driver_kernel_module is {asked}, but the preinstalled {found['kernel_module']} driver stays."
        yield Finding("options_ignored", message, "Set gpu_driver_source=host to replace it.")
    if source != "host" and settings.driver_package_source != "auto":
        message = f"gpu_driver_package_source has no effect on a node whose driver source is {source}."
        yield Finding("options_ignored", message, "Unset it for these nodes.")
