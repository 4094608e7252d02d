"""The gpu_talos_* variables."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from .._schematics import schematic
from .groups import Fault, Group, image_faults
from .values import Values

# One name or address. With a comma, talosctl would take it for several nodes.
ADDRESS = r"[\w.:\[\]%-]+"


@dataclass(frozen=True)
class TalosSettings(Group):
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
    def read(cls, values: Values) -> Group:
        # Only an id is stripped: white space in a schematic's text can be part of its id.
        if isinstance(values["schematic"], str) and is_id(bare := values["schematic"].strip()):
            values = values | {"schematic": bare}
        return super().read(values)

    def faults(self) -> Iterator[Fault]:
        if not re.fullmatch(r"(https?://)?[\w.:\[\]-]+", self.factory, re.ASCII):
            fix = "It takes no path; a login goes in gpu_registries."
            yield "gpu_talos_factory is not a URL of the form https://host[:port]", fix
        for endpoint in self.endpoints:
            if not re.fullmatch(ADDRESS, endpoint, re.ASCII):
                fix = "Give each as host or host:port."
                yield "gpu_talos_endpoints has an entry that is not a name or an address", fix
        if not is_id(self.schematic):
            try:
                schematic.parse(self.schematic)
            except schematic.SchematicError as error:
                yield "gpu_talos_schematic is neither a schematic nor an id in quotes", str(error)
        yield from image_faults("gpu_talos_installer", self.installer)
        if self.installer and self.schematic is not None:
            fix = "An installer is used as it is, so set only one."
            yield "gpu_talos_installer and gpu_talos_schematic are both set", fix


def is_id(value: object) -> bool:
    return isinstance(value, str) and bool(re.fullmatch(r"[0-9a-f]{64}", value))
