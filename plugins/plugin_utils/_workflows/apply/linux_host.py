"""Carry out calls on a host that Ansible logs in to."""

from __future__ import annotations

import time
from collections.abc import Callable, Collection, Iterable
from dataclasses import dataclass

from ....module_utils._kube.maintenance import node_gate
from ..._host import concerns, gpu_count, patch, verify
from ..._host.concern import Host
from ..._host.driver import concern as driver
from ..._host.packages.calls import DOWNLOAD, INSTALL
from ..._model.facts import NodeFacts
from ..._model.node_plan import NodePlan
from ..._model.results import Failed, Result, failure_text
from ..._model.work import REBOOT, VERIFY_DRIVER, Call
from ..._settings.settings import Settings
from .. import package_access, state
from ..kube import Kube
from ..plan.host import read_facts
from ..runner import Runner
from ..ticker import ticking
from .prebuild import Prebuild

POLL_SECONDS = 3
# For a host that has not come back from its reboot.
GRACE_SECONDS = 30


@dataclass
class LinuxHost:
    runner: Runner
    settings: Settings
    plan: NodePlan
    # Raises unless the host is still the drained Node.
    confirm: Callable[[], None] = lambda: None

    @property
    def kube(self) -> Kube:
        return Kube(self.runner, self.settings, self.runner.host)

    def calls(self, names: Collection[str] | None = None) -> list[Call]:
        return [call for found in concerns.calls(self.plan, self.settings, names).values() for call in found]

    def download(self, names: Collection[str] | None = None) -> None:
        """It disturbs nothing, so it can run on all hosts before the first is taken out of service."""
        self.run(call for call in self.calls(names) if call.module == DOWNLOAD)

    def prebuild(self, names: Collection[str] | None = None) -> None:
        """Nor does this, once the packages are there."""
        for call in (call for call in self.calls(names) if call.module == driver.BUILD and not self.runner.is_check):
            Prebuild(self.runner, call, self.call, self.settings.driver_build == "shared").ensure()

    def apply(self, names: Collection[str] | None = None, commits: bool = False, is_downloaded: bool = False) -> None:
        """Of the concerns of these names. None is all. Unless it `commits`, a verification follows."""
        if not is_downloaded:
            self.download(names)
        planned = {
            name: [it for it in calls if it.module not in (DOWNLOAD, driver.BUILD)]
            for name, calls in concerns.calls(self.plan, self.settings, names).items()
        }
        if early := [it for calls in planned.values() for it in calls if it.is_early]:
            self.confirm()
            self.run(early)
        for number, (name, calls) in enumerate(planned.items()):
            if not number or self.plan.work[name].actions.get("ends_pods"):
                self.confirm()
            self.run(it for it in calls if not it.is_early and (commits or not (it.is_commit or it.is_repeated)))

    def commit(self) -> None:
        self.run(call for call in self.calls() if call.is_commit)

    def run(self, calls: Iterable[Call]) -> None:
        must_reboot = False
        for call in calls:
            if must_reboot or not call.is_fallback:
                must_reboot |= bool(self.call(call).get("must_reboot"))

    def call(self, call: Call) -> Result:
        """Raises Failed."""
        if self.runner.is_check and not call.has_check_mode:
            self.runner.report({"changed": True})
            return {}
        if call.module == REBOOT.module:
            self.confirm()
        result = self._result(call)
        if result.get("failed"):
            more = self._result(call.on_failure) if call.on_failure and result.get("explain") else {}
            # The collection's own modules say what they were doing.
            said = [f"{call.title} failed: " * ("." in call.module) + failure_text(result)]
            said += [failure_text(more)] if more.get("failed") else []
            self.require(said)
        return result

    def _result(self, call: Call) -> Result:
        self.kube.say(call.title)
        with ticking(self.runner.show, self.runner.host, call.title):
            if call.module == REBOOT.module:
                result = self.runner.reboot(self.settings.reboot_timeout)
            elif call.module == VERIFY_DRIVER.module:
                problems = self.problems(self.settled_facts(), ["driver"])
                result = {"failed": bool(problems), "msg": "\n".join(problems)}
            else:
                result = self.runner.module(call.module, **call.arguments, **self._access(call))
        self.runner.report(result)
        return result

    def _access(self, call: Call) -> Result:
        """It holds passwords, so it is in no plan. An installation from the node's store needs no network."""
        steps = call.arguments["steps"] if call.module in (INSTALL, driver.APPLY) else {}
        if call.module not in (DOWNLOAD, patch.MODULE) and ("manager" not in steps or steps.get("stored")):
            return {}
        return package_access.arguments(
            self.settings,
            state.survey(self.runner, for_one_host=True).cluster,
            "mirror" in call.arguments.get("order", {}),
        )

    def settled_facts(self, health: bool = False) -> NodeFacts:
        deadline = time.monotonic() + self.settings.verify_timeout
        while True:
            facts = read_facts(self.runner, health)
            if not verify.is_settling(Host(self.settings, facts, self.plan)) or time.monotonic() > deadline:
                return facts
            time.sleep(POLL_SECONDS)

    def problems(self, facts: NodeFacts, names: Collection[str] | None = None) -> list[str]:
        return verify.problems(Host(self.settings, facts, self.plan), names)

    def require(self, problems: list[str]) -> None:
        if problems:
            raise Failed("\n".join(f"{self.runner.host}: {problem}" for problem in problems))

    def require_gpus(self) -> None:
        self.require(gpu_count.problems(self.plan, gpu_count.on_bus(read_facts(self.runner)["gpus"])))

    def await_connection(self) -> None:
        if not self.plan.platform and (result := self.runner.await_connection(GRACE_SECONDS)).get("failed"):
            self.require([failure_text(result)])

    def await_node(self) -> None:
        """A Node stays Ready for a while after its kubelet has gone, so it must also have the host's boot id."""
        if self.plan.node:
            self.kube.say("Wait for the Node to be Ready")
            boot_id = None if self.plan.platform else self.runner.boot_id() or None
            with self.kube.api("Wait for the Node to be Ready") as api:
                node_gate.wait_until_ready(api, self.plan.node, self.settings.reboot_timeout, None, boot_id)

    def remove(self, plan: NodePlan) -> None:
        """One module, so that a lost connection cannot come between the runtime's check and the packages."""
        self.confirm()
        title = "Restore the runtime, and remove the toolkit and the driver"
        if self.call(Call("_node_remove", title, {"steps": plan.work["remove"].actions})).get("must_reboot"):
            self.call(REBOOT)
