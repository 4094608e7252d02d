"""The settings that follow from a lock file, or from being an export."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from .._model import lock_file
from .._model.findings import Blocked, Finding
from . import certificates, mirror_places
from .mirror import MirrorSettings
from .values import Values

SETTINGS_OF_CHARTS = {"gpu-operator": "operator", "nvidia-device-plugin": "device_plugin"}
EXPORT_AGAIN = "Export with this site's nodes and settings, and import that."


def for_mirror(values: Values) -> Values:
    """An export reads the originals and needs their digests. It reboots nothing."""
    if values["mirror"].action != "export":
        return {}
    mirror = replace(values["mirror"], lock_file=None)
    return {"mirror": mirror, "image_check": "strict", "allow_reboot": True}


def for_site(values: Values, default_sample: str) -> Values:
    """Raises Blocked."""
    mirror: MirrorSettings = values["mirror"]
    derived: Values = {"mirror": replace(mirror, action=None)}
    if not mirror.lock_file:
        return derived
    locked = lock_file.read(Path(mirror.lock_file))
    # Only a registry can say that a tag has moved.
    derived["image_check"] = "strict"
    if locked.images or locked.charts:
        derived |= _from_mirror(values, locked, default_sample)
    untrusted = tuple(_untrusted(values | derived))
    return derived | {"mirror": replace(mirror, action=None, lock=locked, untrusted=untrusted)}


def _untrusted(values: Values) -> Iterator[str]:
    for host in sorted({target.split("/")[0] for target in values["registry_mirrors"].values()}):
        if path := values["registries"].get(host, {}).get("ca_file"):
            with suppress(Blocked):
                if certificates.read([path]).keys() & values["network"].certificates.keys():
                    continue
            yield host


def _from_mirror(values: Values, locked: lock_file.Lock, default_sample: str) -> Values:
    mirror, derived = values["mirror"], Values()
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
