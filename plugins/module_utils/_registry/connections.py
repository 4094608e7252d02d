"""Single HTTP exchanges on behalf of one registry: its CA, the proxy, and bounds on time and size."""

from __future__ import annotations

import http.client
import json
import socket
import ssl
import threading
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from . import causes, proxies
from .access import Access, Origin
from .errors import Unavailable
from .libraries import urllib3

MAX_BODY_MIB = 16
SHORTEST_CONNECT_TIMEOUT = 3.0


@dataclass(frozen=True)
class Request:
    method: str
    url: str = field(repr=False)
    headers: Mapping[str, str] = field(default_factory=dict, repr=False)
    body: bytes | None = field(default=None, repr=False)


@dataclass(frozen=True)
class Reply:
    url: str = field(repr=False)
    status: int
    headers: Mapping[str, str] = field(repr=False)
    body: bytes = field(repr=False)

    @property
    def origin(self) -> Origin:
        return Origin.of(self.url)

    def header(self, name: str) -> str:
        return self.headers.get(name, "")

    def document(self) -> dict[str, Any]:
        """The JSON object in the body. It is empty if the body is anything else."""
        try:
            document = json.loads(self.body)
        except (ValueError, RecursionError):
            return {}
        return document if isinstance(document, dict) else {}


def trust(ca_file: str | None) -> ssl.SSLContext:
    """A private CA adds to the system's: tokens and blobs often come from public hosts."""
    context = ssl.create_default_context()
    # As runtimes verify: a listed certificate need not be a root, and may lack what Python 3.13 insists on.
    context.verify_flags = (context.verify_flags | ssl.VERIFY_X509_PARTIAL_CHAIN) & ~ssl.VERIFY_X509_STRICT
    if ca_file:
        context.load_verify_locations(ca_file)
    return context


class Connections:
    def __init__(self, access: Access, timeout: float, size: int) -> None:
        self._access, self._timeout, self._size = access, timeout, size
        self._pools: dict[Origin, urllib3.PoolManager] = {}
        self._lock = threading.Lock()

    def exchange(self, request: Request) -> Reply:
        origin = Origin.of(request.url)
        proxy = proxies.for_origin(origin)
        limit = MAX_BODY_MIB << 20
        try:
            response = self._pool(origin, proxy).request(
                request.method,
                request.url,
                headers={"User-Agent": "gpufleet.nvidia", **request.headers},
                body=request.body,
                redirect=False,
                retries=False,
                preload_content=False,
                enforce_content_length=True,
            )
            body = bytearray()
            for chunk in response.stream():
                body += chunk
                if len(body) > limit:
                    response.close()
                    raise Unavailable("unreachable", f"{origin} sent over {MAX_BODY_MIB} MiB, which no registry does.")
            response.release_conn()
        except (urllib3.exceptions.HTTPError, http.client.HTTPException, OSError, ValueError) as error:
            raise causes.explain(error, origin, proxy, self._access) from None
        if response.status == 407:
            raise causes.refused_by_proxy(407, origin, f"the proxy {proxy.origin}" if proxy else "a proxy")
        return Reply(request.url, response.status, response.headers, bytes(body))

    def _pool(self, origin: Origin, proxy: proxies.Proxy | None) -> urllib3.PoolManager:
        if origin in self._pools:
            return self._pools[origin]
        # Each of a name's addresses is tried in turn, and a firewall that drops packets makes each take its full time.
        addresses = 1 if proxy else len(socket.getaddrinfo(origin.host, origin.port, type=socket.SOCK_STREAM))
        connect = min(self._timeout, max(SHORTEST_CONNECT_TIMEOUT, self._timeout / addresses))
        with self._lock:
            if origin not in self._pools:
                self._pools[origin] = self._new_pool(origin, proxy, connect)
            return self._pools[origin]

    def _new_pool(self, origin: Origin, proxy: proxies.Proxy | None, connect: float) -> urllib3.PoolManager:
        timeout = urllib3.Timeout(connect=connect, read=self._timeout)
        options: dict[str, Any] = {"maxsize": self._size, "timeout": timeout}
        if origin.scheme == "https":
            options["ssl_context"] = context = trust(self._access.ca_file)
            # urllib3 1 keeps an IP address from OpenSSL. With this off, it matches the certificate's names itself.
            context.check_hostname = not str(vars(urllib3)["__version__"]).startswith("1.")
        if not proxy:
            return urllib3.PoolManager(**options)
        if proxy.origin.scheme == "https":
            options["proxy_ssl_context"] = trust(self._access.ca_file)
        login = {"Proxy-Authorization": proxy.authorization} if proxy.authorization else {}
        return urllib3.ProxyManager(f"{proxy.origin.scheme}://{proxy.origin}", proxy_headers=login, **options)
