"""What planning needs of OKD's or OpenShift's release and machine pools."""

from __future__ import annotations

from dataclasses import asdict

from ..api.client import Api, Object
from ..api.errors import ClusterError
from .pool_state import CURRENT_BUILD, MCO, Snapshot, Target, true_condition

API_VERSION = f"{MCO}/v1"
ROOT = f"/apis/{API_VERSION}"
NAMESPACE = "openshift-machine-config-operator"
ROLE = f"{MCO}/role"
# On the objects that gpu_okd makes. docs/formats.md describes it.
RECORD = "gpufleet.nvidia/layer"
REGISTRY_SECRETS = ("kubernetes.io/dockerconfigjson", "kubernetes.io/dockercfg")


def snapshot(api: Api, pool: Object) -> Snapshot:
    rendered = pool["spec"].get("configuration", {}).get("name")
    configs = api.items(f"{ROOT}/machineosconfigs")
    os_config = next((found for found in configs if _pool_of(found) == pool["metadata"]["name"]), None)
    build = os_config and os_config["metadata"].get("annotations", {}).get(CURRENT_BUILD)
    return Snapshot(
        pool,
        api.get(f"{ROOT}/machineconfigs/{rendered}") if rendered else None,
        os_config,
        api.get(f"{ROOT}/machineosbuilds/{build}") if build else None,
    )


def _pool_of(os_config: Object) -> str:
    return str(os_config["spec"]["machineConfigPool"]["name"])


def _about(found: Object) -> Object:
    metadata = found["metadata"]
    record = metadata.get("annotations", {}).get(RECORD)
    return {"name": metadata["name"], "labels": metadata.get("labels", {}), "record": record}


def project_pool(state: Snapshot) -> Object:
    spec, target = state.pool["spec"], state.target()
    is_stuck = bool(spec.get("paused") or state.degraded or state.build_failure)
    return _about(state.pool) | {
        "node_selector": spec.get("nodeSelector"),
        "config_selector": spec.get("machineConfigSelector"),
        "max_unavailable": str(spec.get("maxUnavailable", 1)),
        "paused": bool(spec.get("paused")),
        "degraded": state.degraded,
        "build_failure": state.build_failure,
        "refuses_builds": state.refuses_builds,
        "os_image": (state.rendered or {}).get("spec", {}).get("osImageURL"),
        "os_config": state.os_config and _about(state.os_config) | {"spec": state.os_config["spec"]},
        "target": asdict(target) if isinstance(target, Target) else None,
        "is_stuck": is_stuck,
        # Waiting would bring nothing more.
        "is_settled": is_stuck or (isinstance(target, Target) and not state.unfinished(target, [])),
    }


def _pins(api: Api) -> list[Object]:
    """The MachineConfigs that name an OS image. Rendered ones, which are large, have no role."""
    return [
        _about(found) | {"image": found["spec"]["osImageURL"]}
        for found in api.items(f"{ROOT}/machineconfigs", labelSelector=ROLE)
        if found.get("spec", {}).get("osImageURL")
        and f"{MCO}/generated-by-controller-version" not in found["metadata"].get("annotations", {})
    ]


def _layering(api: Api) -> Object:
    version = api.call("GET", "/apis/config.openshift.io/v1/clusterversions/version")
    release = (api.get(f"/api/v1/namespaces/{NAMESPACE}/configmaps/machine-config-osimageurl") or {}).get("data", {})
    secrets = {
        found["metadata"]["name"]: found["type"] for found in api.items(f"/api/v1/namespaces/{NAMESPACE}/secrets")
    }
    entitlement = "/api/v1/namespaces/openshift-config-managed/secrets/etc-pki-entitlement"
    pools = [project_pool(snapshot(api, pool)) for pool in api.items(f"{ROOT}/machineconfigpools")]
    return {
        "version": version.get("status", {}).get("desired", {}).get("version", ""),
        "is_upgrading": bool(true_condition(version, "Progressing")),
        "base_image": release.get("baseOSContainerImage") or None,
        "extensions_image": release.get("baseOSExtensionsContainerImage") or None,
        "can_build": any(kind["kind"] == "MachineOSConfig" for kind in api.resources(API_VERSION)),
        "has_registry": bool(api.get("/api/v1/namespaces/openshift-image-registry/services/image-registry")),
        "registry_secrets": sorted(name for name, kind in secrets.items() if kind in REGISTRY_SECRETS),
        "has_rhel_packages": "etc-pki-entitlement" in secrets
        or bool(api.get(entitlement) or api.get(f"/api/v1/namespaces/{NAMESPACE}/configmaps/etc-yum-repos-d")),
        "pools": {pool["name"]: pool for pool in pools},
        "pins": _pins(api),
    }


def survey(api: Api) -> Object:
    """Called only where there is a ClusterVersion. A refusal matters only to a plan that has a layer."""
    try:
        return _layering(api) | {"refusal": None}
    except ClusterError as error:
        if error.code != "cluster_denied":
            raise
        return {"pools": {}, "pins": [], "refusal": error.message}
