"""What is reached without the proxy.

The list has two parts. The lasting one ends with localhost. After it come the entries that change as nodes join and
leave, which are never a reason to restart a runtime or a driver.
"""

from __future__ import annotations

import re
from collections.abc import Iterable
from typing import TYPE_CHECKING, TypedDict
from urllib.parse import urlsplit

from .._model.findings import Blocked, Finding

if TYPE_CHECKING:
    from netaddr import IPNetwork

    from .._model.facts import Cluster

LAST_LASTING = "localhost"
ALWAYS = ("127.0.0.0/8", "127.0.0.1", "::1", ".svc", ".cluster.local")
NAME = re.compile(r"\.?([a-z0-9_]([-a-z0-9_]*[a-z0-9])?\.)*[a-z]([-a-z0-9_]*[a-z0-9])?(:\d{1,5})?")
WITH_PORT = re.compile(r"(?:([\d.]+)|\[([0-9a-f:]+)\]):\d{1,5}")
# Linux refuses to start a program with a variable of 128 KiB, and some clients give up long before.
MOST_ENTRIES = 64
# Prefix lengths for IPv4 and IPv6, tried in turn until the nodes' ranges are few enough.
WIDENINGS = ((32, 128), (24, 64), (20, 56), (16, 48), (8, 32))


class Inside(TypedDict):
    """Names, addresses and ranges of a cluster."""

    lasting: list[str]
    of_nodes: list[str]


def _range(entry: str) -> IPNetwork | None:
    # Here, so that only those who have a proxy need it.
    try:
        import netaddr
    except ImportError as error:
        message = "gpu_network_proxy needs the Python package netaddr on the controller."
        raise Blocked(Finding("library_missing", message, "Install it: pip install -r requirements.txt")) from error
    # Some releases of netaddr would take 10.1 for 10.1.0.0.
    if not re.fullmatch(r"(\d{1,3}(\.\d{1,3}){3}|[0-9a-f]*:[0-9a-f:.]+)(/\d{1,3})?", entry):
        return None
    try:
        return netaddr.IPNetwork(entry).cidr
    except (netaddr.AddrFormatError, ValueError):
        return None


def _written(found: IPNetwork) -> str:
    return str(found.ip if found.size == 1 else found)


def normal(entry: str) -> str | None:
    """In the form that most clients understand, or None for what no client would."""
    text = re.sub(r"^\*(?=\.)|\.$|^\[(?=.*\]$)|\]$", "", entry.strip().lower())
    if (found := _range(text)) is not None:
        return _written(found)
    with_port = WITH_PORT.fullmatch(text)
    is_address = with_port and _range(with_port[1] or with_port[2]) is not None
    return text if is_address or NAME.fullmatch(text) else None


def inside(cluster: Cluster | None) -> Inside:
    if not cluster:
        return {"lasting": [], "of_nodes": []}
    found = cluster.get("network") or {}
    lasting = [entry for key in ("pods", "services", "api") for entry in found.get(key, [])]
    lasting += [f".{domain}" for domain in found.get("domains", [])]
    # Each controller may reach it by another name.
    server = [] if cluster["is_saved"] else [urlsplit(cluster["server"]).hostname]
    nodes = cluster["nodes"].values()
    addresses = normals(address for node in nodes for address in node["addresses"])
    pods = normals(entry for node in nodes for entry in node["pod_ranges"])
    # wget, apt, Python and curl before 7.86 know no ranges, so a small fleet is also listed one by one.
    one_by_one = addresses if len(addresses) <= MOST_ENTRIES else []
    return {"lasting": normals(lasting), "of_nodes": normals([*_few(_ranges(addresses + pods)), *one_by_one, *server])}


def normals(entries: Iterable[str | None]) -> list[str]:
    return sorted({text for entry in entries if entry and (text := normal(entry))})


def _ranges(entries: Iterable[str]) -> list[IPNetwork]:
    ranges = [found for found in map(_range, entries) if found is not None]
    if not ranges:
        return []
    from netaddr import cidr_merge

    return list(cidr_merge(ranges))


def has_address(entries: Iterable[str]) -> bool:
    """Or a range, other than loopback."""
    return any(not found.is_loopback() for found in _ranges(entries))


def _few(ranges: list[IPNetwork]) -> list[str]:
    for lengths in WIDENINGS:
        ranges = _ranges(f"{found.ip}/{min(found.prefixlen, lengths[found.version == 6])}" for found in ranges)
        if len(ranges) <= MOST_ENTRIES:
            break
    return [_written(found) for found in ranges]


def _is_in(entry: str, ranges: list[IPNetwork]) -> bool:
    found = _range(entry)
    return found is not None and any(found in wider for wider in ranges)


def text(asked: list[str], cluster: Inside, servers: Iterable[str] = ()) -> str:
    """Ranges are merged. Single addresses stay, and so do those of `servers` in a range, for clients that know none."""
    lasting = [*ALWAYS, *asked, *cluster["lasting"]]
    ranges = _ranges(entry for entry in lasting if "/" in entry)
    singles = [entry for entry in lasting if "/" not in entry and entry != LAST_LASTING]
    of_nodes = [entry for entry in cluster["of_nodes"] if "/" not in entry or not _is_in(entry, ranges)]
    covered = _ranges([*lasting, *of_nodes])
    of_nodes += [server for server in normals(servers) if _is_in(server, covered)]
    return ",".join(dict.fromkeys([*map(_written, ranges), *sorted(singles), LAST_LASTING, *of_nodes]))


def lasting_part(whole: str) -> list[str]:
    entries = whole.split(",")
    return entries[: entries.index(LAST_LASTING)] if LAST_LASTING in entries else entries


def not_covered(entries: Iterable[str], whole: str) -> list[str]:
    ours = whole.split(",")
    ranges = _ranges(ours)
    return [entry for entry in normals(entries) if entry not in ours and not _is_in(entry, ranges)]
