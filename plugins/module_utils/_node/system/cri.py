"""Ask a live runtime about itself: gRPC calls, spoken directly, since nodes may lack crictl and grpc."""

import contextlib
import json
import socket
import struct
from typing import Any, Dict, Iterator, Optional, Tuple

from ..shell import NodeError

DATA, HEADERS, RST_STREAM, SETTINGS, GOAWAY, WINDOW_UPDATE = 0, 1, 3, 4, 7, 8
END_STREAM = ACK = 1
END_HEADERS = 4
PREFACE = b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n"
WINDOW = 1 << 24
INITIAL_WINDOW_SIZE = 4
VERBOSE_STATUS_REQUEST = b"\x08\x01"
STATUS_INFO_FIELD = 2
RUNTIME_VERSION_FIELD = 3
LINUX_CONFIG_FIELD = 1
CGROUPFS_CONFIG = b"\x08\x01"


def live_config(socket_path: str) -> Dict[str, Any]:
    """The configuration that containerd's CRI plugin is running with."""
    with _asking(socket_path):
        for number, value in _fields(_call(socket_path, "Status", VERBOSE_STATUS_REQUEST)):
            entry = dict(_fields(value)) if number == STATUS_INFO_FIELD else {}
            if entry.get(1) == b"config":
                return dict(json.loads(entry[2].decode()))
    raise NodeError(f"containerd answers on {socket_path}, but its CRI plugin is disabled or failed to load")


def version(socket_path: str) -> str:
    with _asking(socket_path):
        reply = dict(_fields(_call(socket_path, "Version", b"")))
    if not reply:
        raise NodeError(f"something answers on {socket_path}, but it does not serve CRI")
    return reply.get(RUNTIME_VERSION_FIELD, b"").decode(errors="replace").lstrip("v")


def cgroup_driver(socket_path: str) -> Optional[str]:
    """The driver that the runtime tells the kubelet to use. containerd does so from 2.0."""
    with _asking(socket_path):
        linux = dict(_fields(_call(socket_path, "RuntimeConfig", b""))).get(LINUX_CONFIG_FIELD)
    return None if linux is None else "cgroupfs" if linux == CGROUPFS_CONFIG else "systemd"


def server_pid(socket_path: str) -> Optional[int]:
    with socket.socket(socket.AF_UNIX) as connection:
        try:
            connection.settimeout(10)
            connection.connect(socket_path)
        except OSError:
            return None
        return int(struct.unpack("3i", connection.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED, 12))[0])


@contextlib.contextmanager
def _asking(socket_path: str) -> Iterator[None]:
    try:
        yield
    except (OSError, ValueError, IndexError, struct.error) as error:
        raise NodeError(f"no CRI answer on {socket_path}: {error}") from error


def _frame(kind: int, flags: int, stream: int, payload: bytes = b"") -> bytes:
    return len(payload).to_bytes(3, "big") + struct.pack(">BBI", kind, flags, stream) + payload


def _call(socket_path: str, method: str, message: bytes) -> bytes:
    headers = [
        (":method", "POST"),
        (":scheme", "http"),
        (":path", f"/runtime.v1.RuntimeService/{method}"),
        (":authority", "localhost"),
        ("content-type", "application/grpc"),
        ("te", "trailers"),
    ]
    # HPACK's plainest form: each header a literal, without indexing or Huffman coding.
    block = b"".join(bytes([0, len(name), *name.encode(), len(value), *value.encode()]) for name, value in headers)
    with socket.socket(socket.AF_UNIX) as connection, connection.makefile("rb") as stream:
        connection.settimeout(10)
        connection.connect(socket_path)
        connection.sendall(
            PREFACE
            + _frame(SETTINGS, 0, 0, struct.pack(">HI", INITIAL_WINDOW_SIZE, WINDOW))
            + _frame(WINDOW_UPDATE, 0, 0, struct.pack(">I", WINDOW))
            + _frame(HEADERS, END_HEADERS, 1, block)
            + _frame(DATA, END_STREAM, 1, struct.pack(">BI", 0, len(message)) + message)
        )
        body = b""
        while True:
            size, kind, flags, _stream = struct.unpack(">3sBBI", stream.read(9))
            payload = stream.read(int.from_bytes(size, "big"))
            if kind == SETTINGS and not flags & ACK:
                connection.sendall(_frame(SETTINGS, ACK, 0))
            if kind == DATA:
                body += payload
            if kind in (RST_STREAM, GOAWAY) or (kind in (DATA, HEADERS) and flags & END_STREAM):
                return body[5:]


def _varint(data: bytes, position: int) -> Tuple[int, int]:
    value = shift = 0
    while True:
        value |= (data[position] & 0x7F) << shift
        position, shift = position + 1, shift + 7
        if data[position - 1] < 0x80:
            return value, position


def _fields(message: bytes) -> Iterator[Tuple[int, bytes]]:
    """The length-delimited fields of a protobuf message. The replies have only those and varints."""
    position = 0
    while position < len(message):
        key, position = _varint(message, position)
        length, position = _varint(message, position)
        if key & 7 == 2:
            yield key >> 3, message[position : position + length]
            position += length
