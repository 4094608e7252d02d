"""The versions that an RPM repository offers of a package."""

from __future__ import annotations

import bz2
import gzip
import http.client
import io
import lzma
import zlib
from collections.abc import Callable
from xml.etree import ElementTree

from ansible.module_utils.urls import open_url

REPO, COMMON = "{http://linux.duke.edu/metadata/repo}", "{http://linux.duke.edu/metadata/common}"
UNPACK: dict[str, Callable[[bytes], bytes]] = {
    "gz": gzip.decompress,
    "xz": lzma.decompress,
    "bz2": bz2.decompress,
    "xml": bytes,
}
FAULTS = (OSError, EOFError, ValueError, http.client.HTTPException, lzma.LZMAError, zlib.error)


def _fetch(url: str) -> bytes:
    return bytes(open_url(url, timeout=20, use_netrc=False).read())


def _versions(url: str, package: str) -> list[str]:
    index = ElementTree.fromstring(_fetch(f"{url}/repodata/repomd.xml"))
    location = index.find(f"{REPO}data[@type='primary']/{REPO}location")
    path = "" if location is None else location.get("href", "")
    if not (unpack := UNPACK.get(path.rpartition(".")[2])):
        raise ValueError("its repomd.xml names no list of packages in a known format")
    found = set()
    for _event, entry in ElementTree.iterparse(io.BytesIO(unpack(_fetch(f"{url}/{path}")))):
        if entry.tag == f"{COMMON}package":
            if entry.findtext(f"{COMMON}name") == package:
                found |= {version.get("ver", "") for version in entry.findall(f"{COMMON}version")}
            entry.clear()
    return sorted(found)


def look_up(url: str, package: str) -> dict[str, object]:
    try:
        return {"versions": _versions(url, package), "error": None}
    except (*FAULTS, ElementTree.ParseError) as error:
        return {"versions": [], "error": str(getattr(error, "reason", error))}
