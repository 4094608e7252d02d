"""The gpu_talos_* variables."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ...module_utils._shared import reference
from .._model.findings import Blocked, Finding
from .._schematics import schematic
from .values import absolute

# One name or address. With a comma, talosctl would take it for several nodes.
ADDRESS = r"[\w.:\[\]%-]+"


@dataclass(frozen=True)
class TalosSettings:
    """Each field is the variable of that name with gpu_talos_ in front."""

    binary: str
    channel: str
    config: str | None
    context: str | None
    endpoints: list[str]
    factory: str
    installer: str | None
    # An id, a mapping, or its YAML.
    schematic: str | dict[str, Any] | None

    @classmethod
    def read(cls, values: dict[str, Any], directory: Path) -> TalosSettings:
        """The values have their spec's types. Relative paths start at `directory`. Raises Blocked."""
        given = values | {"factory": values["factory"].rstrip("/")}
        # White space in a schematic's text can be part of its id.
        if isinstance(given["schematic"], str) and (not (bare := given["schematic"].strip()) or is_id(bare)):
            given["schematic"] = bare or None
        if faults := [Finding("bad_setting", f"gpu_talos_{problem}.", fix) for problem, fix in _faults(given)]:
            raise Blocked(*faults)
        if given["config"]:
            given["config"] = absolute(given["config"], directory)
        if "/" in given["binary"]:
            given["binary"] = absolute(given["binary"], directory)
        return cls(**given)


def is_id(value: object) -> bool:
    return isinstance(value, str) and bool(re.fullmatch(r"[0-9a-f]{64}", value))


def _faults(given: dict[str, Any]) -> Iterator[tuple[str, str]]:
    if not re.fullmatch(r"(https?://)?[\w.:\[\]-]+", given["factory"], re.ASCII):
        yield (
            "factory is not a URL of the form https://host[:port]",
            "It takes no path; a login goes in gpu_registries.",
        )
    for endpoint in given["endpoints"]:
        if not re.fullmatch(ADDRESS, endpoint, re.ASCII):
            yield "endpoints has an entry that is not a name or an address", "Give each as host or host:port."
    if not is_id(given["schematic"]):
        try:
            schematic.parse(given["schematic"])
        except schematic.SchematicError as error:
            yield "schematic is neither a schematic nor an id in quotes", str(error)
    if given["installer"]:
        try:
            reference.parse(given["installer"])
        except reference.Malformed as error:
            yield f"installer is not an image reference, because {error}", "Correct it."
        if given["schematic"] is not None:
            yield "installer and gpu_talos_schematic are both set", "An installer is used as it is, so set only one."
