"""What a Node keeps while it moves between the operator's driver and the host's. docs/formats.md has the format."""

from __future__ import annotations

import json
import shlex
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path

from ...module_utils._kube.gpu_stack.move import RECORD
from .._host.driver import modprobe, progress
from .._host.runtime import kinds as runtime_kinds
from .._model import records
from .._model.facts import ClusterNode, NodeFacts
from .._model.findings import Blocked, Finding
from .._model.records import Record
from .._settings import settings
from .._settings.values import Values

FORMAT = 1
OWNERS = ("host", "operator")
BOTH = ["driver", "toolkit"]
# The settings that say what the host had.
KEPT = (
    *("gpu_driver_version", "gpu_driver_branch", "gpu_driver_kernel_module", "gpu_driver_package_source"),
    *("gpu_driver_module_options", "gpu_toolkit_version", "gpu_runtime_default"),
)


@dataclass(frozen=True)
class Move:
    to: str
    # Without "toolkit" if that was the operator's already.
    parts: list[str] = field(default_factory=BOTH.copy)
    way_back: Values = field(default_factory=dict)

    @classmethod
    def from_text(cls, text: str) -> Move:
        data = json.loads(text)
        return cls(data["to"], list(data["parts"]), dict(data["way_back"]))

    def text(self) -> str:
        return json.dumps({"format": FORMAT, **asdict(self)}, sort_keys=True)

    def host_settings(self, asked: settings.Settings) -> settings.Settings:
        """What would give the host its own driver: the one that is asked for, or the one that it had."""
        old, _warnings = settings.read(list(self.way_back), self.way_back.get, Path.cwd())
        names = [name.removeprefix("gpu_") for name in self.way_back]
        return replace(asked, driver_source="host", **{name: getattr(old, name) for name in names})


def is_moving(node: ClusterNode) -> bool:
    return RECORD in node["annotations"]


def read(node: ClusterNode) -> Move | None:
    if not is_moving(node):
        return None
    try:
        data = json.loads(node["annotations"][RECORD])
        if data["format"] > FORMAT:
            message = f"The Node's annotation {RECORD} has format {data['format']}, from a newer release."
            raise Blocked(Finding("record_unreadable", message, "Upgrade gpufleet.nvidia."))
        move = Move.from_text(node["annotations"][RECORD])
        if move.to not in OWNERS or move.parts not in (BOTH, ["driver"]) or move.way_back.keys() - KEPT:
            raise ValueError(move)
    except (ValueError, KeyError, TypeError) as error:
        fix = "Delete it, and set gpu_driver_source to the owner that the node is to have."
        raise Blocked(Finding("record_unreadable", f"The Node's annotation {RECORD} is damaged.", fix)) from error
    return move


def host_has(facts: NodeFacts, record: Record) -> Values:
    """The settings that would install again what the host has."""
    good, toolkit = progress.read(facts, record).last_known_good, records.read(facts, "toolkit")
    driver = good.record if good else record
    lives = [runtime["live"] for runtime in runtime_kinds.installed(facts).values()]
    return {
        "gpu_driver_version": driver.version,
        "gpu_driver_branch": None,
        "gpu_driver_kernel_module": driver.kernel_module or "auto",
        "gpu_driver_package_source": driver.source,
        "gpu_driver_module_options": _options(good.options if good else None),
        "gpu_toolkit_version": toolkit.version if toolkit else None,
        "gpu_runtime_default": any(live and live["default"] == "nvidia" for live in lives),
    }


def _options(text: str | None) -> dict[str, dict[str, str]]:
    """The reverse of modprobe.options_text."""
    lines = [shlex.split(line)[1:] for line in (text or "").splitlines() if line.startswith("options ")]
    return {
        module: {name: value for name, _sign, value in (word.partition("=") for word in words)}
        for module, *words in lines
        if not module.startswith(modprobe.DEBIAN_NAMES)
    }
