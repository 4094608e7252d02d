"""What it takes to have a node out of service, and how many can be."""

from __future__ import annotations

from typing import cast

from ....module_utils._kube.api.client import Object
from ....module_utils._kube.api.errors import ClusterError
from ....module_utils._kube.maintenance import eviction, leases
from ....module_utils._kube.nodes import controller_place, drain_rules, machine, operands, progress, projection
from ....module_utils._shared.steps import routine, step
from ..._model.facts import Cluster, ClusterNode
from ..._model.findings import Finding, Verdict, some
from ..._model.node_marks import is_unfinished, kept_out
from ..._model.node_plan import NodePlan
from ..._model.work import Work
from ..._platforms import features
from .. import repair
from ..actions import OF_NODE
from . import safety

CORDON = routine("cordon", "cordon the node until it is verified")
KEEP_CORDON = routine("keep_cordon", "keep the cordon that someone else set")
EVICTIONS = {
    "all": step("evict_all", "evict all pods but those of DaemonSets (with GPUs now: {pods})"),
    "gpu": step("evict_gpu_pods", "evict the pods that use GPUs (now: {pods})"),
}
OPT_INS = {"drain_bare_pod": "delete_bare_pods", "drain_emptydir": "delete_emptydir_data"}


def plan(node: NodePlan, disruption: str, ends_all_pods: bool, cluster: Cluster | None) -> Work:
    """The actions are its Order. A host that is in no cluster gets an empty one."""
    found = safety.live_node(node, cluster)
    if not cluster or not found or not node.drain:
        return Work()
    evicts_all = disruption == "reboot" or (ends_all_pods and disruption != "none")
    harms_pods = evicts_all or disruption == "drain"
    drains = harms_pods and node.drain["enabled"]
    work = Work()
    is_out = kept_out(found)
    record = None if is_out else _note_earlier_run(work, found)
    rules: drain_rules.Rules = {
        "evict": ("all" if evicts_all else "gpu") if drains else "none",
        "wait_for": node.drain["wait_for"],
        "waived": [code for code, setting in OPT_INS.items() if dict(node.drain)[setting]],
        "is_lenient": record.is_first if record else node.found_driver is None and not found["allocatable"],
    }
    work.actions = {
        **rules,
        "node": found["name"],
        "must_be_idle": harms_pods and not drains,
        "pause": drains,
        "keep": [],
        "operands": found["operands"],
        "is_operators": node.driver["source"] == "operator",
        "machine": node.machine,
        "ends_controller": found["runs_controller"] and safety.ends_controller(disruption, evicts_all),
        "seen": {key: dict(found)[key] for key in ("boot_id", "turn", *machine.LASTING_IDS)}
        | {"failure": cluster.get("failure")},
    }
    if node.action in OF_NODE:
        # `out` ends no program on the host, and must not leave pods behind.
        work.actions |= {"takes_any": True, "ends_controller": False, "is_lenient": False}
        rules["is_lenient"] = False
    elif is_out and node.action == "repair" and repair.may_take(found):
        work.actions["takes_any"] = True
    else:
        work.blockers += is_out
    if drains:
        _plan_drain(work, found, rules)
    elif harms_pods and found["gpu_pods"] and all(blocker.code != "node_busy" for blocker in node.blockers):
        message = f"The change would end pods that use GPUs: {some(found['gpu_pods'])}."
        work.blockers.append(Finding("node_busy", message, "Wait for them, or set gpu_drain_enabled=true."))
    if evicts_all and not drains:
        reboot = f"the node {'will' if node.will_reboot else 'may'} be rebooted under its pods"
        harm = reboot if disruption == "reboot" else "the node's pods will be ended"
        message = f"gpu_drain_enabled is false, so {harm}."
        work.warnings.append(Finding("not_drained", message, "Drain it first, or set gpu_drain_enabled=true."))
    if work.actions["ends_controller"] and all(found.code != controller_place.CODE for found in work.blockers):
        work.blockers.append(safety.ON_CONTROLLER)
    return work


def _note_earlier_run(work: Work, node: ClusterNode) -> progress.Progress | None:
    try:
        record = progress.read(node["name"], node["annotations"])
    except ClusterError as error:
        work.blockers.append(Finding(error.code, error.message, error.fix))
        return None
    if not record:
        return None
    change = f" ({record.target})" if record.target else ""
    if node["turn"] == leases.AT_WORK:
        wording = "wait for the run that has the node{change}, or take over if it was killed"
        work.do(routine("await_other_run", wording).noting(change=change))
    else:
        work.do(routine("finish_change", "finish the change that an earlier run began{change}").noting(change=change))
    if record.phase == "held":
        message = f"An earlier run left the node cordoned, as it could not be repaired. {record.reason}".strip()
        fix = "This run tries it first, and stops unless it passes verification. To go on without it, take it `out`."
        work.warnings.append(Finding("node_held", message, fix))
    return record


def _plan_drain(work: Work, node: ClusterNode, rules: drain_rules.Rules) -> None:
    jobs = [pod["name"] for pod in node["notable_pods"] if drain_rules.is_awaited(pod, rules)]
    going = [pod for pod in node["notable_pods"] if drain_rules.must_go(pod, rules) and pod["name"] not in jobs]
    is_theirs = node["is_cordoned"] and not node["is_cordon_ours"]
    work.do(KEEP_CORDON if is_theirs else CORDON)
    if rules["wait_for"]:
        wording = "wait for pods with {selector} to finish (now: {pods})"
        work.do(step("await_jobs", wording, selector=rules["wait_for"]).noting(pods=some(jobs) or "none"))
    with_gpus = some([pod["name"] for pod in going if pod["uses_gpu"]]) or "none"
    work.do(EVICTIONS[rules["evict"]].noting(pods=with_gpus))
    if any(operands.to_pause(node["labels"], stage) for stage in operands.STAGES):
        work.do(routine("pause_operands", "pause NVIDIA's pods on the node"))

    needed = [pod for pod in going if not drain_rules.may_stay(pod, rules)]
    work.blockers += [Finding(*found) for found in drain_rules.obstacles(needed, rules)]
    for code, message, fix in drain_rules.obstacles([pod for pod in going if pod not in needed], rules):
        staying = "They use no GPU and this is a first installation, so they stay through the change."
        work.warnings.append(Finding(code, f"{message} {staying}", fix))
    if waiting := [drain_rules.with_budgets(pod) for pod in needed if pod["must_wait"]]:
        message = f"A disruption budget cannot spare these pods just now: {some(waiting)}."
        fix = "The drain waits up to gpu_drain_timeout. See why the budget's other pods are not Ready."
        work.warnings.append(Finding("drain_budget_waits", message, fix))
    if held := [drain_rules.with_finalizers(pod) for pod in going if pod.get("finalizers")]:
        message = f"These pods are being deleted already, and a finalizer holds them: {some(held)}."
        fix = f"The drain waits up to gpu_drain_timeout. {eviction.FINALIZER_FIX}"
        work.warnings.append(Finding("drain_finalizer", message, fix))
    if fixed := [pod["name"] for pod in node["notable_pods"] if pod["is_fixed"] and pod["uses_gpu"]]:
        message = f"These DaemonSet or static pods use GPUs, and no drain moves them: {some(fixed)}."
        fix = f"Stop them, or label the node {operands.DEPLOY}client=true and put that in the DaemonSet's nodeSelector."
        work.warnings.append(Finding("drain_daemonset", message, fix))


def gpu_nodes(nodes: list[NodePlan], cluster: Cluster | None) -> list[str]:
    """The Nodes that count against gpu_max_unavailable."""
    if not cluster:
        return []
    shown = (name for name, found in cluster["nodes"].items() if features.shows_gpu(found))
    return sorted({*shown, *(node.node for node in nodes if node.node)})


def room(
    limit: int, cluster: Cluster | None, fleet: list[str], changing: list[str], for_good: bool = False
) -> tuple[int, Verdict]:
    """How many nodes may go at once. Those that this run or another is about to bring back are not in the way."""
    if not cluster or not changing:
        return limit, Verdict()
    known = cluster["nodes"]
    out = projection.out_of_service(cast(dict[str, Object], known), fleet)
    lasting = {
        name: why for name, why in out.items() if not _comes_back(known[name], name in changing and not for_good)
    }
    waiting = [name for name in changing if name not in out]
    left = limit - len(lasting)
    if for_good and len(waiting) > max(left, 0):
        message = f"gpu_max_unavailable allows {limit} out of service, and that would be {len(lasting) + len(waiting)}."
        return 1, Verdict([Finding("no_room", message, "Name fewer with --limit, or raise it.", waiting)])
    if not lasting or not waiting:
        return limit, Verdict()
    listed = some([f"{name} ({why})" for name, why in sorted(lasting.items())])
    message = f"gpu_max_unavailable allows {limit} out of service, and these already are: {listed}."
    fix = "Bring them back (a run that includes an unfinished node finishes it), or raise gpu_max_unavailable."
    if left > 0:
        return left, Verdict(warnings=[Finding("little_room", message, fix)] if len(waiting) > left else [])
    if sum(why != projection.UPGRADING for why in lasting.values()) < limit:
        return 1, Verdict(warnings=[Finding("little_room", message, "The run waits for the operator.")])
    return 1, Verdict([Finding("no_room", message, fix, waiting)])


def _comes_back(node: ClusterNode, is_changing: bool) -> bool:
    is_attended = node["turn"] == leases.AT_WORK or (is_changing and is_unfinished(node))
    return is_attended and (node["is_cordon_ours"] or not node["is_cordoned"])
