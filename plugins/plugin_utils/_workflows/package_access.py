"""What a node's package modules need to get through: the proxy, private CAs, and the mirror's login."""

from __future__ import annotations

from typing import Any
from urllib.parse import urlsplit

from ...module_utils._registry.access import DEFAULT_PORTS, Login
from .._host import proxy
from .._model.facts import Cluster
from .._model.findings import Blocked, Finding
from .._settings import certificates
from .._settings.settings import Settings


def of_mirror(settings: Settings, url: str) -> dict[str, str]:
    """From its host's entry in gpu_registries. Raises Blocked."""
    parts = urlsplit(url)
    host, usual_port = parts.netloc.lower(), f":{DEFAULT_PORTS.get(parts.scheme)}"
    spellings = (host, host.removesuffix(usual_port), host + usual_port)
    entries = {name.lower(): entry for name, entry in settings.registries.items()}
    entry = next((entries[name] for name in spellings if name in entries), {})
    found = {}
    if entry.get("username"):
        if parts.scheme == "http" and not entry["plain_http"]:
            message = f"gpu_mirror_repository is an http URL, so the password for {host} would travel unencrypted."
            raise Blocked(Finding("bad_setting", message, "Use https, or set plain_http in its gpu_registries entry."))
        found["authorization"] = Login("", entry["username"], entry.get("password", "")).basic
    if path := entry.get("ca_file"):
        found["certificates"] = "".join(certificates.read([path], f"The entry for {host} in gpu_registries").values())
    return found


def arguments(settings: Settings, cluster: Cluster | None, uses_mirror: bool) -> dict[str, Any]:
    """For the modules' option `access`, and empty if there is nothing to say. It holds passwords."""
    access: dict[str, Any] = {
        "environment": proxy.environment(settings, cluster),
        "certificates": list(settings.network.certificates.values()),
    }
    if uses_mirror and settings.mirror.repository:
        access |= {f"mirror_{key}": value for key, value in of_mirror(settings, settings.mirror.repository).items()}
    given = {key: value for key, value in access.items() if value}
    return {"access": given} if given else {}
