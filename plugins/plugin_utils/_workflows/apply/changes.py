"""The changes that site.yml and rollback.yml make to a node that is out of service."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

from ....module_utils._kube.api.results import of_difference
from ....module_utils._kube.gpu_stack import mig, move
from ....module_utils._kube.gpu_stack.readiness import Expected
from ....module_utils._kube.nodes import progress
from ..._components.move_record import Move
from ..._components.release_spec import Release
from ..._health import rules
from ..._model.findings import Blocked
from ..._model.node_marks import DEPLOY_LABELS
from ..._model.node_plan import GoingBack, MigChange, NodePlan, OwnerChange
from ..._model.results import Failed
from ..._model.work import REBOOT
from ..._planner import extensions
from ..._planner.rollout import Maintenance
from .. import state
from ..plan import host as host_planning
from ..run_plan import RunPlan
from . import verify
from .burn_in import BurnIn
from .gate import Gate
from .linux_host import LinuxHost
from .maintenance import Change
from .service import Service


@dataclass
class HostChange(Change):
    """The steps of the host's concerns. After a failure it gets its last known good driver."""

    host: LinuxHost
    service: Service
    planned: Maintenance
    run: RunPlan
    is_before_chart: bool
    has_failed: bool = False
    is_undone: bool = False
    had_driver: bool = False
    # Whether the host has the driver of its present plan, which verification then commits.
    may_commit: bool = True
    can_be_undone: bool = True

    @cached_property
    def gate(self) -> Gate:
        return Gate(self.host, self.service, self.planned, self._release)

    @property
    def _release(self) -> Release:
        return self.run.running_release if self.is_before_chart else self.run.release

    def review(self, is_stale: bool) -> bool:
        if is_stale and self.is_before_chart:
            self._adopt(self._replan("asked" if self.run.is_rollback else None))
        return bool(self.host.plan.steps or self.planned.move or self.planned.mig)

    def prepare(self) -> None:
        if self.is_before_chart and not self.planned.move:
            if self.service.found.is_stale:
                self.host.download()
            self.host.prebuild()
        BurnIn(self.gate).pull()

    def before(self) -> None:
        self.gate.keep_baseline()

    def apply(self) -> None:
        with self.gate.sparing_the_driver():
            self.host.apply(is_downloaded=True)

    def verify(self) -> None:
        with self.gate.sparing_the_driver():
            self._verify(self.planned.must_verify or self._is_deeper, self.planned.allocatable_after)

    def judge(self) -> None:
        """The gate's latest reading."""
        gate = self.gate
        if self.is_undone:
            gate.doubt_the_change()
        elif self.has_failed and gate.new_faults and not self.can_be_undone:
            gate.set_aside(gate.new_faults, progress.UNHEALTHY)
        else:
            # With no way back, that holds the node for a run with another version.
            gate.refuse_new_faults()

    def burn_in(self) -> None:
        """Whether the node or the change is at fault shows only once that is undone."""
        if not (faults := BurnIn(self.gate).run()):
            return
        if self.can_be_undone and not self.has_failed:
            raise Failed(f"{self.host.runner.host}: The burn-in has failed. {rules.in_words(faults)}")
        self.gate.set_aside(faults, progress.NEEDS_SERVICE)

    def roll_back(self) -> bool:
        # Of a node that had no driver, no more is asked than that it is Ready and has its GPUs.
        self.has_failed, self.had_driver = True, bool(self.host.plan.found_driver or self.planned.allocatable_before)
        self.host.await_connection()
        self.is_undone = self.undo()
        return self.is_undone

    def undo(self) -> bool:
        work = self.host.plan.work
        # Nothing else goes back without a driver that has changed with it.
        deciding = [work["driver"]] if work["driver"].actions.get("commits") else work.values()
        self.may_commit = any(it.actions.get("way_back") for it in deciding)
        if self.may_commit:
            self._adopt(self._replan("automatic"))
            if self._is_deeper:
                self.service.drain()
            self.host.apply()
        return self.may_commit

    def verify_rollback(self) -> None:
        self._verify(self.had_driver and self.planned.must_verify, self.planned.allocatable_before)
        if not self.had_driver and not self.host.plan.platform:
            self.host.require_gpus()

    @property
    def _is_deeper(self) -> bool:
        """A host that is planned again may need more of a drain than the fleet's plan foresaw."""
        return self.host.plan.disruption in self.planned.deeper

    def _replan(self, going_back: GoingBack | None, moving: tuple[Move, str] | None = None) -> NodePlan:
        self.host.kube.say("Read and plan the host again")
        scope, cluster = (
            extensions.scope_of("hosts back" if going_back else "hosts"),
            state.survey(self.host.runner, for_one_host=True).cluster,
        )
        # An automatic rollback needs no approval.
        request = host_planning.Request(
            scope, cluster, going_back, moving, [] if self.has_failed else self.run.approved_nodes
        )
        plan, _is_verified = host_planning.plan(self.host.runner, request)
        if plan.blockers:
            raise Blocked(*plan.blockers)
        return plan

    def _adopt(self, plan: NodePlan) -> None:
        self.host.plan, self.service.order = plan, self.planned.deeper.get(plan.disruption, self.planned.order)

    def _verify(self, in_full: bool, allocatable: dict[str, Expected]) -> None:
        host = self.host
        host.await_node()
        if in_full:
            host.kube.say("Check the host's driver and runtime")
            self.gate.read(verify.require_working(host, self.gate.is_on), may_use_pod=False)
            self.judge()
        self.service.resume()
        if in_full and allocatable:
            # A reboot can bring back a GPU that had been marked unhealthy.
            verify.require_gpus(host.kube, self._release, allocatable, at_least=self.is_before_chart)
            # The operator's driver is up only now.
            if self.gate.seen.unread:
                self.gate.read()
                self.judge()
            self.burn_in()
        if self.may_commit:
            host.commit()
        self.finish()
        self.gate.admit()

    def finish(self) -> None:
        """The change, or its undoing, is verified."""


@dataclass(kw_only=True)
class Moving(HostChange):
    """To the other owner of the driver. It is undone by the reverse move."""

    change: OwnerChange

    def __post_init__(self) -> None:
        # The release changes for all nodes at once, and counts on this move.
        self.may_be_left = self.change.to != "host"

    def apply(self) -> None:
        self._to_host() if self.change.to == "host" else self._to_operator()

    def undo(self) -> bool:
        self.service.confirm()
        self._to_operator() if self.change.to == "host" else self._to_host()
        return True

    def finish(self) -> None:
        self._mark("Delete the move's record", None)

    def _to_host(self) -> None:
        self._mark("Opt out of the operator's driver and toolkit", "false")
        # A driver pod that cannot unload its modules leaves them, and its root file system, behind.
        self.host.call(REBOOT)
        if not self.host.runner.is_check:
            self._adopt(self._stage("host"))
        self.host.apply()

    def _to_operator(self) -> None:
        # A node that comes from the host's driver is opted out already, and only gets the record.
        self._mark("Keep the operator's driver and toolkit away", "false")
        if not self.host.runner.is_check:
            self.host.remove(self._stage("removal"))
            self._adopt(self._stage("operator"))
            self.host.apply(["driver"])
        # First, as the driver's pod pauses the same labels and waits for their pods to end.
        self.service.resume()
        self._mark("Opt in to the operator's driver and toolkit", "true")

    def _stage(self, stage: str) -> NodePlan:
        return self._replan(None, (Move.from_text(self.change.record), stage))

    def _mark(self, title: str, value: str | None) -> None:
        runner, name, labels = self.host.runner, self.host.plan.name, [DEPLOY_LABELS[it] for it in self.change.parts]
        self.host.kube.say(title)
        with self.host.kube.api(title) as api:
            wanted = dict.fromkeys(labels, value) if value else {}
            runner.report(move.mark(api, name, wanted, self.change.record if value else None, runner.is_check))
            if value == "false" and not runner.is_check:
                move.wait_until_left(api, name, labels, self.host.settings.verify_timeout)


@dataclass(kw_only=True)
class Partitioning(HostChange):
    """To another MIG profile."""

    change: MigChange
    may_commit: bool = False

    def apply(self) -> None:
        self._change_to(self.change.profile)

    def undo(self) -> bool:
        if not self.host.plan.platform:
            self.service.confirm()
        self._change_to(self.change.previous)
        return True

    def _change_to(self, profile: str) -> None:
        if not self._ask(profile, self.change.may_reboot):
            # The GPUs could not be reset.
            self.host.call(REBOOT)
            self._ask(profile, may_reboot=False)

    def _ask(self, profile: str, may_reboot: bool) -> bool:
        # The MIG manager needs the validator's pod, and pauses the GPUs' clients itself. The node stays cordoned.
        self.service.resume()
        runner, settings, title = self.host.runner, self.host.settings, f"Apply the MIG profile {profile}"
        self.host.kube.say(title)
        with self.host.kube.api(title) as api:
            request = mig.Change(
                api, self.host.plan.name, settings.operator_namespace, profile, settings.verify_timeout
            )
            labels, annotations = request.read()
            if mig.is_settled(labels, annotations, profile):
                return True
            runner.report(
                {**of_difference({mig.PROFILE: labels.get(mig.PROFILE)}, {mig.PROFILE: profile}), "changed": True}
            )
            return runner.is_check or request.run(self.change.previous, may_reboot)


def of(host: LinuxHost, service: Service, planned: Maintenance, run: RunPlan, is_before_chart: bool) -> HostChange:
    given = host, service, planned, run, is_before_chart
    if planned.move:
        return Moving(*given, change=planned.move)
    return Partitioning(*given, change=planned.mig) if planned.mig else HostChange(*given)
