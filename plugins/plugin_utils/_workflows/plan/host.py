"""Read one host and plan it. Nothing on the host changes."""

from __future__ import annotations

from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from ..._components import unread
from ..._components.move_record import Move
from ..._components.sharing import host as sharing
from ..._host import verify
from ..._host.packages import access, locked
from ..._model import lock_file
from ..._model.facts import Cluster, NodeFacts
from ..._model.findings import Blocked, Finding
from ..._model.node_plan import HOST_PARTS, NodePlan
from ..._planner import node
from ..._planner.approval import comparison
from ..._planner.mirror import package_export
from ..._planner.moves import plan as moves
from ..._platforms import immutable
from ..._platforms.node_lookup import find_node
from ..._settings.settings import Settings
from ..runner import Runner
from . import okd, talos


@dataclass(frozen=True)
class Request:
    scope: list[str]
    cluster: Cluster | None
    # "rollback", or "retreat" after a failure.
    going_back: str | None = None
    # A move that is under way, and its stage.
    move: tuple[Move, str] | None = None
    # What a host that is planned again, in its turn, is held to.
    approved_nodes: list[dict[str, Any]] = field(default_factory=list)


def plan(runner: Runner, request: Request) -> tuple[NodePlan, bool]:
    """Also whether the facts that were read show the host to work as planned."""
    try:
        settings, _warnings = runner.settings()
        planning = _Planning(runner, request, settings, request.cluster if settings.cluster_enabled else None)
        found = planning.plan()
        found.drain, found.sharing = asdict(settings.drain), asdict(settings.sharing)
        found.allow_reboot = settings.allow_reboot
        sharing.plan(found, settings, request.cluster, request.scope)
        found.blockers += comparison.of_replan(request.approved_nodes, found)
        if planning.facts and {"cluster", "verify"} & set(request.scope):
            return found, verify.is_verified(planning.facts, found, settings)
    except Blocked as error:
        found = NodePlan(str(runner.variables["inventory_hostname"]), blockers=error.findings)
    return found, False


def without_ssh(runner: Runner, cluster: Cluster | None, is_unread: bool, error: str) -> NodePlan | None:
    """The plan of a host that took no login, if it may be one that has no SSH. `is_unread` is said of the cluster."""
    settings, _warnings = runner.settings()
    found = find_node(cluster, settings, names(runner)) if cluster and settings.cluster_enabled else None
    if not (doubt := immutable.may_lack_ssh(is_unread, cluster, found)):
        return None
    message = f"Cannot log in: {' '.join(error.split())[-200:]} {doubt[0]}"
    return NodePlan(names(runner)[0], blockers=[Finding("host_unreadable", message, doubt[1])])


def names(runner: Runner) -> tuple[str, str]:
    """The host's name in the inventory, and its address."""
    host = str(runner.variables["inventory_hostname"])
    return host, str(runner.variable("ansible_host")) if "ansible_host" in runner.variables else host


def read_facts(runner: Runner) -> NodeFacts:
    facts: NodeFacts = runner.read_host("node_facts")["ansible_facts"]["gpufleet"]
    return facts


@dataclass
class _Planning:
    runner: Runner
    request: Request
    settings: Settings
    cluster: Cluster | None
    facts: NodeFacts | None = None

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
        return self._plan_linux(host, address)

    def _plan_linux(self, host: str, address: str) -> NodePlan:
        settings, cluster, request = self.settings, self.cluster, self.request
        facts = self.facts = read_facts(self.runner)
        if settings.mirror.action == "export":
            facts = package_export.as_twin(facts, settings)
        elif settings.mirror.lock_file:
            section = lock_file.read(Path(settings.mirror.lock_file)).packages
            facts["packages"]["locked"] = locked.for_host(section, host, facts, settings)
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
        logins = access.arguments(self.settings, self.cluster, any("mirror" in it for it in requests.values()))
        answers = self.runner.read_host("_package_resolve", requests=requests, **logins)["answers"]
        return node.plan_host(*given, answers, self.request.going_back)
