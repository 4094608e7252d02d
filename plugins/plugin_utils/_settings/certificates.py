"""Read the private CAs on the controller."""

from __future__ import annotations

import base64
import hashlib
import re
import ssl
from collections.abc import Iterable
from pathlib import Path

from .._model.findings import Blocked, Finding

BLOCK = re.compile(rb"-----BEGIN ([A-Z0-9 ]+)-----(.*?)-----END \1-----", re.DOTALL)
LARGEST_FILE = 4 << 20
WANTED = "Give the CA's certificate, as PEM or DER."


def read(paths: Iterable[str], setting: str = "gpu_network_ca_files") -> dict[str, str]:
    """Each certificate as PEM, by its SHA-256 fingerprint. Raises Blocked."""
    found = [certificate for path in paths for certificate in _certificates(path, setting)]
    return dict(sorted((hashlib.sha256(der).hexdigest(), ssl.DER_cert_to_PEM_cert(der)) for der in found))


def _certificates(path: str, setting: str) -> list[bytes]:
    def refusal(problem: str, fix: str = WANTED) -> Blocked:
        return Blocked(Finding("bad_setting", f"{setting} has {path}, which {problem}.", fix))

    try:
        with Path(path).open("rb") as file:
            data = file.read(LARGEST_FILE + 1)
    except OSError as error:
        raise refusal(f"cannot be read: {error.strerror}", "Name a file on the controller.") from error
    if len(data) > LARGEST_FILE:
        raise refusal("is too large for a bundle of CAs")
    if b"PRIVATE KEY-----" in data:
        raise refusal("holds a private key", "Give only the CA's certificate. Its key belongs on no node.")
    blocks = BLOCK.findall(data)
    if len(blocks) != data.count(b"-----BEGIN"):
        raise refusal("is cut off")
    if other := next((label for label, _body in blocks if label != b"CERTIFICATE"), None):
        raise refusal(f"holds a block of the kind {other.decode()}, not a plain certificate")
    try:
        found = [base64.b64decode(b"".join(body.split()), validate=True) for _label, body in blocks] or [data]
        for certificate in found:
            _require_certificate(certificate)
    except (ValueError, ssl.SSLError) as error:
        raise refusal("holds a damaged certificate" if blocks else "is not a certificate") from error
    return found


def _require_certificate(der: bytes) -> None:
    """OpenSSL stops at the end of the first, so whatever follows would go to the nodes unseen."""
    digits = der[1] - 0x80 if len(der) > 1 and der[1] > 0x80 else 0
    if not digits or len(der) != 2 + digits + int.from_bytes(der[2 : 2 + digits], "big"):
        raise ValueError("not one DER value")
    ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT).load_verify_locations(cadata=der)
