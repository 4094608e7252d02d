"""The route to the API server, by kubectl's rules: the kubeconfig's proxy-url, or else the environment's proxy."""

from __future__ import annotations

import urllib.request
from typing import Any
from urllib.parse import unquote, urlsplit

from ..._registry.access import Login, Origin
from ..._registry.proxies import is_exempt
from .errors import ClusterError

# Go sends none of these through a proxy.
LOOPBACK = "localhost,127.0.0.0/8,::1"


def configure(configuration: Any) -> None:
    """Afterwards `configuration.proxy` is set only if it is used, so Helm can be given it."""
    try:
        configuration.proxy = configuration.proxy or _from_environment(configuration.host)
        parts = urlsplit(configuration.proxy or "")
    except ValueError:
        # Not quoted: it may hold a password.
        message = f"The address of the cluster, {configuration.host}, or of its proxy is not a URL."
        raise ClusterError("cluster_unreachable", message, "Correct the kubeconfig or HTTPS_PROXY.") from None
    # urllib3 ignores a login in the URL.
    if parts.username and parts.scheme in ("http", "https"):
        login = Login("", unquote(parts.username), unquote(parts.password or ""))
        configuration.proxy_headers = {"Proxy-Authorization": login.basic}


def _from_environment(server: str) -> str | None:
    settings = urllib.request.getproxies_environment()
    url = settings.get(urlsplit(server).scheme) or settings.get("all")
    if not url or is_exempt(Origin.of(server), f"{LOOPBACK},{settings.get('no', '')}"):
        return None
    return url if "://" in url else f"http://{url}"
