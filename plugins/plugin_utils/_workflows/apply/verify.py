"""Prove that hosts work, and that their Nodes offer GPUs and run CUDA."""

from __future__ import annotations

from ....module_utils._kube import checks
from ....module_utils._kube.gpu_stack.readiness import Expected
from ....module_utils._kube.nodes import gpu_recording
from ..._components import components
from ..._components.release_spec import Release
from ..._host import gpu_count
from ..._model.facts import NodeFacts
from ..._model.node_plan import NodePlan
from ..._model.results import Result
from ..._planner import health
from ..._planner.approval.slices import Job
from ..._planner.drain.safety import live_node
from ..._planner.reports import stats
from .. import state
from ..kube import Kube
from ..plan import talos
from ..run_plan import RunPlan
from ..runner import Runner
from ..ticker import ticking
from . import fleet_health
from .linux_host import LinuxHost

TITLE = "Wait for the GPUs to be allocatable, and run a CUDA sample"


def require_working(found: LinuxHost, with_health: bool) -> NodeFacts | None:
    """Returns the host's facts, if it is logged in to."""
    plan, facts = found.plan, None
    if plan.platform == "talos":
        problems = talos.problems(plan, found.settings)
    elif plan.platform:
        # An OKD node shows what it has only through the cluster.
        problems = gpu_count.problems(plan)
    else:
        problems = found.problems(facts := found.settled_facts(with_health))
    found.require(problems)
    return facts


def require_gpus(kube: Kube, release: Release, nodes: dict[str, Expected], at_least: bool) -> None:
    """During a node's maintenance, where a restart of the API server must not pass for a bad driver."""
    kube.say(TITLE)
    # A burn-in must not meet the validator's own CUDA pod.
    needed_only = not (kube.settings.burn_in.required or kube.settings.maintain.action == "burn_in")
    with kube.patient_api(kube.settings.verify_timeout) as api, ticking(kube.runner.show, kube.subject, TITLE):
        verification = kube.verification(release, nodes, nodes_only=True, needed_only=needed_only, at_least=at_least)
        verification.run(api, is_check=False)


def require_monitors(kube: Kube, release: Release, nodes: dict[str, Expected], at_least: bool) -> None:
    """All of the release's pods on nodes that are back in service."""
    title = "in service again, and waiting for its validator and its monitoring"
    with kube.patient_api(kube.settings.verify_timeout) as api, ticking(kube.runner.show, kube.subject, title):
        kube.verification(release, nodes, nodes_only=True, at_least=at_least).wait(api)


def _exempt(runner: Runner, run: RunPlan) -> set[str]:
    """The hosts that are not verified: those that were passed by or not even read, or all after a failure."""
    hosts = state.hosts(runner)
    if any(found.stage != "verify" for found in state.failures(runner).values()):
        return set(hosts)
    unread = {host for host in hosts if host in run.expected and not run.expected[host].is_verified}
    return unread | state.left(runner, run).keys()


def host(runner: Runner) -> Result:
    if runner.host in _exempt(runner, state.run_plan(runner)):
        return {"skipped": True}
    record, settings = state.record(runner), runner.settings()[0]
    found, is_checked = LinuxHost(runner, settings, record.plan), settings.health_check != "skip"
    facts, record.plan.health = require_working(found, is_checked), None
    if is_checked:
        past = health.past_of(live_node(record.plan, state.survey(runner, for_one_host=True).cluster))
        health.note(record.plan, health.examine(record.plan, facts), past, settings.health_check == "strict")
    state.keep(runner, record)
    found.require(health.problems(record.plan))
    return {"kernel": facts["kernel"]["running"] if facts else None}


def cluster(runner: Runner, may_record: bool) -> Result:
    run, kube = state.run_plan(runner), Kube(runner, runner.settings()[0])
    # A host that has failed is not waited for, also where a rescue keeps it in the play.
    passed = (it for it in state.hosts(runner) if not state.registered(runner, "__gpu_verify_host", it).get("failed"))
    exempt = _exempt(runner, run)
    plans = [state.record(runner, name).plan for name in passed if name not in exempt]
    if is_served := _verify_gpus(kube, run, plans, may_record):
        fleet_health.read_in_pods(kube, run, plans)
    if may_record and not runner.is_check:
        fleet_health.record_links(kube, plans)
    if run.action == "burn_in":
        fleet_health.name_stragglers(kube)
    fleet_health.judge(kube, plans, is_served)
    return {}


def _verify_gpus(kube: Kube, run: RunPlan, plans: list[NodePlan], may_record: bool) -> bool:
    """Whether there were any to verify."""
    runner = kube.runner
    if not (nodes := {plan.node: plan.allocatable for plan in plans if plan.node}):
        return False
    # A run that only verifies must fail here.
    if run.awaits_release and run.releases:
        runner.show("The GPUs are not verified, as nobody has applied the release yet.")
        return False
    verification = kube.verification(run.release, nodes)
    verification.after_change = any(found.differs for found in run.releases)
    verification.planned_images = run.planned_images or None
    verification.strict_images = kube.settings.image_check == "strict"
    with kube.api(TITLE) as api:
        lines = verification.run(api, runner.is_check)
        # In check mode a confirmed count has not been recorded.
        if may_record and run.recount and not runner.is_check:
            runner.report(gpu_recording.write(api, {}, run.recount, is_check=False))
    awaited = {found.desired.component for found in run.releases if found.desired.is_awaited}
    ready = (component for component in components.in_order() if component.name not in awaited)
    if wanted := [check for component in ready for check in component.readiness(kube.settings, plans)]:
        with kube.patient_api(kube.settings.verify_timeout) as api:
            checks.wait(api, wanted, kube.settings.verify_timeout)
    runner.show("\n".join(["", *lines, ""]))
    return True


def publish(runner: Runner) -> Result:
    hosts = state.hosts(runner, "ansible_play_hosts_all")
    passed = {name for name in hosts if state.registered(runner, "__gpu_verify_passed", name)}
    out = [f"{host}" for host in runner.variables.get("__gpu_plan_fleet", {}).get("hosts", {}).get("left", [])]
    return stats.publish(Job.of(runner.variables), "verify", stats.of_verify(hosts, passed, out))
