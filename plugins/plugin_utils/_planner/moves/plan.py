"""Move a node between the operator's driver and the host's, when gpu_driver_source names the other owner.

The plan is made for the host as it will be once the old owner has left. During the node's maintenance it is made
again, for the host as it then is. A failed move is undone by the reverse move.
"""

from __future__ import annotations

import copy
from collections.abc import Callable
from dataclasses import dataclass, replace

from ....module_utils._node import paths
from ....module_utils._shared.steps import Step, step
from ..._components import move_record
from ..._components.move_record import Move
from ..._host import reboot
from ..._host.driver import ownership
from ..._host.runtime import kinds as runtime_kinds
from ..._host.runtime import plan as runtime
from ..._host.toolkit import plan as toolkit
from ..._model import records
from ..._model.chart_values import lookup
from ..._model.facts import Cluster, ClusterNode, NodeFacts
from ..._model.findings import Blocked, Finding
from ..._model.node_marks import DEPLOY_LABELS, is_opted_out, is_unfinished
from ..._model.node_plan import HOST_PARTS, NodePlan, OwnerChange
from ..._model.removal_facts import HostState
from ..._model.work import Work
from ..._platforms.owners import Stated
from ..._settings.settings import Settings
from ..._settings.values import Values
from ..remove import host as removal

TOOLKIT_DROP_IN = "/99-nvidia.toml"
OWN_TOOLKIT = Finding(
    "toolkit_conflict",
    "A node can move to or from the operator's driver only together with the operator's toolkit.",
    "Keep the driver's source, or drain the node and set it up anew: run remove.yml on it, and then site.yml.",
)


@dataclass(frozen=True)
class Host:
    settings: Settings
    facts: NodeFacts
    cluster: Cluster
    node: ClusterNode
    # node.plan_host, with its requests for packages answered.
    plan: Callable[[Settings, NodeFacts, Cluster], NodePlan]
    removal_state: Callable[[], HostState]

    def without(self, parts: list[str]) -> Cluster:
        """The survey, once the operator's pods for these parts have left the node."""
        node, cluster = self.node.copy(), self.cluster.copy()
        node["operands"] = [name for name in node["operands"] if name not in parts]
        cluster["nodes"] = cluster["nodes"] | {node["name"]: node}
        return cluster

    def toolkit_beside(self, driver_source: str, facts: NodeFacts, node: ClusterNode) -> str:
        return toolkit.source(facts, self.settings, driver_source, node, Stated.by(self.settings, self.cluster))

    def plan_for(self, settings: Settings, facts: NodeFacts, move: Move) -> NodePlan:
        cluster = self.without(move.parts)
        cluster["nodes"][self.node["name"]]["operands"] += [] if "toolkit" in move.parts else ["toolkit"]
        return self.plan(settings, facts, cluster)


def plan(host: Host, may_move: bool) -> NodePlan:
    """`may_move` says that the run changes whole hosts in a roll-out, and is no rollback."""
    begun = move_record.read(host.node)
    move = _asked(host, begun) if may_move and host.facts["kernel"]["can_load_modules"] else None
    if not move:
        # Until a moved node is given back, the drain's record lists the pods that it had before.
        gone = [part for part in DEPLOY_LABELS if is_unfinished(host.node) and is_opted_out(host.node, part)]
        result = host.plan(host.settings, host.facts, host.without(gone) if gone else host.cluster)
        if begun:
            message = f"An earlier run began to move this node to the {begun.to}'s driver, and did not finish."
            fix = (
                f"Run site.yml with gpu_driver_source={begun.to} to finish that, or with the other owner to turn back."
            )
            # What else the plan finds would be the move's leftovers.
            result.blockers = [Finding("move_unfinished", message, fix)]
        return result
    result = _to_host(host, move) if move.to == "host" else _to_operator(host, move, is_begun=bool(begun))
    module = ownership.module_on_host(host.facts)
    result.found_driver = module["version"] if module else None
    result.reason = f"gpu_driver_source is {move.to}, so the node moves to the {move.to}'s driver"
    if not begun and _pairs_with_hosts_toolkit(host, move):
        result.blockers.append(OWN_TOOLKIT)
    if not host.settings.allow_reboot:
        result.blockers = [found for found in result.blockers if found.code != "reboot_needed"]
        result.blockers.append(reboot.refusal(f"the node moves to the {move.to}'s driver"))
    return result


def _pairs_with_hosts_toolkit(host: Host, move: Move) -> bool:
    """Each direction is the other's rollback, and the one to the operator removes the host's toolkit."""
    if move.to == "host":
        return toolkit.is_set_up_by_us(host.facts)
    return host.toolkit_beside("operator", host.facts, host.node) != "operator"


def _asked(host: Host, begun: Move | None) -> Move | None:
    facts, asked = host.facts, host.settings.driver_source
    record = records.read(facts, "driver")
    # Someone else's driver is never removed, and going back from a move to the host would remove it too.
    is_foreign = facts["driver"]["from_runfile"] or (not record and ownership.is_on_disk(facts, record))
    if asked not in move_record.OWNERS or is_foreign:
        return None
    if begun:
        if asked == "host":
            return Move(asked, way_back=_left_open(begun.way_back, host.settings))
        return begun if begun.to == asked else Move(asked)
    if asked == "host":
        if not ownership.is_operators(facts, record, host.node):
            return None
        gone = _without_operator(facts, Move(asked)), host.without(move_record.BOTH)["nodes"][host.node["name"]]
        return Move(asked, ["driver"] if host.toolkit_beside("host", *gone) == "operator" else move_record.BOTH)
    if not record:
        return None
    has_toolkit = toolkit.is_operators(facts, host.node)
    return Move(asked, ["driver"] if has_toolkit else move_record.BOTH, move_record.host_has(facts, record))


def _left_open(earlier: Values, asked: Settings) -> Values:
    """A host that turns back may have lost its driver already. It gets the one that it had, unless told otherwise."""
    is_open = {
        "gpu_driver_version": not (asked.driver_version or asked.driver_branch),
        "gpu_driver_kernel_module": asked.driver_kernel_module == "auto",
        "gpu_driver_package_source": asked.driver_package_source == "auto",
        "gpu_toolkit_version": not asked.toolkit_version,
    }
    return {name: value for name, value in earlier.items() if is_open.get(name)}


def _change(move: Move, steps: list[Step]) -> OwnerChange:
    return OwnerChange(move.to, move.parts, move.text(), steps)


def _reboot(owner: str) -> Step:
    return step("reboot_out_of", "reboot, so that no module of the {owner}'s remains", owner=owner).causing("reboot")


def _to_host(host: Host, move: Move) -> NodePlan:
    result = host.plan_for(move.host_settings(host.settings), _without_operator(host.facts, move), move)
    opt_out = step("opt_out", "opt out of the operator's driver and toolkit, and wait for their pods to go")
    result.move = _change(move, [opt_out, _reboot("operator")])
    return result


def _without_operator(facts: NodeFacts, move: Move) -> NodeFacts:
    future = copy.deepcopy(facts)
    future["driver"]["loaded"], future["driver"]["from_operator"] = None, False
    if "toolkit" in move.parts and facts["toolkit"]["from_operator"]:
        future["toolkit"]["from_operator"] = False
        for found in runtime_kinds.installed(future).values():
            found["files"] = [file for file in found["files"] if not file["path"].endswith(TOOLKIT_DROP_IN)]
            if live := found["live"]:
                live["handlers"] = {name: about for name, about in live["handlers"].items() if "nvidia" not in name}
    return future


def _without_records(facts: NodeFacts) -> NodeFacts:
    future = copy.deepcopy(facts)
    future["files"] |= dict.fromkeys([paths.PROGRESS, *map(paths.RECORD.format, HOST_PARTS)])
    return future


def _to_operator(host: Host, move: Move, is_begun: bool) -> NodePlan:
    future = _without_records(host.facts)
    future["driver"]["loaded"], future["driver"]["built"] = None, dict.fromkeys(future["driver"]["built"])
    result = host.plan_for(host.settings, future, move)
    # Nothing changes before the chart has the driver on.
    afterwards, result.steps, result.disruption, result.needs_idle = result.steps, [], "none", False
    result.work = NodePlan(result.host).work
    leaving = _removal(host)
    result.blockers += leaving.blockers
    result.warnings += leaving.warnings
    if not is_begun and not result.blockers:
        _judge_reverse(result, host, move)
    opt_in = step("opt_in", "opt in to the operator's {parts}", parts=" and ".join(move.parts))
    result.move = _change(move, [*leaving.steps, *afterwards, opt_in])
    return result


def _judge_reverse(result: NodePlan, host: Host, move: Move) -> None:
    """Removal takes the driver's dependencies too, so going back is a first install, from the repositories."""
    trial = host.plan_for(move.host_settings(host.settings), _without_records(host.facts), move)
    is_required = host.settings.driver_require_way_back
    for found in (found for found in trial.blockers if found.code != "reboot_needed"):
        version = move.way_back["gpu_driver_version"]
        message = f"If the operator's driver failed, driver {version} could not be put back. {found.message}"
        fix = found.fix + (" Or set gpu_driver_require_way_back=false." if is_required else "")
        (result.blockers if is_required else result.warnings).append(Finding("no_way_back", message, fix))


def _removal(host: Host) -> Work:
    try:
        work = removal.plan(
            host.facts, host.removal_state(), host.settings, HOST_PARTS, keeps_nouveau_out=True, keeps_network=True
        )
    except Blocked as error:
        return Work(blockers=error.findings)
    if records.read(host.facts, "driver") and "driver" not in work.actions["gone"]:
        why, fix = work.actions["staying"]["driver"]
        message = f"The operator's driver cannot run beside the host's. {why}"
        return Work(blockers=[Finding("driver_conflict", message, f"{fix} Or set gpu_driver_source=auto.")])
    # Before the records, which are what tells the next run that something is left.
    work.actions["records"] = [paths.STORE, paths.BUILDS, paths.PROGRESS, *work.actions["records"]]
    if not work.actions.get("reboot"):
        work.do(_reboot("host"), reboot=True)
    return work


def plan_stage(host: Host, move: Move, stage: str) -> NodePlan:
    """While the node is drained and opted out. `stage` is "removal", or the owner that now takes the node."""
    if stage == "removal":
        result = NodePlan(host.node["name"])
        result.include("remove", _removal(host))
        return result
    if stage == "operator":
        return host.plan_for(replace(host.settings, driver_source="operator"), host.facts, move)
    result = host.plan_for(move.host_settings(host.settings), host.facts, move)
    result.blockers += _toolkit_leftovers(host) if "toolkit" in move.parts else []
    return result


def _toolkit_leftovers(host: Host) -> list[Finding]:
    """Its programs stay on the disk, so a handler that names them would pass for a working one."""
    folder = f"{str(lookup(host.settings.operator_values, 'toolkit.installDir') or '/usr/local/nvidia').rstrip('/')}/"
    for kind, found in runtime_kinds.installed(host.facts).items():
        binary = lookup(found["live"] or {}, "handlers.nvidia.binary")
        if kind not in runtime.SELF_CONFIGURING and str(binary).startswith(f"{folder}toolkit/"):
            name = runtime_kinds.KINDS[kind].name
            message = f"The operator's toolkit has left without undoing its settings: {name} still calls {binary}."
            return [Finding("runtime_config", message, "See how its pod ends when it is deleted, and run again.")]
    return []
