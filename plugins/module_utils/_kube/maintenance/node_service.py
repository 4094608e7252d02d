"""Take one node out of service and bring it back. Every state can be repeated, also after a kill at any point."""

from __future__ import annotations

import uuid

from ..api.client import Object
from ..api.errors import ClusterError
from ..nodes import operands, progress
from ..nodes.progress import REASON_LENGTH, Progress
from . import identity_proof, keep_off, leases, pausing
from .admission import Admission
from .claimed_node import ClaimedNode, cordon, phase
from .draining import Draining
from .keep_off import Patch
from .orders import Claim
from .outages import Fleet


class NodeService(ClaimedNode):
    def claim(self, limit: int, fleet: Fleet, target: str, timeout: int, others_timeout: int) -> Claim:
        admission = Admission(self.api, self.order, self.run, limit, fleet)
        notes = admission.take(timeout, others_timeout, self.keep_alive)
        is_unfinished = is_touched = False

        def adopt(node: Object, record: Progress) -> Patch:
            nonlocal is_unfinished, is_touched
            is_touched = record.phase not in progress.UNTOUCHED
            is_unfinished |= record.run != self.run or record.phase != "taken"
            # Someone may have marked it by hand, and a drain that fails must not give it back.
            if progress.OUT in (node["metadata"].get("annotations") or {}):
                record.phase, is_unfinished, is_touched = "out", True, True
            record.run, record.target = self.run, target or record.target
            changes = keep_off.to_set(node, record.kept_off)
            if progress.WAITING in (node["metadata"].get("annotations") or {}):
                record.cordon = progress.owns_cordon(node, record)
                changes["annotations"][progress.WAITING] = None
            return changes

        record = progress.of(self.edit(adopt, is_taking=True))
        return Claim(notes["is_stale"], is_unfinished, is_touched, (record.baseline or None) if record else None)

    def keep_baseline(self, baseline: dict[str, list[str]]) -> None:
        def edit(_node: Object, record: Progress) -> None:
            record.baseline = baseline

        self.edit(edit)

    def drain(self, timeout: int, wait_timeout: int) -> list[str]:
        """Returns the evicted pods."""
        self.require_claim()
        try:
            evicted = Draining(self, timeout, wait_timeout).run()
        except ClusterError as error:
            if error.code in ("claim_lost", "cluster_unreachable"):
                raise
            raise ClusterError(error.code, f"{error.message} {self._give_up()}", error.fix) from error
        self.edit(phase("out"))
        self.changed |= bool(evicted)
        return evicted

    def confirm(self, host: dict[str, str], timeout: int, wait_timeout: int) -> list[str]:
        """Just before the host is disturbed. `host` has its `name`, and its `boot_id` as it is now."""
        identity_proof.require(self, self.order["machine"] | host, timeout)
        evicted = Draining(self, timeout, wait_timeout).keep_drained()
        self.changed |= bool(evicted)
        return evicted

    def _give_up(self) -> str:
        record = progress.of(self.read())
        if record and record.phase not in progress.UNTOUCHED:
            return "It stays out of service, as its change is not finished."
        self.give_back()
        return "Nothing on the host was changed, and the node was given back."

    def pause_monitors(self, timeout: int) -> None:
        """Each has a DCGM engine, and two of those on one node can deadlock the driver."""
        pausing.require_paused(self, timeout, (operands.MONITORS,))

    def resume(self) -> None:
        pausing.resume(self)

    def begin_rollback(self, reason: str, timeout: int) -> None:
        """Pods that a broken driver keeps from ending must not keep it from being replaced."""
        self.stop_rollout(reason)
        self.edit(phase("retreating", reason))
        if pausing.pause(self, timeout):
            pausing.set_labels(self, operands.STAGES[-1])

    def hold(self, reason: str) -> None:
        """Also a node that needed no drain is cordoned now: it is not fit for new pods."""
        self.stop_rollout(reason)

        def edit(node: Object, record: Progress) -> Patch:
            record.phase, record.reason = "held", reason[:REASON_LENGTH] or record.reason
            return cordon(node, record)

        self.release(self.edit(edit))

    def park(self, reason: str, **more: str) -> None:
        """No run takes it again, but for `back` and `repair`."""

        def edit(node: Object, record: Progress) -> Patch:
            record.phase, record.baseline = "out", {}
            note = progress.note(reason=reason[:REASON_LENGTH], **more)
            return cordon(node, record) | {"annotations": {progress.OUT: note}}

        self.release(self.edit(edit))

    def give_back(self, **notes: object) -> bool:
        """Returns whether someone else's cordon stays. The notes go on its Lease."""

        def edit(node: Object, record: Progress) -> Patch:
            changes = keep_off.to_restore(node, record.kept_off) | {"is_done": True}
            changes["labels"] |= operands.to_restore(node["metadata"].get("labels", {}), record.paused)
            changes["annotations"][progress.OUT] = None
            return changes | {"cordon": None} if progress.owns_cordon(node, record) else changes

        node = self.read()
        if progress.of(node):
            node = self.edit(edit)
        self.release(node, **notes)
        return bool(node["spec"].get("unschedulable"))

    def stop_rollout(self, reason: str) -> None:
        """Before the slot is freed, so that whoever gets it next has seen this."""
        while True:
            failure = leases.read(self.api, leases.FAILURE)
            if (failure.notes.get("run"), failure.notes.get("node")) == (self.run, self.name):
                return
            notes = {"id": uuid.uuid4().hex, "run": self.run, "node": self.name, "reason": reason[:REASON_LENGTH]}
            leases.write(self.api, failure, None, **notes)
            self.changed = True
