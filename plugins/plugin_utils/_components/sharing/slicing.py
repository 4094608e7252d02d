"""Time-slicing: a config of the device plugin for each number of replicas, and the label that chooses it."""

from __future__ import annotations

import json

from ....module_utils._kube.gpu_stack.sharing_configs import PLUGIN_LABEL
from ....module_utils._kube.nodes.projection import GPU
from ..._model.chart_values import ChartValues
from ..._model.facts import Cluster
from ..._model.findings import Finding
from ..._model.node_plan import NodePlan
from ..._settings.settings import Settings
from ..olm.choice import is_olm
from ..release_spec import DEVICE_PLUGIN, GpuRelease, labelling
from . import setup
from .setup import OUR_CONFIG, Setup

CONFIG_MAP = "gpufleet-device-plugin"


def config_text(replicas: int) -> str:
    """The plugin refuses fewer than two replicas."""
    sharing = {"sharing": {"timeSlicing": {"resources": [{"name": GPU, "replicas": replicas}]}}}
    return json.dumps({"version": "v1", **(sharing if replicas > 1 else {})})


def label_for(replicas: int | None, present: str | None, found: Setup) -> str | None:
    if replicas is None:
        return present
    is_ours = OUR_CONFIG.fullmatch(present or "")
    if replicas == 1 and found.replicas(None if is_ours else present) == 1:
        return None if is_ours else present
    return setup.our_config(replicas)


def plan(result: GpuRelease, settings: Settings, cluster: Cluster, joined: list[NodePlan]) -> None:
    is_standalone = result.component == DEVICE_PLUGIN
    found = setup.read(settings, cluster, is_standalone)
    labels = {name: node["labels"].get(PLUGIN_LABEL) for name, node in cluster["nodes"].items()}
    changes: dict[str | None, list[str]] = {}
    for node in joined:
        present = labels[node.name]
        labels[node.name] = label_for(node.sharing.get("replicas"), present, found)
        if labels[node.name] != present:
            changes.setdefault(labels[node.name], []).append(node.name)
            result.warnings += _displaced(present or found.default_config, labels[node.name], node.name)
    for label, names in changes.items():
        result.steps.append(labelling(PLUGIN_LABEL, label, names))
        result.labels_after |= {f"nodes/{name}": {PLUGIN_LABEL: label} for name in names}
    # Their own runs label these, but every run must give the chart the same configs.
    for node in (node for node in result.bystanders if node.sharing.get("replicas")):
        labels[node.name] = label_for(node.sharing.get("replicas"), labels[node.name], found)

    # None is ever dropped: a node outside this run, or another run, may be about to use it.
    kept = (name for summary in (cluster["sharing"] or {}).get("maps", {}).values() for name in summary["replicas"])
    matches = (OUR_CONFIG.fullmatch(name or "") for name in (*labels.values(), *kept))
    configs = {match[0]: config_text(int(match[1])) for match in matches if match}
    if not configs:
        return
    if found.is_external or (not is_standalone and is_olm(settings, cluster)):
        namespace = settings.device_plugin_namespace if is_standalone else settings.operator_namespace
        for name, text in configs.items():
            users = [node.name for node in joined if labels[node.name] == name]
            if users and not (found.is_external and found.configs.get(name) == found.replicas(name)):
                result.blockers.append(_not_in_map(found, namespace, name, text).on(*users))
    else:
        result.compute(_values(found, configs, is_standalone))


def _values(found: Setup, configs: dict[str, str], is_standalone: bool) -> ChartValues:
    if not is_standalone:
        return {"devicePlugin": {"config": {"create": True, "name": found.plugin_map or CONFIG_MAP, "data": configs}}}
    # By the chart's own fallbacks, a lone config would go to every node, and a user's lone one would stop doing so.
    default = {"default": found.default_config} if found.default_config else {}
    return {"config": {"map": configs, "fallbackStrategies": ["empty"], **default}}


def _displaced(earlier: str | None, label: str | None, node: str) -> list[Finding]:
    if not earlier or not label or OUR_CONFIG.fullmatch(earlier):
        return []
    message = f"gpu_sharing_replicas gives these nodes the plugin config {label}, so {earlier} no longer applies there."
    return [Finding("options_ignored", message, f"To keep it, unset that and put the sharing into {earlier}.", [node])]


def _not_in_map(found: Setup, namespace: str, name: str, text: str) -> Finding:
    if found.is_external:
        message = f"The device plugin's ConfigMap {namespace}/{found.plugin_map} is your own, and lacks {name}."
        return Finding("sharing_unavailable", message, f"Add that key with the value {text}")
    message = "Under OLM there is no chart to make the device plugin's ConfigMap, which gpu_sharing_replicas needs."
    fix = (
        f"Run `kubectl create configmap {CONFIG_MAP} -n {namespace} --from-literal='{name}={text}'`, and set "
        f"devicePlugin.config.name to {CONFIG_MAP} in gpu_operator_values."
    )
    return Finding("sharing_unavailable", message, fix)
