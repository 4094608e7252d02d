"""Chart values as OLM takes them: a part of the ClusterPolicy, and the Subscription's config. Pure.

They follow templates/clusterpolicy.yaml and templates/operator.yaml of the chart, v23.9.0 to v26.7.0.
"""

from __future__ import annotations

import copy
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any

from ..api.client import Object

# The chart hands these to the ClusterPolicy under the same name.
SECTIONS = (
    *("ccManager", "cdi", "daemonsets", "dcgm", "dcgmExporter", "devicePlugin", "driver", "gdrcopy", "gds", "gfd"),
    *("hostPaths", "kataManager", "kataSandboxDevicePlugin", "mig", "migManager", "nodeStatusExporter", "psa"),
    *("sandboxDevicePlugin", "sandboxWorkloads", "toolkit", "validator", "vfioManager", "vgpuDeviceManager"),
    "vgpuManager",
)
OPERATOR_IN_POLICY = ("defaultRuntime", "initContainer", "metrics", "runtimeClass", "use_ocp_driver_toolkit")
# SubscriptionConfig in operator-framework/api.
OPERATOR_IN_CONFIG = {
    "affinity": dict,
    "annotations": dict,
    "env": list,
    "nodeSelector": dict,
    "resources": dict,
    "tolerations": list,
}
RENAMED = {
    "driver.nvidiaDriverCRD.enabled": "driver.useNvidiaDriverCRD",
    "driver.upgradePolicy.gpuPodDeletion": "driver.upgradePolicy.podDeletion",
}
# With these values the chart does what happens under OLM anyway.
AS_OLM_DOES: dict[str, tuple[Any, ...]] = {
    "clusterPolicy.deployCR": (True,),
    "driver.nvidiaDriverCRD.deployDefaultCR": (False,),
    "extraObjects": ([],),
    "gpuCluster.deployCR": (False,),
    "nfd.enabled": (False,),
    "nfd.nodefeaturerules": (False,),
    "operator.cleanupCRD": (False,),
    "operator.upgradeCRD": (False, True),
    "platform.openshift": (True,),
    **{f"{section}.config.create": (False,) for section in ("dcgmExporter", "devicePlugin", "migManager")},
}
# Inside a section, but for another of the chart's objects.
CHART_ONLY = (
    "driver.nvidiaDriverCRD",
    *(f"{name}.config.{key}" for name in ("dcgmExporter", "devicePlugin", "migManager") for key in ("create", "data")),
)
ABSENT = object()


@dataclass(frozen=True)
class Translation:
    spec: Object
    config: Object
    # The paths of the values that OLM has no place for.
    homeless: list[str]
    # What is wrong with values that do have one.
    faults: list[str]


def section_at(values: Any, keys: Iterable[str]) -> Object:
    """The mapping itself, to be edited. An empty one if there is none."""
    for key in keys:
        values = values.get(key) if isinstance(values, dict) else None
    return values if isinstance(values, dict) else {}


def _parent(values: Object, path: str) -> tuple[Object, str]:
    *keys, last = path.split(".")
    return section_at(values, keys), last


def _take(values: Object, path: str) -> Any:
    parent, key = _parent(values, path)
    return parent.pop(key, ABSENT)


def _leaves(value: Any, path: str) -> Iterator[str]:
    if isinstance(value, dict):
        for key, item in value.items():
            yield from _leaves(item, f"{path}.{key}".lstrip("."))
    elif value is not None and value is not ABSENT:
        yield path


def _quote_numbers(values: Object) -> None:
    """The chart quotes these, so that a driver's branch may be written as a number."""
    for parent in (values, *(item for item in values.values() if isinstance(item, dict))):
        if type(parent.get("version")) in (int, float):
            parent["version"] = str(parent["version"])


def translate(values: Object) -> Translation:
    rest = copy.deepcopy(values)
    for path, harmless in AS_OLM_DOES.items():
        parent, key = _parent(rest, path)
        if parent.get(key, ABSENT) in harmless:
            del parent[key]
    for old, new in RENAMED.items():
        if (value := _take(rest, old)) is not ABSENT:
            parent, key = _parent(rest, new)
            parent[key] = value
    homeless = [leaf for path in CHART_ONLY for leaf in _leaves(_take(rest, path), path)]

    given = {key: rest.pop(key) for key in SECTIONS if key in rest}
    faults = [f"{key} must be a mapping" for key, value in given.items() if not isinstance(value, dict)]
    spec = {key: value for key, value in given.items() if isinstance(value, dict)}
    for section in spec.values():
        _quote_numbers(section)
    rolling, key = _parent(spec, "daemonsets.rollingUpdate.maxUnavailable")
    if isinstance(rolling.get(key), int) and not isinstance(rolling[key], bool):
        rolling[key] = str(rolling[key])

    operator = section_at(rest, ["operator"])
    spec["operator"] = {key: operator.pop(key) for key in OPERATOR_IN_POLICY if key in operator}
    config = {key: operator.pop(key) for key in OPERATOR_IN_CONFIG if key in operator}
    faults += _config_faults(config)
    return Translation(spec, config, homeless + list(_leaves(rest, "")), faults)


def _config_faults(config: Object) -> Iterator[str]:
    for key, value in config.items():
        kind = OPERATOR_IN_CONFIG[key]
        if value is None:
            continue
        if not isinstance(value, kind) or (kind is list and not all(isinstance(item, dict) for item in value)):
            yield f"operator.{key} must be {'a mapping' if kind is dict else 'a list of mappings'}"
        elif key == "env" and not all(
            isinstance(item.get("name"), str) and isinstance(item.get("value", ""), str) for item in config[key]
        ):
            yield "each name and value in operator.env must be a string"


def laid_over(base: Object, over: Object) -> Object:
    """As Helm does it: a list replaces a list, and null removes."""
    merged = copy.deepcopy(base)
    for key, value in over.items():
        if value is None:
            merged.pop(key, None)
        elif isinstance(value, dict):
            merged[key] = laid_over(merged[key] if isinstance(merged.get(key), dict) else {}, value)
        else:
            merged[key] = value
    return merged
