"""Change the Talos nodes in batches. It is one task, so that the batches depend on neither `serial` nor `forks`."""

from __future__ import annotations

import contextvars
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import TypedDict

from ....module_utils._kube.maintenance import node_gate
from ..._host.talos import batches
from ..._model.findings import Blocked
from ..._model.node_plan import NodePlan
from ..._model.results import Failed, Result
from ..._planner.lifecycle import Event, State
from .. import state
from ..kube import Kube
from ..run_plan import Run
from ..runner import Runner
from . import maintenance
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

    def review(self, is_stale: bool) -> bool:
        # For gpu_talos on its own, which does not drain.
        if not self.service.order and (name := self._node):
            with self.service.kube.api("Look for GPU pods") as api:
                node_gate.require_idle(api, name)
        return True

    def apply(self) -> None:
        try:
            self.upgrade.run()
        # There is no rollback that would check the node, so no failure may lead to one.
        except Exception as error:
            raise self._ended(repr(error)) from None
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
                raise self._ended(str(error)) from None

    @property
    def _node(self) -> str | None:
        return self.upgrade.plan.node if self.upgrade.plan.needs_idle else None

    def _ended(self, problem: str) -> maintenance.Ended:
        is_touched = self.upgrade.changed and not self.upgrade.is_refused
        return maintenance.Ended(problem, Event.BROKEN if is_touched else Event.REFUSED)


def run(runner: Runner) -> Result:
    planned, outcomes, failed = state.run_plan(runner), dict[str, Done](), list[str]()
    plans = [plan for plan in state.first_plans(runner) if plan.host in planned.talos]
    for plan in plans:
        plan.work["talos"] = planned.talos[plan.host]
    # Those that are unfinished use up room, so they go first.
    unfinished = [plan for plan in plans if plan.work["talos"].actions.get("is_unfinished")]
    others, size = [plan for plan in plans if plan not in unfinished], planned.run.limit
    for batch in batches.make(unfinished, size) + batches.make(others, size):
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
    gpu, actions = state.registered(runner, "__gpu_plan_settings", plan.host)["gpu"], plan.work["talos"].actions
    kube = Kube(runner, runner.settings()[0], plan.host)
    service = Service(kube, planned, Timeouts.of(gpu), actions.get("order"), actions.get("installer", ""))
    return TalosChange(Upgrade(plan, gpu["gpu_reboot_timeout"], gpu["gpu_verify_timeout"]), service)


def _maintain(change: TalosChange) -> Done:
    found, upgrade, has_order = (
        maintenance.run(change, change.service, False),
        change.upgrade,
        bool(change.service.order),
    )
    is_held = has_order and found.state == State.HELD.value
    problem = found.reason + " The node stays cordoned until a run has verified it." * is_held
    return _done(upgrade.plan, upgrade.changed or (has_order and not problem), problem or None, upgrade.caution)


def _done(plan: NodePlan, changed: bool, problem: str | None, caution: str = "") -> Done:
    return {
        "changed": changed,
        "problem": problem,
        "caution": caution,
        "steps": plan.work["talos"].texts,
    }


def outcome(runner: Runner) -> Result:
    """One host's share of what `run` did."""
    done: Done = state.registered(runner, "__gpu_talos_rollout")["outcomes"][runner.host]
    diff = {"prepared": "".join(f"+ {step}\n" for step in done["steps"])}
    warnings = [f"{runner.host}: {done['caution']}"] if done["caution"] else []
    runner.report({"changed": done["changed"], "diff": diff, "warnings": warnings})
    if done["problem"]:
        raise Failed(f"{runner.host}: {done['problem']}")
    return {}
