"""Turn a failed connection into its cause and fix. A library's own text is never quoted: it holds signed URLs."""

from __future__ import annotations

import enum
import re
import socket
import ssl
from collections.abc import Iterator

from .access import Access, Origin
from .errors import Unavailable
from .libraries import urllib3
from .proxies import Proxy

WRONG_NAME = "is for another name; use that name, or reissue it"
# OpenSSL's X509_V_ERR codes that another CA would not cure.
CERTIFICATE_FAULTS = {
    9: "is not valid yet; check the clocks",
    10: "has expired; renew it",
    62: WRONG_NAME,
    64: WRONG_NAME,
}
# How OpenSSL's releases word a reply that is not TLS.
NOT_TLS = ("WRONG_VERSION_NUMBER", "RECORD_LAYER_FAILURE", "UNKNOWN_PROTOCOL", "PACKET_LENGTH_TOO_LONG")


class Outlook(enum.Enum):
    LASTING = "another try would end the same way"
    UNCONNECTED = "the connection timed out"
    SILENT = "the reply timed out"
    PASSING = "worth another try"


class NoAnswer(Unavailable):
    def __init__(self, outlook: Outlook, message: str) -> None:
        super().__init__("unreachable", message)
        self.outlook = outlook


def _chain(error: BaseException, depth: int = 6) -> Iterator[BaseException]:
    yield error
    for inner in (error.__cause__ or error.__context__, *error.args):
        if depth and isinstance(inner, BaseException):
            yield from _chain(inner, depth - 1)


def explain(error: BaseException, origin: Origin, proxy: Proxy | None, access: Access) -> NoAnswer:
    variable = f"{origin.scheme.upper()}_PROXY"
    peer = f"the proxy {proxy.origin}" if proxy else str(origin)
    route_fix = f"check {variable} and NO_PROXY" if proxy else f"check the name and the network, or set {variable}"
    chain = list(_chain(error))
    # urllib3 derives its error for a refused connection from that for a timeout, so the innermost cause goes first.
    for cause in reversed(chain):
        if isinstance(cause, ssl.SSLError) and not isinstance(cause, (ssl.SSLEOFError, ssl.SSLZeroReturnError)):
            return NoAnswer(Outlook.LASTING, _tls(cause, origin, access))
        if isinstance(cause, urllib3.util.ssl_match_hostname.CertificateError):
            return NoAnswer(Outlook.LASTING, f"The TLS certificate of {origin} {WRONG_NAME}.")
        if isinstance(cause, socket.gaierror):
            return NoAnswer(Outlook.LASTING, f"DNS has no address for {peer}; {route_fix}.")
        if isinstance(cause, ConnectionRefusedError):
            fix = route_fix if proxy else "check the port, and that the registry is running"
            return NoAnswer(Outlook.LASTING, f"The connection to {peer} was refused; {fix}.")
        if tunnel := re.match(r"Tunnel connection failed: (\d+)", str(cause)):
            return refused_by_proxy(int(tunnel[1]), origin, peer)
    if any(isinstance(cause, urllib3.exceptions.NewConnectionError) for cause in chain):
        return NoAnswer(Outlook.LASTING, f"There is no route to {peer}; {route_fix}.")
    if any(isinstance(cause, urllib3.exceptions.ConnectTimeoutError) for cause in chain):
        return NoAnswer(Outlook.UNCONNECTED, f"The connection to {peer} timed out; {route_fix}.")
    through = f" through {peer}" if proxy else ""
    if any(isinstance(cause, (TimeoutError, urllib3.exceptions.TimeoutError)) for cause in chain):
        return NoAnswer(Outlook.SILENT, f"The request to {origin}{through} timed out; try again later.")
    fix = f"if it speaks TLS, remove plain_http from {access.entry}" if access.plain_http else "try again later"
    return NoAnswer(Outlook.PASSING, f"The connection to {origin}{through} broke before a whole reply came; {fix}.")


def refused_by_proxy(status: int, origin: Origin, proxy: str) -> NoAnswer:
    variable = f"{origin.scheme.upper()}_PROXY"
    fix = f"put a valid login in {variable}" if status == 407 else "allow the host there, or add it to NO_PROXY"
    message = f"The way to {origin} is barred by {proxy} with HTTP {status}; {fix}."
    return NoAnswer(Outlook.PASSING if status >= 500 else Outlook.LASTING, message)


def _tls(error: ssl.SSLError, origin: Origin, access: Access) -> str:
    if isinstance(error, ssl.SSLCertVerificationError):
        untrusted = f"is not signed by a trusted CA; set ca_file in {access.entry}"
        return f"The TLS certificate of {origin} {CERTIFICATE_FAULTS.get(error.verify_code, untrusted)}."
    reason = getattr(error, "reason", None) or "no reason given"
    if reason in NOT_TLS:
        return f"{origin} does not speak TLS; if it serves plain HTTP, set plain_http in {access.entry}."
    return f"The TLS handshake with {origin} failed ({reason}); check the server's TLS settings."
