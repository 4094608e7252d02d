"""Private. Change the play's Talos nodes in batches, and stop at the first batch that fails."""

from __future__ import annotations

import contextvars
import functools
import threading
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from ..plugin_utils._ansible import node_states
from ..plugin_utils._ansible.action import Action
from ..plugin_utils._host.talos import batches
from ..plugin_utils._model.node_plan import NodePlan
from ..plugin_utils._workflows.apply import talos_turn
from ..plugin_utils._workflows.apply.talos_rollout import Change


class ActionModule(Action):
    """One task for all hosts, so that the batches depend neither on the play's serial nor on its forks."""

    _requires_connection = True

    def act(self, arguments: dict[str, Any]) -> dict[str, Any]:
        self.host_settings = {found["host"]: found["gpu"] for found in arguments["settings"]}
        plans = [NodePlan.from_data(data) for data in arguments["plans"]]
        for plan in plans:
            plan.work["talos"] = arguments["work"].get(plan.host, plan.work["talos"])
        outcomes: dict[str, dict[str, Any]] = {}
        failed: list[str] = []
        self.arguments, self.lock, size = arguments, threading.Lock(), int(arguments["batch_size"])
        # They use up room until they are finished.
        unfinished = [plan for plan in plans if plan.work["talos"].get("is_unfinished")]
        others = [plan for plan in plans if not plan.work["talos"].get("is_unfinished")]
        for batch in batches.make(unfinished, size) + batches.make(others, size):
            if failed:
                left = f"The node was left as it is, because {', '.join(failed)} failed."
                outcomes |= {plan.host: {"changed": False, "problem": left} for plan in batch}
            elif self._task.check_mode:
                outcomes |= {plan.host: {"changed": True, "problem": None} for plan in batch}
            else:
                changes = self._change(batch)
                failed = [change.plan.host for change in changes if change.problem]
                for one in changes:
                    outcomes[one.plan.host] = {"changed": one.changed, "problem": one.problem, "caution": one.caution}
        return {"outcomes": outcomes}

    def _change(self, batch: list[NodePlan]) -> list[Change]:
        changes = []
        for plan in batch:
            chosen = self.host_settings[plan.host]
            changes.append(Change(plan, chosen["reboot_timeout"], chosen["verify_timeout"]))
        self.show(f"Changing {', '.join(plan.host for plan in batch)}")
        with ThreadPoolExecutor(len(changes)) as pool:
            # Ansible keeps the running task in context variables.
            for turn in [pool.submit(contextvars.copy_context().run, self._turn, change) for change in changes]:
                turn.result()
        return changes

    def _turn(self, change: Change) -> None:
        await_ready = functools.partial(self._gate, change.plan, "ready")
        if order := change.work.get("order"):
            given = {"order": order, "limit": self.arguments["batch_size"], "fleet": self.arguments["fleet"]}
            chosen, run = self.host_settings[change.plan.host], self.arguments["run"]["id"]
            talos_turn.run(change, functools.partial(node_states.move, self, chosen, run, **given), await_ready)
            return
        change.problem = self._gate(change.plan, "idle")
        if not change.problem:
            change.run()
            change.problem = change.problem or await_ready()

    def _gate(self, plan: NodePlan, state: str) -> str | None:
        if not (plan.node and plan.needs_idle):
            return None
        chosen = self.host_settings[plan.host]
        given = {"kubeconfig": chosen["kubeconfig"], "context": chosen["kube_context"], "old_boot_id": plan.old_boot_id}
        given |= {"name": plan.node, "state": state, "timeout": chosen["reboot_timeout"]}
        with self.lock:
            result = self.module("_node_gate", **{name: value for name, value in given.items() if value})
        if not result.get("failed"):
            return None
        return str(result.get("msg")).replace("`journalctl -u kubelet` there", "`talosctl logs kubelet`")
