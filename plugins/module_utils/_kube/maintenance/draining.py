"""Take a claimed node's pods off it, and see that it stays so."""

from __future__ import annotations

from dataclasses import dataclass

from ..._shared.steps import some
from ..api.errors import ClusterError
from ..api.patient_api import Wait
from ..nodes import controller_place, drain_rules, machine, progress, projection
from . import node_gate, pausing
from .claimed_node import ClaimedNode, cordon
from .eviction import Drain


@dataclass
class Draining:
    node: ClaimedNode
    timeout: int
    # For the pods of gpu_drain_wait_for.
    wait_timeout: int

    def run(self) -> list[str]:
        """Returns the evicted pods."""
        self._require_as_planned()
        self._end_tests()
        # The drain may have waited for hours.
        return self._empty() + self.keep_drained()

    def _end_tests(self) -> None:
        """The burn-in of a run that was killed still holds the GPUs."""
        record, wait = progress.of(self.node.read()), Wait(self.node.api.say, self.timeout)
        while record and record.phase == "resumed":
            pods = list(filter(drain_rules.is_sample, drain_rules.on_node(self.node.api, self.node.name)))
            for pod in pods:
                self.node.api.delete("/api/v1/namespaces/{namespace}/pods/{name}".format(**pod["metadata"]))
            if not (pods and wait.goes_on("waiting for the test pods of an earlier run to end")):
                return

    def _require_as_planned(self) -> None:
        # The plan is blocked by this, but a host that is planned again may need a reboot after all.
        if self.node.order["ends_controller"]:
            message = f"This playbook runs on {self.node.name}, and the change would end it halfway."
            raise ClusterError(controller_place.CODE, message, controller_place.FIX)
        if ids := machine.differing_ids(self.node.order["seen"], projection.project_node(self.node.read())):
            message = f"The Node {self.node.name} has had another {' and '.join(ids)} since the plan."
            raise ClusterError("wrong_node", message, "Run again.")

    def _evictions(self) -> Drain:
        return Drain(self.node.api, self.node.name, self.node.order, self.node.require_claim)

    def _empty(self) -> list[str]:
        evicted = []
        if self.node.order["evict"] != "none":
            drain = self._evictions()
            drain.refuse_obstacles()
            self.node.edit(cordon)
            drain.await_jobs(self.wait_timeout)
            evicted = drain.evict(self.timeout)
        pausing.require_paused(self.node, self.timeout)
        return evicted

    def keep_drained(self) -> list[str]:
        """To stop here would leave the host half changed, so a node that is back in use is drained once more."""
        if self.node.order["must_be_idle"]:
            node_gate.require_idle(self.node.api, self.node.name)
        if not (lapse := self._lapse()):
            return []
        self.node.api.say(f"[0:00] draining again, as {lapse}")
        self.node.edit(cordon)
        try:
            evicted = self._empty()
        except ClusterError as error:
            if error.code != "drain_timeout" or self._lapse():
                raise
            evicted = []
        if lapse := self._lapse():
            message = f"{self.node.name} does not stay drained: {lapse}."
            raise ClusterError("node_busy", message, "Stop whatever uncordons it or puts pods there, and run again.")
        return evicted

    def _lapse(self) -> str | None:
        if self.node.order["evict"] == "none":
            return None
        node = self.node.read()
        if not (record := progress.of(node)):
            return "its Node has registered again"
        if not node["spec"].get("unschedulable"):
            return "its cordon was lifted"
        # Evicted pods that a broken driver keeps from ending must not keep it from being replaced.
        arrivals = self._evictions().arrivals(with_ending=record.phase != "retreating")
        return f"{some(arrivals)} came after the drain" if arrivals else None
