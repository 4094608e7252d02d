"""The driver as a host concern."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import asdict, replace

from ....module_utils._kube.gpu_stack import mig
from ..._model import records
from ..._model.findings import Blocked
from ..._model.work import REBOOT, VERIFY_DRIVER, Call, Work
from ..._settings.settings import Settings
from ..concern import Host, HostConcern, Planning, file_calls
from ..packages import calls as packages
from . import activation, fabric, ownership, plan, rollback, verify, warnings

APPLY, BUILD = "_driver_apply", "_driver_build"
STEPS = ("module", "kernels", "build", "builds", "initramfs", "reload", "load")
COMMIT = Call("_driver_commit", "Record the driver as the last known good", has_check_mode=False, is_commit=True)


class Driver(HostConcern):
    """Its removal is planned with the toolkit's and the runtime's, in _planner/remove."""

    name = "driver"
    has_rollback = True

    def plan(self, host: Planning) -> Work:
        facts, settings, node, owner = host.facts, host.settings, host.plan, host.owner
        work = Work.of(lambda: _plan(host))
        work.blockers += fabric.kernel_obstacles(facts, work.actions.get("install", []))
        work.warnings += owner.warnings
        work.warnings += warnings.ignored_settings(settings, owner.source, ownership.module_on_host(facts))
        work.warnings += warnings.of_driver(facts, settings, node.gpus, records.read(facts, "driver"), node.driver)
        return work

    def calls(self, work: Work, settings: Settings) -> Iterator[Call]:
        actions = work.actions
        yield from packages.download(work, self.name)
        if "builds_first" in actions:
            order = {"order": actions["builds"]}
            yield Call(BUILD, "Keep the modules for a rollback", order, False)
        yield from file_calls(work)
        services = {key: actions[key] for key in ("services", "start") if key in actions}
        steps = {key: actions[key] for key in (*packages.OPTIONS, *STEPS) if key in actions}
        steps |= services | ({"start": False} if "reboot" in actions else {})
        if title := _title(steps):
            yield Call(APPLY, title, {"steps": steps}, False, VERIFY_DRIVER)
        if "reboot" in actions or actions.get("reload", {}).get("may_reboot"):
            after = [Call(APPLY, "Wait for the driver's services", {"steps": services}, False, VERIFY_DRIVER)]
            for call in (REBOOT, *after * bool(services)):
                yield replace(call, is_fallback="reload" in actions)
        # A reload has seen the GPUs answer, and a second reading would prolong the outage.
        yield replace(VERIFY_DRIVER, is_repeated="reload" in actions)
        if "commits" in actions:
            yield COMMIT

    def verify(self, host: Host) -> Iterator[str]:
        return map(str, verify.driver_faults(host.facts, host.plan.driver["source"], len(host.plan.gpus)))

    def is_settling(self, host: Host) -> bool:
        return fabric.is_training(host.facts["fabric"])


def _title(steps: Mapping[str, object]) -> str:
    parts = {
        "reload": "unload the driver",
        "manager": "install and hold the driver's packages",
        "build": "" if "manager" in steps else "make sure that each kernel has the module",
        "initramfs": "rebuild the initramfs",
        "load": "load the modules",
        "services": "start the services" if steps.get("start") else "enable the services",
    }
    text = ", ".join(words for key, words in parts.items() if key in steps and words)
    return text[:1].upper() + text[1:]


def _circumstances(host: Planning) -> activation.Circumstances:
    if not (node := host.node):
        return activation.Circumstances(reboot_cause=host.reboot_cause)
    return activation.Circumstances(
        is_drained=host.settings.drain.enabled,
        has_mig_manager=bool(node["labels"].get(mig.PROFILE)),
        reboot_cause=host.reboot_cause,
        lasting_pods=[pod["name"] for pod in node["notable_pods"] if pod["is_fixed"] and pod["uses_gpu"]],
    )


def _plan(host: Planning) -> Work:
    facts, settings, node, owner = host.facts, host.settings, host.plan, host.owner
    if host.going_back == "asked" and owner.source != "host":
        raise Blocked(rollback.NOTHING_EARLIER)
    if owner.objection:
        raise Blocked(owner.objection)
    if owner.source == "preinstalled":
        return Work(fabric.preinstalled_obstacles(facts), warnings.ignored_version(settings, node.driver["version"]))
    if owner.source == "operator":
        node.driver.update(
            version=settings.driver_version, kernel_module=settings.driver_kernel_module, branch=settings.driver_branch
        )
        return plan.plan_for_operator(facts, settings)
    record, answer = records.read(facts, "driver"), host.answers.get("driver")
    given = node.gpus, record, answer, host.going_back, host.add_ons, _circumstances(host)
    work, target = plan.plan_for_host(facts, settings, *given)
    node.driver.update(asdict(target))
    return work
