"""Which ports must be active: as many as were recorded, at their rates, until the user names others."""

from __future__ import annotations

from collections import Counter
from typing import Any, cast

from ....module_utils._node.rdma import adapters
from ..._model import records
from ..._model.facts import NodeFacts
from ..._model.findings import Blocked, Finding, some
from ..._settings.settings import Settings


def active(facts: NodeFacts) -> list[float]:
    return adapters.active_rates(cast(Any, facts["rdma"]["adapters"])) if facts["rdma"] else []


def recorded(facts: NodeFacts) -> list[float]:
    """A record of another host name came with a cloned disk. Raises Blocked."""
    data = records.load(facts, "ports")
    return list(map(float, data["rates"])) if data and data["hostname"] == facts["hostname"] else []


def has_more(facts: NodeFacts) -> bool:
    return adapters.at_best(recorded(facts), active(facts)) != recorded(facts)


def in_words(rates: list[float]) -> str:
    return " and ".join(f"{count} at {rate:g} Gb/s" for rate, count in Counter(rates).items()) or "none"


def shortfall(facts: NodeFacts, settings: Settings) -> Finding | None:
    """Rates and counts decide, as a port's name differs between drivers."""
    expected, found = settings.rdma.rates if settings.rdma.ports else recorded(facts), active(facts)
    is_dark = bool(facts["rdma"] and facts["rdma"]["adapters"]) and not (found or expected or settings.rdma.ports)
    if adapters.at_best(expected, found) == found and not is_dark:
        return None
    down = [
        f"{adapter['name']}/{port['number']} ({port['state']}, {port['physical_state']})"
        for adapter in (facts["rdma"]["adapters"] if facts["rdma"] else ())
        for port in adapter["ports"]
        if port["state"] != "ACTIVE"
    ]
    wanted = in_words(expected) if expected else "one at least"
    message = f"Of its RDMA ports, {wanted} should be active, and it has {in_words(found)}."
    message += f" Not active: {some(down)}." if down else ""
    accepted = ", ".join(f'"{rate:g}": {count}' for rate, count in Counter(found).items())
    fix = "Check the cables, the switch and the subnet manager."
    fix += f" To use the node as it is, set gpu_rdma_ports: {{{accepted}}} for it." if found else ""
    return Finding("rdma_port_down", message, fix)


def to_report(facts: NodeFacts, settings: Settings) -> list[Finding]:
    """For the audit and the doctor, which go on past a damaged record."""
    try:
        return list(filter(None, [shortfall(facts, settings)])) if settings.rdma.enabled else []
    except Blocked as error:
        return list(error.findings)
