"""The cluster's own address ranges and domains. No one object has them all, so each likely place is read."""

from __future__ import annotations

import re
from typing import Any

from .api.client import Api, Object
from .api.errors import Tolerating
from .api.libraries import jmespath
from .helm.chart import Values

CONFIG_MAPS = ("kubeadm-config", "kube-proxy", "coredns", "rke2-coredns-rke2-coredns", "cilium-config")
# Each finds lists with commas or spaces: in flags, in kubeadm's and kube-proxy's YAML, and in CoreDNS's Corefile.
RANGES = r"""["']?([0-9a-f.:]+/\d+(?:[, ][0-9a-f.:]+/\d+)*)"""
PATTERNS = {
    "pods": rf"(?:--cluster-cidr[= ]|podSubnet: |clusterCIDR: |cluster-pool-ipv[46]-cidr: ){RANGES}",
    "services": rf"(?:--service-cluster-ip-range[= ]|--service-cidr[= ]|serviceSubnet: ){RANGES}",
    "domains": r"""(?m)(?:--cluster-domain[= ]|dnsDomain: |^\s*kubernetes +)["']?([a-z0-9][-a-z0-9.]*)""",
}
# A CNI plugin has the runtime's environment, and may call the API server at the address that the kubelets use.
ENDPOINT = r"""(?:controlPlaneEndpoint: ["']?|server: ["']?https://)(\[[0-9a-f:]+\]|[-\w.]+)"""
DRIVER_NO_PROXY = "[driver.env, gds.env, gdrcopy.env][] | [?name == 'NO_PROXY'].value"
CONTROL_PLANE = ("kube-apiserver", "kube-controller-manager")
# k3s has no such pods, but each Node shows its flags.
K3S_FLAGS = "k3s.io/node-args"
K3S_DEFAULTS = {"pods": "10.42.0.0/16", "services": "10.43.0.0/16"}
# In Kubernetes from 1.33, and as an option from 1.31.
SERVICE_RANGES = [f"/apis/networking.k8s.io/{version}/servicecidrs" for version in ("v1", "v1beta1")]
CALICO_POOLS = "/apis/crd.projectcalico.org/v1/ippools"


def _look(api: Api, path: str, query: str) -> Any:
    # The plan warns if the ranges stay unknown.
    with Tolerating(403):
        return jmespath.search(query, api.get(path))
    return None


def _texts(api: Api, pods: list[Object]) -> list[str]:
    texts = []
    for name in CONFIG_MAPS:
        data = _look(api, f"/api/v1/namespaces/kube-system/configmaps/{name}", "data") or {}
        texts += [f"{key}: {value}" for key, value in data.items()]
    for pod in pods:
        if pod["metadata"]["namespace"] == "kube-system" and pod["metadata"]["name"].startswith(CONTROL_PLANE):
            texts.append(" ".join(jmespath.search("spec.containers[].[command, args][][]", pod)))
    return texts


def survey(api: Api, nodes: list[Object], pods: list[Object], values: Values) -> dict[str, list[str]]:
    """The keys "pods", "services", "domains", "api" for the API server, and the release's "driver_no_proxy"."""
    k3s = [flags for node in nodes if (flags := (node["metadata"].get("annotations") or {}).get(K3S_FLAGS))]
    text = "\n".join([*_texts(api, pods), *(" ".join(re.findall(r'"([^"]*)"', flags)) for flags in k3s)])
    found = {
        key: [entry for listed in re.findall(pattern, text) for entry in re.split("[, ]", listed)]
        for key, pattern in PATTERNS.items()
    }
    for path in SERVICE_RANGES:
        found["services"] += _look(api, path, "items[].spec.cidrs[]") or []
    for key, default in K3S_DEFAULTS.items() if k3s else ():
        found[key] = found[key] or [default]
    found["pods"] += _look(api, CALICO_POOLS, "items[].spec.cidr") or []
    found["api"] = _look(api, "/api/v1/namespaces/default/services/kubernetes", "spec.clusterIPs") or []
    found["api"] += re.findall(ENDPOINT, text)
    found["driver_no_proxy"] = jmespath.search(DRIVER_NO_PROXY, values) or []
    return {key: sorted(set(map(str, entries))) for key, entries in found.items()}
