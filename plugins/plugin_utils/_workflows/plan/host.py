"""Read one host and plan it. Nothing on the host changes."""

from __future__ import annotations

import time
from dataclasses import asdict, dataclass, field, replace
from typing import cast

from ..._components import by_node, rdma_nodes, unread
from ..._components.device_plugin import running_component
from ..._components.external.live import in_force, leave_values_to_owner
from ..._components.gpu_operator import plugins
from ..._components.move_record import Move
from ..._components.release_spec import gpu_chart
from ..._components.sharing import host as sharing
from ..._host import patch, verify
from ..._host.concern import Host
from ..._host.concerns import CONCERNS
from ..._host.packages import locked
from ..._model.facts import Cluster, ClusterNode, NodeFacts
from ..._model.findings import Blocked, Finding
from ..._model.left import unreachable
from ..._model.node_marks import is_unfinished, kept_out
from ..._model.node_plan import HOST_PARTS, Drain, GoingBack, NodePlan, Sharing
from ..._model.results import HostLost, Result
from ..._model.work import Work
from ..._planner import actions, burn_in, extensions, health, node, rdma_platforms, repair
from ..._planner.approval import comparison
from ..._planner.approval.scope import NodeGroup
from ..._planner.drain import safety
from ..._planner.mirror import package_export
from ..._planner.moves import plan as moves
from ..._platforms import hosting, immutable
from ..._platforms.node_lookup import find_node
from ..._settings.settings import Settings
from .. import health_pods, package_access, state
from ..kube import Kube
from ..runner import Runner
from . import hooks, okd, talos


@dataclass(frozen=True)
class Request:
    scope: list[str]
    cluster: Cluster | None
    going_back: GoingBack | None = None
    # A move that is under way, and its stage.
    move: tuple[Move, str] | None = None
    # What a host that is planned again, during its maintenance, is held to.
    approved_nodes: list[NodeGroup] = field(default_factory=list)
    # If they were just read.
    facts: NodeFacts | None = None


def run(runner: Runner, parts: str, is_rollback: bool) -> Result:
    own = state.settings_of(runner)
    if not own or own["gpu_plan_nodes_file"]:
        return {"skipped": True}
    survey, is_verified = state.survey(runner, for_one_host=True), False
    try:
        found, is_verified = plan(
            runner, Request(extensions.scope_of(parts), survey.cluster, "asked" if is_rollback else None)
        )
    except HostLost as error:
        # A play that has lost all its hosts would end before it says why.
        may_pass = extensions.rolls_out(parts) and "__gpu_mirror_is_running" not in runner.variables
        if not (blocked := _without_ssh(runner, survey, str(error.__cause__), may_pass)):
            raise
        found = blocked
    for work in found.work.values():
        work.package_request = None
    return {**state.pack(found), "is_verified": is_verified}


def plan(runner: Runner, request: Request) -> tuple[NodePlan, bool]:
    """Also whether the facts that were read show the host to work as planned."""
    try:
        settings, _warnings = runner.settings()
        cluster = request.cluster if settings.cluster_enabled else None
        settings = in_force(settings, cluster)
        planning = _Planning(runner, request, settings, cluster, request.facts)
        if planning.is_out(planning.node()):
            return NodePlan(
                runner.host, cast(ClusterNode, planning.node())["name"], blockers=kept_out(planning.node())
            ), False
        found = planning.maintain() if actions.PART in request.scope else planning.with_health(planning.plan())
        if planning.is_out(live := safety.live_node(found, request.cluster)):
            found.blockers += kept_out(live)
        note_settings(found, settings)
        if live and "rdma" not in request.scope:
            found.rdma_label = unread.rdma_label(live, None)
        found.blockers += rdma_platforms.blockers(found) if "rdma" in request.scope else []
        if planning.facts and "cluster" in request.scope:
            found.blockers += rdma_nodes.unoffered(found, planning.facts, settings)
        sharing.plan(found, settings, request.cluster, request.scope)
        if cluster and live and plugins.offers_none(settings, cluster, live):
            found.allocatable = 0
        leave_values_to_owner(found, settings, cluster)
        found.blockers += comparison.of_replan(request.approved_nodes, found)
        if planning.facts and {"cluster", "verify"} & set(request.scope):
            return found, verify.is_verified(Host(settings, planning.facts, found)) and not health.problems(found)
    except Blocked as error:
        found = NodePlan(runner.host, blockers=error.findings)
    return found, False


def note_settings(plan: NodePlan, settings: Settings) -> None:
    """Those of the host's own that the fleet's plan goes by."""
    plan.drain, plan.sharing = cast(Drain, asdict(settings.drain)), cast(Sharing, asdict(settings.sharing))
    plan.allow_reboot, plan.must_burn_in = settings.allow_reboot, settings.burn_in.required or plan.action == "burn_in"
    if plan.rdma:
        plan.rdma_label = rdma_nodes.label_value(plan.rdma.method, settings.rdma)
    plan.wants_rdma = settings.rdma.enabled
    plan.hooks = {name: hooks.read(path) for name, path in settings.hooks.items()}


def _without_ssh(runner: Runner, survey: state.Survey, error: str, may_pass: bool) -> NodePlan | None:
    """The plan of a host that took no login, if it may be one that has no SSH, or can be passed by."""
    settings, cluster = runner.settings()[0], survey.cluster
    found = find_node(cluster, settings, names(runner)) if cluster and settings.cluster_enabled else None
    said = f"Cannot log in: {' '.join(error.split())[-200:]}"
    if doubt := immutable.may_lack_ssh(bool(survey.problems and not cluster), cluster, found):
        return NodePlan(runner.host, blockers=[Finding("host_unreadable", f"{said} {doubt[0]}", doubt[1])])
    return NodePlan(runner.host, found["name"] if found else None, blockers=[unreachable(said)]) if may_pass else None


def names(runner: Runner) -> tuple[str, str]:
    """The host's name in the inventory, and its address."""
    return runner.host, str(runner.variable("ansible_host")) if "ansible_host" in runner.variables else runner.host


def read_facts(runner: Runner, health: bool = False) -> NodeFacts:
    files = [path for concern in CONCERNS for path in concern.files]
    facts: NodeFacts = runner.read_host("node_facts", files=files, health=health)["ansible_facts"]["gpufleet"]
    return facts


def read_if_possible(
    runner: Runner, settings: Settings, cluster: Cluster | None, node: ClusterNode | None, health: bool = False
) -> NodeFacts | None:
    """None for a node of a platform that needs no login, and takes none."""
    if hosting.of(node).login == "none":
        return None
    try:
        return read_facts(runner, health)
    except (HostLost, Blocked):
        if cluster and node and by_node.may_skip_login(node, cluster, settings):
            return None
        raise


def inspect_updates(runner: Runner, settings: Settings, manager: str) -> patch.Answer:
    logins = package_access.arguments(settings, state.survey(runner, for_one_host=True).cluster, uses_mirror=False)
    return cast(patch.Answer, runner.read_host(patch.MODULE, stage="inspect", manager=manager, **logins)["answer"])


@dataclass
class _Planning:
    runner: Runner
    request: Request
    settings: Settings
    cluster: Cluster | None
    facts: NodeFacts | None = None

    def node(self) -> ClusterNode | None:
        """As far as the inventory tells."""
        return find_node(self.cluster, self.settings, names(self.runner)) if self.cluster else None

    def is_out(self, found: ClusterNode | None) -> bool:
        """Someone may be at work on such a host, so it is not even read."""
        scope = self.request.scope
        action = self.settings.maintain.action if actions.PART in scope else None
        is_wanted = action in actions.OF_NODE or (action == "repair" and repair.may_take(found))
        return (
            bool(kept_out(found)) and not is_wanted and scope != ["cluster"] and self.settings.mirror.action != "export"
        )

    def maintain(self) -> NodePlan:
        settings, action = self.settings, str(self.settings.maintain.action)
        if faults := actions.faults(settings):
            raise Blocked(*faults)
        # `out` must work for a host that is down, and `back` has no business with the others.
        if (
            self.cluster
            and (found := self.node())
            and action in actions.OF_NODE
            and (action == "out" or not kept_out(found))
        ):
            plan = unread.assume(
                self.runner.host, found, self.cluster, unread.Asked.by(settings, self.cluster), "planned"
            )
        else:
            plan = self.with_health(replace(self.plan(), action=action))
        plan.action, found = action, safety.live_node(plan, self.cluster)
        plan.include(actions.PART, Work.of(lambda: self._work(plan, action, found)))
        if self.facts and not settings.cluster_enabled:
            plan.warnings += safety.undrained_warnings(plan, self.facts)
            plan.blockers += safety.controller_blockers(plan)
        return plan

    def _work(self, plan: NodePlan, action: str, found: ClusterNode | None) -> Work:
        actions.require_supported(plan, action, found)
        if action == "out" and found:
            return actions.out(found, str(self.settings.maintain.reason))
        if action in actions.OF_NODE:
            return actions.back(found)
        if plan.blockers:
            return Work()
        if action == "burn_in":
            note_settings(plan, self.settings)
            return burn_in.plan(plan, found)
        if action == "repair":
            return repair.plan(plan, self.facts, found, self.settings, time.time())
        if action == "reboot" or not self.facts:
            return actions.rolling_reboot(plan, self.facts, self.settings)
        answer = inspect_updates(self.runner, self.settings, patch.manager(self.facts))
        return patch.plan(plan, self.facts, self.settings, answer, bool(found and is_unfinished(found)))

    @property
    def _reads_health(self) -> bool:
        return health.is_read(self.settings, self.request.scope)

    def with_health(self, plan: NodePlan) -> NodePlan:
        """Only a repair cannot be planned without a pod's reading."""
        if not self._reads_health or not (self.facts or plan.platform):
            return plan
        live, found = safety.live_node(plan, self.cluster), health.examine(plan, self.facts)
        if plan.action == "repair" and self.facts:
            repair.expect_lost_gpus(plan, self.settings)
        if plan.action == "repair" and found.unread and health.needs_pod(plan) and live and live["ready"]:
            kube, release = (
                Kube(self.runner, self.settings, plan.host),
                gpu_chart(self.settings, running_component(self.cluster)),
            )
            found = health_pods.read(kube, release, [plan.name], even_in_check_mode=True)[plan.name]
        health.note(plan, found, health.past_of(live), self.settings.health_check == "strict")
        return plan

    def plan(self) -> NodePlan:
        (host, address), settings, cluster, scope = names(self.runner), self.settings, self.cluster, self.request.scope
        if scope == ["cluster"]:
            return unread.plan_host(host, address, settings, cluster)
        found = find_node(cluster, settings, [host, address]) if cluster else None
        platform = immutable.platform_of_host(settings, scope, cluster, found)
        if platform and self.request.going_back:
            message = "rollback covers only drivers that this collection installed from packages."
            raise Blocked(Finding("no_previous_driver", message, f"Leave it out with --limit; see docs/{platform}.md."))
        if platform == "talos":
            return talos.plan_host(host, address, settings, found, scope)
        if platform == "okd" and found and cluster:
            return okd.plan_host(host, settings, found, cluster)
        if platform or scope in (["talos"], ["okd"]):
            return NodePlan(host)
        if not (cluster and found and hosting.of(found).login != "needed"):
            return self._plan_linux(host, address)
        self.facts = self.facts or read_if_possible(self.runner, settings, cluster, found, self._reads_health)
        return self._plan_linux(host, address) if self.facts else by_node.without_login(host, found, cluster, settings)

    def _plan_linux(self, host: str, address: str) -> NodePlan:
        settings, cluster, request = self.settings, self.cluster, self.request
        facts = self.facts = self.facts or read_facts(self.runner, self._reads_health)
        if settings.mirror.action == "export":
            facts = package_export.as_twin(facts, settings)
        elif settings.mirror.lock:
            facts["packages"]["locked"] = locked.for_host(settings.mirror.lock.packages, host, facts, settings)
        found = find_node(cluster, settings, [facts["hostname"], host, address]) if cluster else None
        if not (cluster and found):
            return self._with_packages(settings, facts, cluster)
        about = moves.Host(
            settings,
            facts,
            cluster,
            found,
            self._with_packages,
            lambda: self.runner.read_host("_removal_facts")["state"],
        )
        if request.move:
            return moves.plan_stage(about, *request.move)
        return moves.plan(about, may_move=set(HOST_PARTS) <= set(request.scope) and not request.going_back)

    def _with_packages(self, chosen: Settings, facts: NodeFacts, seen: Cluster | None) -> NodePlan:
        """A host with packages to install is planned twice: its package manager answers the first plan's requests."""
        given = (*names(self.runner), chosen, facts, seen, self.request.scope)
        first = node.plan_host(*given, {}, self.request.going_back)
        if not (requests := first.package_requests):
            return first
        logins = package_access.arguments(self.settings, self.cluster, any("mirror" in it for it in requests.values()))
        answers = self.runner.read_host("_package_resolve", requests=requests, **logins)["answers"]
        return node.plan_host(*given, answers, self.request.going_back)
