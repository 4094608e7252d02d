"""The cluster-wide side of sharing: the MIG strategy, and the configs that nodes choose from by label."""

from __future__ import annotations

import re
from dataclasses import dataclass, replace
from typing import Any

from ....module_utils._kube.api.client import Object
from ....module_utils._kube.gpu_stack import sharing_configs
from ..._model.chart_values import ChartValues, lookup
from ..._model.facts import Cluster
from ..._settings.settings import Settings

# The name alone says what such a config holds. The plugin reads a config again only when the node's label changes.
OUR_CONFIG = re.compile(r"gpufleet-shared-([1-9][0-9]{0,3})")


def our_config(replicas: int) -> str:
    return f"gpufleet-shared-{replicas}"


@dataclass(frozen=True)
class Setup:
    strategy: str
    # The user's own ConfigMap for the plugin, and whether it is made outside the chart.
    plugin_map: str | None
    is_external: bool
    # For each of the user's configs, its replicas if they can be told.
    configs: dict[str, int | None]
    default_config: str | None
    # The user's own ConfigMap for the MIG manager, which replaces the default. Its layouts, if it could be read.
    mig_map: str | None
    layouts: Object | None
    manager_reboots: bool

    def replicas(self, label: str | None) -> int | None:
        name = label or self.default_config
        if ours := OUR_CONFIG.fullmatch(name or ""):
            return int(ours[1])
        return self.configs.get(name) if name else 1


def read(settings: Settings, cluster: Cluster, is_standalone: bool = False, will_apply: bool = True) -> Setup:
    live = cluster["sharing"] or {"values": {}, "maps": {}}
    # Helm replaces all values. Under OLM, and in a run that applies none, the ClusterPolicy's stay.
    stays = not will_apply or (cluster["olm"] or {}).get("is_installed")
    asked = settings.device_plugin_values if is_standalone else settings.operator_values

    def value(path: str) -> Any:
        return lookup(asked, path) or (lookup(live["values"], path) if stays else None)

    def config_map(section: str) -> tuple[str | None, Object | None]:
        name = str(value(f"{section}.name") or "") or None
        if value(f"{section}.create"):
            return name, sharing_configs.summary(value(f"{section}.data"))
        return name, live["maps"].get(name)

    section = "config" if is_standalone else "devicePlugin.config"
    plugin_map, found = config_map(section)
    if is_standalone and not plugin_map:
        found = sharing_configs.summary(value("config.map"))
    configs = found["replicas"] if found else {}
    mig_map, for_mig = config_map("migManager.config")
    # Before v26.3.0 the ClusterPolicy's CRD fills that name in.
    if mig_map == sharing_configs.DEFAULT_MIG_MAP and not value("migManager.config.create"):
        mig_map = None
    env = value("migManager.env")
    return Setup(
        strategy=str(value("migStrategy") or "none") if is_standalone else str(value("mig.strategy") or "single"),
        plugin_map=plugin_map,
        is_external=bool(plugin_map and not value(f"{section}.create")),
        configs=configs,
        default_config=str(value(f"{section}.default") or "") or (_fallback(asked, configs) if is_standalone else None),
        mig_map=mig_map,
        layouts=for_mig["layouts"] if mig_map and for_mig else None,
        manager_reboots=isinstance(env, list) and {"name": "WITH_REBOOT", "value": "true"} in env,
    )


def running(settings: Settings, cluster: Cluster) -> Setup:
    """What the operator has before the run."""
    return read(replace(settings, operator_values={}), cluster, will_apply=False)


def _fallback(values: ChartValues, configs: dict[str, int | None]) -> str | None:
    """What the standalone chart gives a node without the label. The operator gives it no config."""
    strategies = str(lookup(values, "config.fallbackStrategies", "named single"))
    if "named" in strategies and "default" in configs:
        return "default"
    return next(iter(configs)) if "single" in strategies and len(configs) == 1 else None
