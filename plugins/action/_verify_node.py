"""Private. Ask a host whether its driver and runtime work."""

from __future__ import annotations

import time
from typing import Any

from ..plugin_utils._ansible.action import Action
from ..plugin_utils._ansible.lost_host import KeepingHost
from ..plugin_utils._ansible.plain import plain
from ..plugin_utils._host import gpu_count, verify
from ..plugin_utils._host.driver import fabric
from ..plugin_utils._model.node_plan import NodePlan
from ..plugin_utils._workflows.plan import talos as talos_planning

POLL_SECONDS = 3


class ActionModule(KeepingHost, Action):
    _requires_connection = True

    def act(self, arguments: dict[str, Any]) -> dict[str, Any]:
        plan = NodePlan.from_data(arguments["plan"])
        settings = self.settings()[0]
        if plan.platform == "talos":
            return _result(plan, talos_planning.problems(plan, settings))
        # An OKD node shows what it has only through the cluster.
        if plan.platform:
            return _result(plan, gpu_count.problems(plan))
        deadline = time.monotonic() + settings.verify_timeout
        while True:
            result = self.module("node_facts")
            if result.get("failed"):
                return result
            facts = plain(result["ansible_facts"]["gpufleet"])
            if arguments.get("only_count"):
                return _result(plan, gpu_count.problems(plan, gpu_count.on_bus(facts["gpus"])))
            if not fabric.is_training(facts["fabric"]) or time.monotonic() > deadline:
                break
            time.sleep(POLL_SECONDS)
        problems = verify.problems(facts, plan, settings, bool(arguments.get("runtime")))
        return _result(plan, problems) | {"kernel": facts["kernel"]["running"]}


def _result(plan: NodePlan, problems: list[str]) -> dict[str, Any]:
    return {"failed": True, "msg": "\n".join(f"{plan.host}: {problem}" for problem in problems)} if problems else {}
