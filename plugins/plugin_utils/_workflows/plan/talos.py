"""Read a Talos node from the controller, and plan or verify it."""

from __future__ import annotations

import re
from dataclasses import asdict

from ....module_utils._talos import discovery
from ....module_utils._talos.discovery import TalosFacts
from ....module_utils._talos.talosctl import Talosctl, TalosError
from ..._host import gpu_count
from ..._host.talos import choice, etcd, modules, verify
from ..._host.talos import plan as talos_plan
from ..._model.facts import ClusterNode
from ..._model.findings import Blocked, Finding
from ..._model.node_plan import NodePlan
from ..._model.work import Work
from ..._settings.settings import Settings
from ..._settings.talos import ADDRESS
from . import talos_image


def plan_host(host: str, address: str, settings: Settings, node: ClusterNode | None, scope: list[str]) -> NodePlan:
    """Steps are planned only with "talos" in the scope. "verify" needs what `problems` compares."""
    plan = talos_plan.start(host, settings, node)
    try:
        talosctl = _connect(host, address, settings, node)
        facts = discovery.read(talosctl)
        talos_plan.require_usable(facts, node, talosctl.node)
        talos_plan.describe(plan, settings, facts)
        plan.machine = {"boot_id": facts.boot_id}
        if settings.mirror.action != "export":
            plan.gpu_count = gpu_count.plan(gpu_count.on_bus(map(asdict, facts.gpus)), settings.verify_count, node)
    except TalosError as error:
        talos_plan.unread(plan, settings, node, _finding(error))
        if node and not plan.blockers:
            plan.gpu_count = gpu_count.plan_by_labels(settings.verify_count, node)
        return plan
    except Blocked as error:
        plan.blockers += error.findings
        return plan
    if "talos" in scope and plan.driver["source"] != "operator":
        is_ours = plan.driver["source"] == "talos"
        reboots = is_ours and bool(choice.gap(facts, choice.Asked.by(settings)))
        if is_ours:
            plan.include("talos", Work.of(lambda: _plan_work(plan, settings, talosctl, facts, reboots)))
        else:
            plan.include("talos", talos_plan.leave_alone(facts, is_ours))
        talos_plan.finish(plan, settings, node, reboots)
    plan.work["talos"].actions |= talos_plan.expectations(settings, facts) | {"talosctl": asdict(talosctl)}
    return plan


def _finding(error: TalosError) -> Finding:
    return Finding(error.code, error.message, error.fix)


def _connect(host: str, address: str, settings: Settings, node: ClusterNode | None) -> Talosctl:
    # The endpoint looks the name up, not the controller, and it need not know the inventory's names.
    if address == host and node and node["addresses"] and not re.fullmatch(r"[\d.]+|.*:.*", host):
        address = node["addresses"][0]
    if not re.fullmatch(ADDRESS, address, re.ASCII):
        message = "The host's address is not one name or IP address."
        raise Blocked(Finding("bad_setting", message, "Correct ansible_host."))
    chosen = settings.talos
    return Talosctl(chosen.binary, address, chosen.config, chosen.context, chosen.endpoints)


def _plan_work(plan: NodePlan, settings: Settings, talosctl: Talosctl, facts: TalosFacts, reboots: bool) -> Work:
    talos_plan.require_changeable(settings, facts)
    target = None
    if reboots:
        target, image = talos_image.find(settings, facts)
        plan.images.append(image)
    work = talos_plan.work(plan, settings, facts, target)
    try:
        if work.steps:
            client = talosctl.client_version()
            work.warnings += talos_plan.client_skew(client, facts)
            if missing := modules.missing(facts):
                talos_plan.require_safe_patcher(client, facts)
                talosctl.patch(modules.patch(missing, facts.release), dry_run=True)
        if reboots and facts.is_control_plane:
            verdict = etcd.judge(discovery.etcd_members(talosctl))
            work.blockers += verdict.blockers
            work.warnings += verdict.warnings
    except TalosError as error:
        work.blockers.append(_finding(error))
    return work


def problems(plan: NodePlan, settings: Settings) -> list[str]:
    work = plan.work["talos"].actions
    if "talosctl" not in work:
        return gpu_count.problems(plan)
    try:
        facts = discovery.read(Talosctl(**work["talosctl"]))
    except TalosError as error:
        return [str(error)]
    is_ours = plan.driver["source"] == "talos"
    if is_ours and (wrong := verify.image_problem(facts, choice.Asked.by(settings), (plan.talos or {})["schematic"])):
        return [f"{wrong} Run site.yml again."]
    return [
        *gpu_count.problems(plan, gpu_count.on_bus(map(asdict, facts.gpus))),
        *verify.running_problems(facts, is_ours),
    ]
