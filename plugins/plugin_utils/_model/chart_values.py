"""The values that the plan computes, and the user's values on top of them."""

from __future__ import annotations

from typing import Any

from .findings import Finding

# Their shape is the chart's, and the user's.
ChartValues = dict[str, Any]


def merge(base: ChartValues, over: ChartValues) -> ChartValues:
    """Mappings are merged, and lists are appended."""
    merged = base | over
    for key, value in over.items():
        if isinstance(value, dict) and isinstance(base.get(key), dict):
            merged[key] = merge(base[key], value)
        elif isinstance(value, list) and isinstance(base.get(key), list):
            merged[key] = base[key] + value
    return merged


def lookup(values: ChartValues, path: str, absent: Any = None) -> Any:
    found: Any = values
    for key in path.split("."):
        if not isinstance(found, dict):
            return None
        if key not in found:
            return absent
        found = found[key]
    return found


def conflicts(asked: ChartValues, computed: ChartValues, has_host_toolkit: bool) -> list[Finding]:
    """The user's values that would defeat the plan."""
    reasons = {
        "driver.enabled": "Choose who supplies the driver with gpu_driver_source.",
        "toolkit.enabled": "The toolkit follows gpu_driver_source.",
        "cdi.enabled": "CDI needs containerd 1.7 or later on every GPU node, and one owner for all their toolkits.",
        "driver.version": "gpu_driver_version already sets it.",
        "nfd.enabled": "The cluster already has Node Feature Discovery, and two of them undo each other's labels.",
        "hostPaths.driverInstallDir": "That is where Talos keeps the driver.",
    }
    rules = [(path, lookup(computed, path), why) for path, why in reasons.items() if lookup(computed, path) is not None]
    rules.append(("devicePlugin.enabled", True, "No GPU is allocatable without it."))
    if lookup(computed, "devicePlugin.config"):
        why = "gpu_sharing_replicas needs the chart to make that ConfigMap."
        rules += [
            (path, lookup(computed, path), why) for path in ("devicePlugin.config.create", "devicePlugin.config.name")
        ]
    if has_host_toolkit:
        rules.append(("operator.runtimeClass", "nvidia", "That is the hosts' handler."))
    return [
        Finding("values_conflict", f"gpu_operator_values sets {path} to {found!r}, not {value!r}.", f"Remove it. {why}")
        for path, value, why in rules
        if (found := lookup(asked, path, value)) != value
    ]
