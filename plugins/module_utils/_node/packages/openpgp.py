"""Fingerprints of an armoured OpenPGP key. Minimal nodes have no gpg, and planning may install nothing."""

import base64
import hashlib
import re
from typing import Iterator, List, Tuple

PUBLIC_KEY_PACKET = 6
ARMOUR = re.compile(r"-----BEGIN PGP PUBLIC KEY BLOCK-----(.*?)(?:-----END PGP PUBLIC KEY BLOCK-----|\Z)", re.S)


def fingerprints(armoured: str) -> List[str]:
    """One for each primary key; none if the text is not a well-formed version 4 key."""
    found = []
    try:
        for block in ARMOUR.findall(armoured):
            lines = (line.strip() for line in block.splitlines())
            data = base64.b64decode("".join(line for line in lines if ":" not in line and not line.startswith("=")))
            for tag, body in _packets(data):
                if tag == PUBLIC_KEY_PACKET:
                    found.append(hashlib.sha1(b"\x99" + len(body).to_bytes(2, "big") + body).hexdigest().upper())
    except (ValueError, IndexError, OverflowError):
        return []
    return found


def is_only_key(armoured: str, fingerprint: str) -> bool:
    """Where only a key's id is known, `fingerprint` is that: the end of the whole one."""
    found = fingerprints(armoured)
    return len(found) == 1 and bool(fingerprint) and found[0].endswith(fingerprint)


def _packets(data: bytes) -> Iterator[Tuple[int, bytes]]:
    """RFC 4880, section 4.2."""
    while data:
        if not data[0] & 0x80:
            raise ValueError("not a packet")
        if not data[0] & 0x40:
            tag, start = data[0] >> 2 & 0x0F, 1 + (1, 2, 4)[data[0] & 3]
            length = int.from_bytes(data[1:start], "big")
        elif data[1] < 192:
            tag, start, length = data[0] & 0x3F, 2, data[1]
        elif data[1] < 224:
            tag, start, length = data[0] & 0x3F, 3, (data[1] - 192 << 8) + data[2] + 192
        elif data[1] == 255:
            tag, start, length = data[0] & 0x3F, 6, int.from_bytes(data[2:6], "big")
        else:
            raise ValueError("a key has no partial lengths")
        if len(data) < start + length:
            raise ValueError("truncated")
        yield tag, data[start : start + length]
        data = data[start + length :]
