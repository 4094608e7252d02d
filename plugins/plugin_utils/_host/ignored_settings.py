"""A host's settings that would do nothing, because someone else supplies its driver or toolkit."""

from __future__ import annotations

from collections.abc import Iterator

from .._model.facts import Module
from .._model.findings import Finding
from .._settings.settings import Settings


def of_driver(settings: Settings, source: str, found: Module | None) -> Iterator[Finding]:
    asked = settings.driver_kernel_module
    if source == "preinstalled" and found and asked not in ("auto", found["kernel_module"]):
        message = f"gpu_driver_kernel_module is {asked}, but the preinstalled {found['kernel_module']} driver stays."
        yield Finding("options_ignored", message, "Set gpu_driver_source=host to replace it.")
    if source != "host" and settings.driver_package_source != "auto":
        message = f"gpu_driver_package_source has no effect on a node whose driver source is {source}."
        yield Finding("options_ignored", message, "Unset it for these nodes.")


def of_toolkit(settings: Settings, source: str) -> Iterator[Finding]:
    if source != "operator":
        return
    for name, value, fix in (
        ("gpu_toolkit_version", settings.toolkit_version, "Use toolkit.version in gpu_operator_values."),
        ("gpu_runtime_default", settings.runtime_default, "That toolkit is set by toolkit.env in gpu_operator_values."),
    ):
        if value:
            yield Finding("options_ignored", f"{name} has no effect where the operator runs the toolkit.", fix)
