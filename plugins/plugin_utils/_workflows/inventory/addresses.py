"""Choose the address at which a node is reached."""

from __future__ import annotations

from ipaddress import IPv4Interface, IPv6Interface, ip_interface

from ..._model.findings import Blocked, Finding

# An address with a prefix, so that 10.0.0.1/24 is taken too, and is shown as it was written.
Network = IPv4Interface | IPv6Interface


def parse_networks(entries: list[str]) -> list[Network]:
    networks = []
    for entry in entries:
        if (network := _parsed(entry)) is None:
            message = f"networks has {entry!r}, which is not a range of addresses."
            raise Blocked(Finding("bad_setting", message, "Write it as 10.0.0.0/16 or fd00::/64."))
        networks.append(network)
    return networks


def choose(addresses: list[str], networks: list[Network]) -> str | None:
    """The order of the networks outranks that of the addresses."""
    if not networks:
        return next(iter(addresses), None)
    parsed = [(address, found.ip) for address in addresses if (found := _parsed(address))]
    return next((address for wanted in networks for address, ip in parsed if ip in wanted.network), None)


def _parsed(text: str) -> Network | None:
    try:
        return ip_interface(text)
    except ValueError:
        return None
