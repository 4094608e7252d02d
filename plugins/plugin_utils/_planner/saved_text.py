"""A saved file's text, however the shell or editor encoded it."""

from __future__ import annotations

import codecs
import io
import json
import re
import stat
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO

MAX_MEBIBYTES = 256
CHUNK_BYTES = 2**20
SAVE_AGAIN = "Save the Nodes with `kubectl get nodes -o yaml > nodes.yml`, and point gpu_plan_nodes_file at that file."
SAVE_FEWER = (
    "Save only the GPU Nodes, with `kubectl get nodes -l <label> -o yaml > nodes.yml`, "
    "and point gpu_plan_nodes_file at that file."
)
UNPACK = "Unpack it, and point gpu_plan_nodes_file at the YAML or JSON inside."
ARCHIVES = {b"\x1f\x8b": "gzip", b"PK\x03\x04": "zip", b"BZh": "bzip2", b"\xfd7zXZ": "xz", b"\x28\xb5\x2f\xfd": "zstd"}
CONTROL_BYTES = bytes(set(range(32)) - set(b"\t\n"))
# Bytes that were not UTF-8, the byte-order marks of files that were joined, and characters that YAML forbids.
STRAY_CHARACTERS = re.compile("[\udc80-\udcff\ufeff\x7f-\x9f\ufffe\uffff]")
DOS_END_OF_FILE = b"\x1a"


class Unreadable(Exception):
    """The cause finishes a sentence that begins with the file's name, and quotes no value from the file."""

    def __init__(self, cause: str, fix: str = SAVE_AGAIN) -> None:
        super().__init__(cause)
        self.cause = cause
        self.fix = fix


def load(path: Path) -> bytes:
    """UTF-8 with bare newlines. As a str, one emoji would make the whole file four times as large."""
    try:
        _require_plain_file(path)
        with path.open("rb") as file:
            return _transcode(file)
    except FileNotFoundError:
        raise Unreadable("does not exist") from None
    except OSError as error:
        fix = "Point gpu_plan_nodes_file at a file that this user can read."
        raise Unreadable(f"cannot be read: {error.strerror}", fix) from None


def line_at(text: bytes, offset: int) -> int:
    return text.count(b"\n", 0, offset) + 1


def _require_plain_file(path: Path) -> None:
    try:
        status = path.stat()
    except ValueError:
        raise Unreadable("is not a possible file name") from None
    if stat.S_ISDIR(status.st_mode):
        raise Unreadable("is a folder, not a file")
    if not stat.S_ISREG(status.st_mode):
        raise Unreadable("is a pipe, socket or device, not a file")
    _require_size(status.st_size)


def _require_size(size: int) -> None:
    if size > MAX_MEBIBYTES * 2**20:
        raise Unreadable(f"is larger than the limit of {MAX_MEBIBYTES} MiB", SAVE_FEWER)


def _transcode(file: BinaryIO) -> bytes:
    text = io.BytesIO()
    for piece in _decoded(file):
        if not piece.isascii() or "\x7f" in piece:
            piece = STRAY_CHARACTERS.sub(_repaired, piece)
        encoded = piece.encode().removesuffix(DOS_END_OF_FILE)
        if len(encoded.translate(None, CONTROL_BYTES)) != len(encoded):
            raise _not_text(text.getvalue(), encoded)
        text.write(encoded)
        # The file may be growing, or may grow by being decoded.
        _require_size(max(file.tell(), text.tell()))
    return text.getvalue()


def _decoded(file: BinaryIO) -> Iterator[str]:
    chunk = file.read(CHUNK_BYTES)
    for signature, archive in ARCHIVES.items():
        if chunk.startswith(signature):
            raise Unreadable(f"is compressed with {archive}", UNPACK)
    # JSON's rule suits any text that starts in ASCII: a byte-order mark, or else where the zero bytes fall.
    encoding = json.detect_encoding(chunk)
    errors = "surrogateescape" if encoding.startswith("utf-8") else "strict"
    decoder = io.IncrementalNewlineDecoder(codecs.getincrementaldecoder(encoding)(errors), translate=True)
    try:
        while chunk:
            yield decoder.decode(chunk)
            chunk = file.read(CHUNK_BYTES)
        yield decoder.decode(b"", final=True)
    except UnicodeDecodeError:
        raise Unreadable(f"is binary, or {encoding[:6].upper()} text that is damaged or cut short") from None


def _repaired(stray: re.Match[str]) -> str:
    if "\udc80" <= stray[0] <= "\udcff":
        return stray[0].encode(errors="surrogateescape").decode("cp1252", "replace")
    return "" if stray[0] == "\ufeff" else "\ufffd"


def _not_text(before: bytes, piece: bytes) -> Unreadable:
    offset = min(piece.find(byte) for byte in CONTROL_BYTES if byte in piece)
    line = before.count(b"\n") + line_at(piece, offset)
    if piece.startswith(b"\x1b[", offset):
        return Unreadable(f"has a terminal's colour codes on line {line}")
    return Unreadable(f"is binary, or mixes UTF-16 with another encoding: line {line} has a control character")
