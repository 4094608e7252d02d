"""The container runtime, with its proxy and CAs, as a host concern."""

from __future__ import annotations

from collections.abc import Iterator

from ..._model.work import Call, Work
from ..._settings.settings import Settings
from ..concern import Host, HostConcern, Planning
from ..driver import persistence
from . import for_operator, kinds, network, plan, verify, warnings


class Runtime(HostConcern):
    name = "runtime"
    has_rollback = True

    def plan(self, host: Planning) -> Work:
        facts, settings, node = host.facts, host.settings, host.plan
        node.warnings += warnings.of_runtime(facts, settings, node.driver["source"], node.toolkit)
        # A rollback must not try again what may just have failed.
        wanted = None if host.going_back else network.Wanted(settings, host.cluster)
        if node.toolkit["source"] == "operator":
            return plan.plan_for_operator(facts, for_operator.with_platform(settings, host.node), wanted)
        # gpu_runtime_default=false leaves the default handler as it is.
        lives = [found["live"] for found in kinds.installed(facts).values()]
        node.nvidia_is_default = settings.runtime_default or any(it and "nvidia" in str(it["default"]) for it in lives)
        offered = (handler for it in lives if it for handler in it["handlers"].items())
        node.handlers = sorted({"nvidia", *(name for name, about in offered if "nvidia" in str(about.get("binary")))})
        driver_changes = any(step.kind != persistence.STEP.kind for step in node.work["driver"].steps)
        work = plan.plan(facts, settings, "toolkit" in host.scope, driver_changes, wanted, node.driver["source"])
        is_as_before = not ("link" in work.actions or node.work["toolkit"].steps or facts["devices"]["hand_made"])
        # The reload runs the same script, and a second time would prolong the outage.
        if "reload" in node.work["driver"].actions and is_as_before:
            work.actions.pop("renew_devices", None)
        return work

    def calls(self, work: Work, settings: Settings) -> Iterator[Call]:
        actions = work.actions
        if argv := actions.get("toolkit_command"):
            yield Call("ansible.builtin.command", "Configure NVIDIA's runtime", {"argv": argv}, False)
        if change := actions.get("change"):
            login = settings.network.login if "needs_login" in actions else None
            yield Call("_runtime_apply", "Configure the runtime", {"change": change, "proxy_login": login})
        # With a link, and not with systemctl enable, which reloads systemd.
        if "link" in actions:
            files = {"folders": actions["folders"], "files": actions["files"], "links": [actions["link"]]}
            yield Call("_node_files", "Renew the CDI spec and the /dev/char links at every boot", files)
        if "renew_devices" in actions:
            yield Call("_runtime_apply", "Write the CDI spec and the /dev/char links", {"renew_devices": True})

    def verify(self, host: Host) -> Iterator[str]:
        return verify.problems(host.facts, host.plan, host.settings)
