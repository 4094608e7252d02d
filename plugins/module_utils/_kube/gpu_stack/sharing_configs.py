"""The device plugin's and the MIG manager's configs, reduced to what decides a node's resources."""

from __future__ import annotations

from ..api.client import Api, Object
from ..api.libraries import jmespath, yaml
from ..nodes.projection import GPU

PLUGIN_LABEL = "nvidia.com/device-plugin.config"
MIG_FILE, DEFAULT_MIG_MAP = "config.yaml", "default-mig-parted-config"
# The operator's default, and those that the MIG manager generates for each node.
NOT_THE_USERS = {
    "fieldSelector": f"metadata.name!={DEFAULT_MIG_MAP}",
    "labelSelector": "app.kubernetes.io/component!=nvidia-mig-manager",
}
# Under the names of the chart's values.
IN_POLICY = """{
    mig: {strategy: spec.mig.strategy},
    devicePlugin: {config: spec.devicePlugin.config},
    migManager: {config: spec.migManager.config, env: spec.migManager.env[?name == 'WITH_REBOOT']}
}"""


def _load(text: object) -> Object:
    try:
        found = yaml.safe_load(text) if isinstance(text, str) else None
    except (yaml.YAMLError, ValueError, RecursionError):
        return {}
    return found if isinstance(found, dict) and found.get("version") == "v1" else {}


def _replicas(config: Object) -> int | None:
    """None where only some GPUs are shared, or under another name."""
    shared = jmespath.search("[sharing.timeSlicing, sharing.mps][?resources]", config)
    if not shared:
        return 1
    count = jmespath.search("[0].resources[0].replicas", shared)
    is_plain = shared[0]["resources"] == [{"name": GPU, "replicas": count}] and not shared[0].get("renameByDefault")
    return count if is_plain and isinstance(count, int) else None


def summary(data: object) -> Object:
    """Of a ConfigMap's data: each plugin config's replicas, and each MIG config's entries."""
    configs = {str(key): _load(text) for key, text in data.items()} if isinstance(data, dict) else {}
    layouts = configs.get(MIG_FILE, {}).get("mig-configs")
    return {
        "replicas": {key: _replicas(config) for key, config in configs.items() if config},
        "layouts": layouts if isinstance(layouts, dict) else {},
    }


def survey(api: Api, policies: list[Object], namespace: str) -> Object:
    """`namespace` is the operator's, or else the standalone plugin's."""
    maps = api.items(f"/api/v1/namespaces/{namespace}/configmaps", **NOT_THE_USERS)
    summaries = {found["metadata"]["name"]: summary(found.get("data")) for found in maps}
    return {
        "values": jmespath.search(IN_POLICY, policies[0]) if policies else {},
        "maps": {name: found for name, found in summaries.items() if found["replicas"]},
    }
