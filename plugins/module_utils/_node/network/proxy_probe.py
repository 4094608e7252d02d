"""Ask the proxy whether it would serve this node, before the runtime depends on it."""

import base64
import contextlib
import socket
from urllib.parse import unquote_to_bytes, urlsplit

from ..shell import NodeError
from .state import hidden

TIMEOUT = 10
# A reserved name, which leads nowhere.
TARGET = "gpufleet-probe.invalid:443"


def require(url: str) -> None:
    """Only a refusal counts. What a proxy says of the target depends on its rules."""
    parts = urlsplit(url)
    login, is_plain = parts.netloc.rpartition("@")[0], parts.scheme == "http"
    unchanged = "The runtime was left as it was."
    try:
        connection = socket.create_connection((parts.hostname, parts.port or (80 if is_plain else 443)), TIMEOUT)
    except (OSError, UnicodeError) as error:
        raise NodeError(f"Cannot reach {hidden(url)}: {error}. {unchanged} Correct gpu_network_proxy.") from error
    with connection:
        # Without a login, it may still serve some names. Over TLS, its CA may not be trusted yet.
        if login and is_plain and _status(connection, login) == b"407":
            raise NodeError(f"{hidden(url)} refuses the login. {unchanged} Correct it in gpu_network_proxy.")


def _status(connection: socket.socket, login: str) -> bytes:
    user, _separator, password = login.partition(":")
    basic = base64.b64encode(unquote_to_bytes(f"{user}:{password}")).decode()
    request = f"CONNECT {TARGET} HTTP/1.1\r\nHost: {TARGET}\r\nProxy-Authorization: Basic {basic}\r\n\r\n"
    with contextlib.suppress(OSError), connection.makefile("rb") as answer:
        connection.sendall(request.encode())
        return answer.readline(256).partition(b" ")[2][:3]
    return b""
