"""Choose the address at which a node is reached."""

from __future__ import annotations

from typing import TYPE_CHECKING

from ..._model.findings import Blocked, Finding

if TYPE_CHECKING:
    from netaddr import IPNetwork


def parse_networks(entries: list[str]) -> list[IPNetwork]:
    networks = []
    for entry in entries:
        if (network := _network(entry)) is None:
            message = f"networks has {entry!r}, which is not a range of addresses."
            raise Blocked(Finding("bad_setting", message, "Write it as 10.0.0.0/16 or fd00::/64."))
        networks.append(network)
    return networks


def choose(addresses: list[str], networks: list[IPNetwork]) -> str | None:
    """The order of the networks outranks that of the addresses."""
    if not networks:
        return next(iter(addresses), None)
    parsed = [(address, found) for address in addresses if (found := _network(address)) is not None]
    return next((address for network in networks for address, found in parsed if found in network), None)


def _network(text: str) -> IPNetwork | None:
    try:
        import netaddr
    except ImportError as error:
        message = "The option networks needs the Python package netaddr."
        raise Blocked(Finding("library_missing", message, "Install the collection's requirements.txt.")) from error
    try:
        # Some releases of netaddr would take 10.1/16 for 10.1.0.0/16.
        netaddr.IPAddress(text.partition("/")[0], flags=netaddr.INET_PTON)
        return netaddr.IPNetwork(text)
    except (netaddr.AddrFormatError, ValueError):
        return None
