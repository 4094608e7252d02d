"""Give Talos nodes their extensions and kernel modules."""

from __future__ import annotations

import contextvars
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import TypedDict

from ....module_utils._kube.maintenance import node_gate
from ..._health import rules
from ..._host.talos import batches
from ..._model.findings import Blocked
from ..._model.node_plan import NodePlan
from ..._model.results import Failed, Result
from ..._planner.lifecycle import Event
from .. import state
from ..kube import Kube
from ..run_plan import Run
from ..runner import Runner
from . import maintenance
from .burn_in import BurnIn
from .gate import Gate
from .linux_host import LinuxHost
from .service import Service, Timeouts
from .talos_upgrade import Upgrade


class Done(TypedDict):
    changed: bool
    problem: str | None
    caution: str
    steps: list[str]


@dataclass
class TalosChange(maintenance.Change):
    """Talos goes back to its old image by itself, where anything can. A stale plan is found out by the upgrade."""

    upgrade: Upgrade
    service: Service
    # None for gpu_talos on its own, which does not drain, and reports each node's change afterwards.
    gate: Gate | None = None

    def review(self, is_stale: bool) -> bool:
        if not self.gate and (name := self._node):
            with self.service.kube.api("Look for GPU pods") as api:
                node_gate.require_idle(api, name)
        return True

    def prepare(self) -> None:
        if self.gate:
            BurnIn(self.gate).pull()

    def before(self) -> None:
        if self.gate:
            self.gate.keep_baseline()

    def apply(self) -> None:
        runner, upgrade = self.service.kube.runner, self.upgrade
        try:
            if not runner.is_check:
                upgrade.run()
        # There is no rollback that would check the node, so no failure may lead to one.
        except Exception as error:
            raise self._ended(repr(error)) from None
        if self.gate:
            _report(runner, _done(upgrade.plan, runner.is_check or upgrade.changed, None, upgrade.caution))
        if self.upgrade.problem:
            raise self._ended(self.upgrade.problem)

    def verify(self) -> None:
        upgrade = self.upgrade
        if name := self._node:
            try:
                with self.service.kube.api("Wait for the Node to be Ready") as api:
                    logs = "`talosctl logs kubelet`"
                    node_gate.wait_until_ready(api, name, upgrade.reboot_timeout, upgrade.plan.old_boot_id, None, logs)
            except Blocked as error:
                raise maintenance.Ended(str(error), Event.BROKEN) from None
        if self.gate:
            self._check_health(self.gate)

    def _check_health(self, gate: Gate) -> None:
        try:
            gate.read()
            gate.refuse_new_faults()
            if faults := BurnIn(gate).run():
                raise Failed(f"{gate.host.runner.host}: The burn-in has failed. {rules.in_words(faults)}")
        except (Blocked, Failed) as error:
            raise maintenance.Ended(f"{error}\n`talosctl rollback` boots its earlier image.", Event.BROKEN) from None
        gate.admit()

    @property
    def _node(self) -> str | None:
        return self.upgrade.plan.node if self.upgrade.plan.needs_idle else None

    def _ended(self, problem: str) -> maintenance.Ended:
        is_touched = self.upgrade.changed and not self.upgrade.is_refused
        return maintenance.Ended(problem, Event.BROKEN if is_touched else Event.REFUSED)


def of(gate: Gate) -> TalosChange:
    """For a node's turn in a roll-out."""
    host, service = gate.host, gate.service
    host.plan.work["talos"].actions["order"] = service.order or {}
    return TalosChange(Upgrade(host.plan, host.settings.reboot_timeout, host.settings.verify_timeout), service, gate)


def in_service(host: LinuxHost) -> Result:
    """For steps that take no reboot."""
    upgrade = Upgrade(host.plan, host.settings.reboot_timeout, host.settings.verify_timeout)
    if not host.runner.is_check:
        upgrade.run()
    return _report(host.runner, _done(host.plan, host.runner.is_check or upgrade.changed, upgrade.problem))


def run(runner: Runner) -> Result:
    """For gpu_talos on its own. It is one task, so that the batches depend on neither `serial` nor `forks`."""
    planned, outcomes, failed = state.run_plan(runner), dict[str, Done](), list[str]()
    for batch in batches.make(state.first_plans(runner), planned.run.limit):
        if failed or runner.is_check:
            left = f"The node was left as it is, because {', '.join(failed)} failed." if failed else None
            outcomes |= {plan.host: _done(plan, not failed, left) for plan in batch}
            continue
        runner.show(f"Changing {', '.join(plan.host for plan in batch)}")
        changes = [_change(runner, planned.run, plan) for plan in batch]
        # Once for all threads, which share the environment. Ansible keeps the running task in context variables.
        with runner.on_controller(), ThreadPoolExecutor(len(batch)) as pool:
            running = {
                it.upgrade.plan.host: pool.submit(contextvars.copy_context().run, _maintain, it) for it in changes
            }
        outcomes |= {host: future.result() for host, future in running.items()}
        failed = [host for host in running if outcomes[host]["problem"]]
    # Each host reports its own change in the next task.
    return {"outcomes": outcomes, "changed": False}


def _change(runner: Runner, planned: Run, plan: NodePlan) -> TalosChange:
    gpu = state.settings_of(runner, plan.host)
    service = Service(Kube(runner, runner.settings()[0], plan.host), planned, Timeouts.of(gpu), None, "")
    return TalosChange(Upgrade(plan, gpu["gpu_reboot_timeout"], gpu["gpu_verify_timeout"]), service)


def _maintain(change: TalosChange) -> Done:
    reason, upgrade = maintenance.run(change, change.service, False).reason, change.upgrade
    return _done(upgrade.plan, upgrade.changed, reason or None, upgrade.caution)


def _done(plan: NodePlan, changed: bool, problem: str | None, caution: str = "") -> Done:
    return {
        "changed": changed,
        "problem": problem,
        "caution": caution,
        "steps": plan.work["talos"].texts,
    }


def outcome(runner: Runner) -> Result:
    """One host's share of what `run` did."""
    return _report(runner, state.registered(runner, "__gpu_talos_rollout")["outcomes"][runner.host])


def _report(runner: Runner, done: Done) -> Result:
    diff = {"prepared": "".join(f"+ {step}\n" for step in done["steps"])}
    warnings = [f"{runner.host}: {done['caution']}"] if done["caution"] else []
    runner.report({"changed": done["changed"], "diff": diff, "warnings": warnings})
    if done["problem"]:
        raise Failed(f"{runner.host}: {done['problem']}")
    return {}
