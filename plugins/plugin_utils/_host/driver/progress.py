"""How far a change of a node's driver has come, and where it can go back to. docs/formats.md has the format."""

from __future__ import annotations

import json
from dataclasses import asdict, dataclass, field
from typing import Any

from ....module_utils._node import paths
from ..._model import records
from ..._model.facts import NodeFacts
from ..._model.records import Record
from ..packages import held_set


@dataclass(frozen=True)
class Settled:
    """A driver that has worked on the node."""

    record: Record
    # The text of the file for modprobe.
    options: str | None
    # Driver packages beside the recorded set, such as prebuilt modules.
    others: dict[str, str] = field(default_factory=dict)
    # Those that it had a module for.
    kernels: list[str] = field(default_factory=list)

    def all_packages(self) -> dict[str, str]:
        return self.others | self.record.packages

    def is_same_driver(self, record: Record) -> bool:
        keys = ("version", "kernel_module", "source", "prebuilt")
        return all(getattr(self.record, key) == getattr(record, key) for key in keys)

    def is_same(self, record: Record, options: str | None) -> bool:
        return self.is_same_driver(record) and self.options == options


@dataclass(frozen=True)
class Progress:
    # The last settled driver. With no change under way, that is the installed one.
    way_back: Settled | None
    # The one that was settled before it.
    previous: Settled | None = None
    # A rollback has used up the previous driver.
    has_returned: bool = False
    is_unsettled: bool = False
    # The unsettled change is a rollback to the previous driver.
    is_returning: bool = False
    # Its package steps: install, stored and uninstall.
    transaction: dict[str, list[str]] | None = None

    def during(self, record: Record, options: str | None, transaction: Any, is_returning: bool = False) -> str:
        """The file's text while the node moves to that driver. Its `outcome` takes effect when the change settles."""
        is_returning = is_returning or bool(
            self.is_returning and self.previous and self.previous.is_same(record, options)
        )
        now = {"previous": _as_data(self.previous), "has_returned": self.has_returned}
        if is_returning:
            outcome: dict[str, Any] = {"previous": None, "has_returned": True}
        elif self.way_back and not self.way_back.is_same(record, options):
            outcome = {"previous": _as_data(self.way_back), "has_returned": False}
        else:
            outcome = now
        change = {"way_back": _as_data(self.way_back), "is_returning": is_returning}
        change |= {"transaction": transaction, "outcome": outcome}
        return json.dumps({"format": paths.PROGRESS_FORMAT, **now, "change": change}, indent=2, sort_keys=True) + "\n"


def _as_data(settled: Settled | None) -> Any:
    if not settled:
        return None
    return asdict(settled.record) | {"options": settled.options, "others": settled.others, "kernels": settled.kernels}


def _from_data(data: dict[str, Any] | None) -> Settled | None:
    return (
        Settled(records.from_data(data), data["options"], dict(data["others"]), list(data["kernels"])) if data else None
    )


def _installed(facts: NodeFacts, record: Record) -> Settled:
    others = {name: full for name, full in held_set.driver_packages_here(facts).items() if name not in record.packages}
    kernels = [kernel for kernel, module in facts["driver"]["built"].items() if module]
    return Settled(record, facts["files"][paths.MODULE_OPTIONS], others, kernels)


def _looks_finished(facts: NodeFacts, record: Record) -> bool:
    """Earlier releases kept no progress, and wrote the record first."""
    loaded = facts["driver"]["loaded"]
    is_whole = all(held_set.is_installed(facts, *package) for package in record.packages.items())
    return is_whole and (not loaded or loaded["version"] == record.version)


def read(facts: NodeFacts, record: Record | None) -> Progress:
    if not record:
        return Progress(None)
    if not (data := records.load(facts, "driver-progress")):
        return Progress(_installed(facts, record) if _looks_finished(facts, record) else None)
    history, change = (_from_data(data["previous"]), data["has_returned"]), data["change"]
    if not change:
        return Progress(_installed(facts, record), *history)
    # A run can end between this file and the record, and the transaction is then not the record's.
    transaction = change["transaction"]
    is_for_record = transaction and set(map("=".join, record.packages.items())) <= set(transaction["stored"])
    unfinished = transaction if is_for_record else None
    return Progress(_from_data(change["way_back"]), *history, True, change["is_returning"], unfinished)
