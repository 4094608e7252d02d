"""The variables that send a program through the proxy."""

from __future__ import annotations

from urllib.parse import urlsplit

from .._model.facts import Cluster
from .._settings import no_proxy
from .._settings.settings import Settings


def environment(settings: Settings, cluster: Cluster | None) -> dict[str, str]:
    """Empty without a proxy. The URL can hold a password."""
    if not settings.network.proxy:
        return {}
    return in_both_cases(variables(settings.network.proxy, direct(settings, no_proxy.inside(cluster))))


def variables(url: str, reached_directly: str) -> dict[str, str]:
    return {"HTTP_PROXY": url, "HTTPS_PROXY": url, "NO_PROXY": reached_directly}


def in_both_cases(given: dict[str, str]) -> dict[str, str]:
    """apt and wget read only the lower case, and curl does so for http_proxy."""
    return given | {name.lower(): value for name, value in given.items()}


def direct(settings: Settings, cluster: no_proxy.Inside) -> str:
    """The value of NO_PROXY."""
    places = [settings.driver_repository, settings.toolkit_repository, settings.mirror.repository or ""]
    places += [*settings.registries, *settings.registry_mirrors.values()]
    return no_proxy.text(settings.network.no_proxy, cluster, map(_host, places))


def _host(place: str) -> str:
    try:
        return urlsplit(place if "://" in place else f"//{place}").hostname or ""
    except ValueError:
        return ""
