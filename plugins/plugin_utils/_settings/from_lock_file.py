"""The settings that follow from a lock file, or from being an export."""

from __future__ import annotations

from dataclasses import replace
from pathlib import Path
from typing import Any

from .._model import lock_file
from .._model.findings import Blocked, Finding
from . import mirror_places
from .mirror import MirrorSettings

SETTINGS_OF_CHARTS = {"gpu-operator": "operator", "nvidia-device-plugin": "device_plugin"}
EXPORT_AGAIN = "Export with this site's nodes and settings, and import that."


def for_mirror(values: dict[str, Any]) -> dict[str, Any]:
    """An export reads the originals and needs their digests. It reboots nothing."""
    if values["mirror"].action != "export":
        return {}
    mirror = replace(values["mirror"], lock_file=None)
    return {"mirror": mirror, "image_check": "strict", "allow_reboot": True}


def for_site(values: dict[str, Any], default_sample: str) -> dict[str, Any]:
    """Raises Blocked."""
    mirror: MirrorSettings = values["mirror"]
    derived: dict[str, Any] = {"mirror": replace(mirror, action=None)}
    if not mirror.lock_file:
        return derived
    locked = lock_file.read(Path(mirror.lock_file))
    # Only a registry can say that a tag has moved.
    derived["image_check"] = "strict"
    if not (locked.images or locked.charts):
        return derived
    if not mirror.registry:
        message = "gpu_mirror_lock_file is set, and gpu_mirror_registry is not."
        raise Blocked(Finding("bad_setting", message, "Name the registry that the images were copied to."))
    derived["registry_mirrors"] = values["registry_mirrors"] | mirror_places.rules(locked, mirror.registry)
    if locked.verify_image and values["verify_image"] == default_sample:
        derived["verify_image"] = locked.verify_image
    for chart in (chart for chart in locked.charts if chart.name in SETTINGS_OF_CHARTS):
        name = SETTINGS_OF_CHARTS[chart.name]
        if (asked := values[f"{name}_version"]) and asked.lstrip("v") != chart.version.lstrip("v"):
            message = f"gpu_{name}_version is {asked}, and {mirror.lock_file} has {chart.name} {chart.version}."
            raise Blocked(Finding("not_locked", message, f"Unset it. Or: {EXPORT_AGAIN}"))
        derived |= {
            f"{name}_chart": mirror_places.chart_source(chart, mirror.registry),
            f"{name}_version": chart.version,
        }
    return derived
