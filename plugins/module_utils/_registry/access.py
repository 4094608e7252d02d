"""How to reach one registry, and as whom."""

from __future__ import annotations

import base64
from dataclasses import dataclass, field
from typing import NamedTuple
from urllib.parse import urlsplit

from .._shared.reference import DOCKER_HUB

DOCKER_HUB_API = "registry-1.docker.io"
DEFAULT_PORTS = {"http": 80, "https": 443}
REGISTRY_KEYS = ("username", "password", "ca_file", "plain_http")


def canonical_host(host: str) -> str:
    """One spelling for each registry, under which its settings are looked up."""
    host = host.lower()
    return DOCKER_HUB if host in ("index.docker.io", DOCKER_HUB_API) else host


class Origin(NamedTuple):
    """What a credential is bound to."""

    scheme: str
    host: str
    port: int

    @classmethod
    def of(cls, url: str) -> Origin:
        """Raises ValueError for anything but an HTTP or HTTPS URL."""
        parts = urlsplit(url)
        # Parsers disagree on where the host is when a backslash comes before it.
        if parts.scheme not in DEFAULT_PORTS or not parts.hostname or "\\" in parts.netloc:
            raise ValueError("not an HTTP URL")
        return cls(parts.scheme, parts.hostname, parts.port or DEFAULT_PORTS[parts.scheme])

    def __str__(self) -> str:
        host = f"[{self.host}]" if ":" in self.host else self.host
        return host if self.port == DEFAULT_PORTS[self.scheme] else f"{host}:{self.port}"


@dataclass(frozen=True)
class Login:
    source: str
    """Where it was found, for messages."""
    username: str = ""
    password: str = field(default="", repr=False)
    identity_token: str = field(default="", repr=False)

    @property
    def basic(self) -> str:
        return "Basic " + base64.b64encode(f"{self.username}:{self.password}".encode(errors="replace")).decode()


@dataclass(frozen=True)
class Access:
    host: str
    login: Login | None = None
    ca_file: str | None = None
    plain_http: bool = False

    @property
    def api(self) -> str:
        host = DOCKER_HUB_API if self.host == DOCKER_HUB else self.host
        return f"{'http' if self.plain_http else 'https'}://{host}/v2/"

    @property
    def entry(self) -> str:
        """Its setting, as messages name it."""
        return entry_for(self.host)


def entry_for(host: str) -> str:
    return f"the registries entry for {host}"
