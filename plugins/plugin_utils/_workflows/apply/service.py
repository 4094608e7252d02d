"""A Node's side of its maintenance. For a host that is in no cluster, and in check mode, each call does nothing."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field

from ....module_utils._kube.api.errors import ClusterError
from ....module_utils._kube.api.patient_api import PatientApi
from ....module_utils._kube.maintenance import heartbeat, leases
from ....module_utils._kube.maintenance.node_service import NodeService
from ....module_utils._kube.maintenance.orders import Claim, Order
from ....module_utils._kube.maintenance.outages import Fleet
from ..._settings.values import Values
from ..kube import Kube
from ..run_plan import Run


@dataclass(frozen=True)
class Timeouts:
    drain: int
    jobs: int
    # For another run that is at work, and for an outage of the API.
    others: int
    outage: int
    # For a slot, while no run is at work.
    slot: int

    @classmethod
    def of(cls, gpu: Values) -> Timeouts:
        drain, jobs, reboot = (gpu[f"gpu_{name}_timeout"] for name in ("drain", "drain_wait", "reboot"))
        # A node's change, and its rollback.
        others = 2 * (drain + reboot + gpu["gpu_verify_timeout"]) + (jobs if gpu["gpu_drain_wait_for"] else 0)
        if gpu["gpu_burn_in_required"] or gpu["gpu_maintain_action"] == "burn_in":
            others += 4 * gpu["gpu_burn_in_timeout"]
        return cls(drain, jobs, others, reboot, drain)


@contextmanager
def holding(kube: Kube, run: str, lease: str, outage: int) -> Iterator[tuple[PatientApi, Callable[[], None]]]:
    """With the function that keeps the run's Leases alive, and raises once ansible-playbook has gone."""
    pid = kube.runner.playbook_pid
    with kube.session() as options:
        api = PatientApi(options, outage, kube.say)

        def keep_alive() -> None:
            if not heartbeat.is_alive(pid):
                leases.release(api, lease, run)
                raise ClusterError("claim_lost", "ansible-playbook has ended.", "Run again.")
            heartbeat.ensure(options, run, pid, str(kube.runner.scratch / f"gpufleet-heartbeat-{run}"))

        yield api, keep_alive


@dataclass
class Service:
    kube: Kube
    run: Run
    timeouts: Timeouts
    order: Order | None
    # The change, in words.
    target: str
    found: Claim = field(default_factory=lambda: Claim(is_stale=False, is_unfinished=False))
    # For the Node's Lease, once it is back.
    notes: Callable[[], dict[str, object]] = dict

    def _do(self, title: str | None, act: Callable[[NodeService], object], is_cordoned: bool | None = None) -> None:
        runner = self.kube.runner
        if not self.order or runner.is_check:
            return
        if title:
            self.kube.say(title)
        if is_cordoned:
            runner.note_cordon(self.order["node"], True)
        with holding(self.kube, self.run.id, leases.name_for(self.order["node"]), self.timeouts.outage) as (api, alive):
            node = NodeService(api, self.order, self.run.id, alive)
            act(node)
        runner.report({"changed": node.changed})
        if is_cordoned is False or self.found.is_unfinished:
            runner.note_cordon(self.order["node"], is_cordoned is not False)

    def _public(self, reason: str) -> str:
        """Whoever can read Nodes or Leases will see it."""
        return "See the run's output." if self.kube.runner.is_secret else reason

    def claim(self) -> None:
        def act(node: NodeService) -> None:
            run, timeouts = self.run, self.timeouts
            fleet = Fleet(run.fleet, self.kube.runner.scratch / f"gpufleet-census-{run.id}")
            self.found = node.claim(run.limit, fleet, self.target, timeouts.slot, timeouts.others)

        self._do("Claim a slot", act)

    def drain(self) -> None:
        evicts = bool(self.order and self.order["evict"] != "none")
        # For a run that is killed outright, as AWX does to cancel it.
        title = "Drain the node. If the run is interrupted, the node stays cordoned until the next one."
        self._do(
            title if evicts else None, lambda node: node.drain(self.timeouts.drain, self.timeouts.jobs), evicts or None
        )

    def confirm(self) -> None:
        """Goes before whatever disturbs a host. During a build, its Node can be uncordoned or deleted."""
        runner = self.kube.runner
        if self.order and not runner.is_check:
            self.kube.say("Confirm that the host is the drained Node")
            host = {"name": runner.host, "boot_id": runner.boot_id()}
            self._do(None, lambda node: node.confirm(host, self.timeouts.drain, self.timeouts.jobs))

    def keep_baseline(self, baseline: dict[str, list[str]]) -> None:
        self.found = self.found._replace(baseline=baseline)
        self._do(None, lambda node: node.keep_baseline(baseline))

    def pause_monitors(self) -> None:
        self._do(None, lambda node: node.pause_monitors(self.timeouts.drain))

    def resume(self) -> None:
        self._do("Resume NVIDIA's pods", NodeService.resume)

    def begin_rollback(self, reason: str) -> None:
        self._do(
            "Stop the roll-out, as the change has failed",
            lambda node: node.begin_rollback(self._public(reason), self.timeouts.drain),
        )

    def hold(self, reason: str) -> None:
        self._do("Keep the node cordoned", lambda node: node.hold(self._public(reason)), is_cordoned=True)

    def park(self, reason: str) -> None:
        self._do("Keep the node out", lambda node: node.park(reason), is_cordoned=False)

    def set_aside(self, reason: str, cause: str) -> None:
        self._do("Keep the node out", lambda node: node.park(self._public(reason), cause=cause), is_cordoned=False)

    def give_back(self, reason: str) -> None:
        def act(node: NodeService) -> None:
            if reason:
                node.stop_rollout(self._public(reason))
            node.give_back(**{} if reason else self.notes())

        self._do("Return the node to service", act, is_cordoned=False)
