"""Admit a node to its change, within a limit that holds across runs.

A run first claims the node's Lease, then counts again, and withdraws if it is one too many. Of any runs that race,
the last to claim sees all the others, so the limit holds without a lock that a killed run could keep.
"""

from __future__ import annotations

import random
import time
import uuid
from collections.abc import Callable
from dataclasses import dataclass, field

from ..._shared.steps import some
from ..api.client import NODES, Object
from ..api.errors import ClusterError
from ..api.patient_api import PatientApi, Wait
from ..nodes import progress, projection
from . import leases
from .leases import Lease, Notes
from .orders import Order
from .outages import Fleet


@dataclass
class Admission:
    api: PatientApi
    order: Order
    run: str
    limit: int
    fleet: Fleet
    _watch: leases.Watch = field(default_factory=leases.Watch)

    @property
    def name(self) -> str:
        return self.order["node"]

    def take(self, patience: int, patience_with_others: int, check: Callable[[], None]) -> Notes:
        """Returns the Lease's notes. The time starts again whenever other nodes are in the way."""
        wait, earlier = Wait(self.api.say), set[str]()
        while True:
            check()
            own, node, in_the_way, is_moving = self._look()
            if not in_the_way and own.holder == self.run:
                if notes := self._confirm(own, node):
                    return notes
            elif not in_the_way:
                leases.write(self.api, own, self.run, node=self.name, is_admitted=False)
            else:
                if own.holder == self.run:
                    leases.release(self.api, own.name, self.run)
                    # Two that withdrew for each other must not come back in step.
                    time.sleep(random.random())
                if earlier - in_the_way.keys():
                    wait = Wait(self.api.say)
                earlier, wait.patience = set(in_the_way), patience_with_others if is_moving else patience
                said = some([f"{name} ({why})" for name, why in sorted(in_the_way.items())])
                if not wait.goes_on(f"waiting for a slot, after {said}", self.api, leases.HELD if is_moving else None):
                    message = f"{self.name} was left as it is. For {wait.patience} seconds it waited for {said}."
                    fix = "Bring those back into service, or raise gpu_max_unavailable or gpu_drain_timeout."
                    raise ClusterError("no_room", message, fix)

    def _look(self) -> tuple[Lease, Object, dict[str, str], bool]:
        # The Leases come first: a run marks a Node after it has claimed it, and frees it before it lets go.
        held, own = leases.held(self.api), leases.read(self.api, leases.name_for(self.name))
        if not (found := self.api.get(f"{NODES}/{self.name}")):
            raise ClusterError("not_in_cluster", f"The Node {self.name} is gone.", "Run again.")
        node = projection.project_node(found)
        progress.read(self.name, node["annotations"])
        self._refuse_after_failure(leases.read(self.api, leases.FAILURE).notes, own)
        if own.holder == self.run and own.notes.get("is_admitted"):
            return own, node, {}, False
        if unfit := None if "takes_any" in self.order else _unfit(node):
            leases.release(self.api, own.name, self.run)
            raise unfit
        at_work = {
            lease.notes.get("node", lease.name): "this run" if lease.holder == self.run else f"run {lease.holder}"
            # Its own as it was read last, since the claim is written over that.
            for lease in (*(other for other in held if other.name != own.name), own)
            if lease.name != leases.CLUSTER
            and (lease.holder == self.run or self._watch.is_live(lease, self.api.outages))
        }
        if self.name in at_work and own.holder != self.run:
            return own, node, {self.name: at_work[self.name]}, True
        if self.order["is_operators"] and projection.why_out(node) == projection.UPGRADING:
            # The operator would lift its cordon in the middle of our change.
            return own, node, {self.name: projection.UPGRADING}, True
        at_work.pop(self.name, None)
        if projection.why_out(node):
            return own, node, {}, False
        out = self.fleet.out_of_service(self.api)
        out.pop(self.name, None)
        is_moving = bool(at_work) or projection.UPGRADING in out.values()
        return own, node, {} if len(out | at_work) < self.limit else out | at_work, is_moving

    def _baseline(self, own: Lease) -> Notes:
        """This run's own earlier pass over the node does not outdate its plan."""
        return own.notes if own.notes.get("run") == self.run else self.order["seen"]

    def _refuse_after_failure(self, notes: Notes, own: Lease) -> None:
        if not notes or (notes.get("run") != self.run and notes.get("id") == self._baseline(own).get("failure")):
            return
        if not own.notes.get("is_admitted"):
            leases.release(self.api, own.name, self.run)
        where = "this run" if notes.get("run") == self.run else "another run"
        message = f"{self.name} was left as it is, because {notes.get('node')} failed in {where}."
        reason = notes.get("reason", "")
        raise ClusterError("rollout_stopped", f"{message} {reason}".strip(), "Correct that and run again.")

    def _confirm(self, own: Lease, node: Object) -> Notes | None:
        if own.notes.get("is_admitted"):
            return own.notes
        before = self._baseline(own)
        is_stale = before.get("turn") != own.notes.get("turn") or before.get("boot_id") != node["boot_id"]
        notes = {"is_admitted": True, "is_stale": is_stale, "run": self.run, "turn": uuid.uuid4().hex}
        notes |= {"boot_id": node["boot_id"], "failure": before.get("failure")}
        return notes if leases.write(self.api, own, self.run, **notes) else None


def _unfit(node: Object) -> ClusterError | None:
    """A long run outlives its plan."""
    if not node["ready"] and progress.ANNOTATION not in node["annotations"]:
        return ClusterError("node_not_ready", "The Node is not Ready.", "Repair it, and run again.")
    return progress.kept_out(node["name"], node["annotations"])
