"""A Node whose Lease a run holds, and the one way in which its record changes."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass

from ..api.client import NODES, Object
from ..api.errors import ClusterError, Tolerating
from ..api.patient_api import PatientApi
from ..nodes import progress, projection
from ..nodes.progress import REASON_LENGTH, Progress
from . import keep_off, leases
from .keep_off import Patch
from .orders import Order

# Changes the record in place, and returns what is to be patched with it.
Edit = Callable[[Object, Progress], Patch | None]  # pylint: disable=unsupported-binary-operation


@dataclass
class ClaimedNode:
    api: PatientApi
    order: Order
    run: str
    # Raises if ansible-playbook has gone, and otherwise sees to the heartbeat.
    keep_alive: Callable[[], None]
    changed: bool = False

    def __post_init__(self) -> None:
        self.name: str = self.order["node"]
        self.path, self.lease = f"{NODES}/{self.name}", leases.name_for(self.name)

    def read(self) -> Object:
        return self.api.call("GET", self.path)

    def release(self, node: Object, **notes: object) -> None:
        boot_id = projection.project_node(node)["boot_id"]
        self.changed |= leases.release(self.api, self.lease, self.run, boot_id=boot_id, **notes)

    def require_claim(self) -> None:
        self.keep_alive()
        if (holder := leases.read(self.api, self.lease).holder) != self.run:
            raise self._lost(holder)

    def _lost(self, holder: str | None) -> ClusterError:
        now = f", which run {holder} has taken over" if holder else ""
        message = f"This run has no claim on {self.name}{now}, so it does no more there."
        return ClusterError("claim_lost", message, "Run again: that finishes whatever is left.")

    def _take_again(self) -> None:
        """A Node that registers again has lost our record and cordon, but its Lease is still ours."""

        def edit(node: Object, record: Progress) -> Patch:
            # How far the host had come is lost too, so it counts as changed.
            record.phase = "out"
            changes: Patch = cordon(node, record) if self.order["evict"] != "none" else {}
            return keep_off.to_set(node, record.kept_off) | changes

        self.edit(edit, is_taking=True)

    def edit(self, edit: Edit, is_taking: bool = False) -> Object:
        """The record and what it describes change in one patch, and only if the Node is as it was read."""
        is_done = False
        while True:
            node = self.read()
            self.require_claim()
            record = progress.of(node)
            if not record and is_done:
                return node
            if not is_taking and not record:
                self._take_again()
                continue
            if not is_taking and record and record.run != self.run:
                raise self._lost(record.run)
            before, record = record and record.text(), record or Progress(self.run, is_first=self.order["is_lenient"])
            changes: Patch = edit(node, record) or {}
            if record.text() == before and not any(changes.values()):
                return node
            self.changed, is_done = True, bool(changes.get("is_done"))
            metadata = {
                "resourceVersion": node["metadata"]["resourceVersion"],
                "annotations": changes.get("annotations", {})
                | {progress.ANNOTATION: None if is_done else record.text()},
                "labels": changes.get("labels", {}),
            }
            spec = {"unschedulable": changes["cordon"]} if "cordon" in changes else {}
            with Tolerating(409):
                return self.api.patch(self.path, {"metadata": metadata, "spec": spec})


def cordon(node: Object, record: Progress) -> Patch:
    if record.phase == "taken":
        record.phase = "draining"
    if node["spec"].get("unschedulable"):
        return {}
    record.cordon = True
    return {"cordon": True}


def phase(name: str, reason: str = "") -> Edit:
    def edit(_node: Object, record: Progress) -> None:
        record.phase, record.reason = name, reason[:REASON_LENGTH] or record.reason

    return edit
