"""Which proxy, if any, the environment names for a server."""

from __future__ import annotations

import ipaddress
import urllib.request
from contextlib import suppress
from dataclasses import dataclass, field
from urllib.parse import unquote, urlsplit

from .access import Login, Origin
from .errors import Unavailable


@dataclass(frozen=True)
class Proxy:
    origin: Origin
    authorization: str | None = field(repr=False)


def for_origin(origin: Origin) -> Proxy | None:
    settings = urllib.request.getproxies_environment()
    url = settings.get(origin.scheme)
    if not url or is_exempt(origin, settings.get("no", "")):
        return None
    url = url if "://" in url else f"http://{url}"
    try:
        parts = urlsplit(url)
        login = Login("", unquote(parts.username), unquote(parts.password or "")) if parts.username else None
        return Proxy(Origin.of(url), login.basic if login else None)
    except ValueError:
        # Not quoted: it may hold a password.
        message = f"{origin.scheme.upper()}_PROXY is not an http:// or https:// URL; correct it."
        raise Unavailable("unreachable", message) from None


def is_exempt(origin: Origin, no_proxy: str) -> bool:
    """The standard library's rule knows no address ranges, which nearly every cluster's NO_PROXY has."""
    for entry in no_proxy.lower().replace(",", " ").split():
        name = entry.lstrip("*.")
        if entry == "*" or any(f".{own}".endswith(f".{name}") for own in (origin.host, f"{origin.host}:{origin.port}")):
            return True
        with suppress(ValueError):
            if ipaddress.ip_address(origin.host) in ipaddress.ip_network(entry, strict=False):
                return True
    return False
