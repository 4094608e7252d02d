"""Plan one host, concern by concern."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import asdict, replace
from functools import partial

from ...module_utils._node.system.pci import PASSED_THROUGH
from ...module_utils._shared.steps import worst
from .._host import concerns, gpu_count, kernel_change, preconditions, reboot
from .._host.concern import Host, Planning
from .._host.concerns import CONCERNS
from .._host.driver import ownership
from .._host.runtime import plan as runtime
from .._host.toolkit import plan as toolkit
from .._model import records
from .._model.facts import Cluster, ClusterNode, NodeFacts
from .._model.findings import Blocked, Finding
from .._model.node_marks import NOT_READY, is_unfinished
from .._model.node_plan import GoingBack, NodePlan, Target
from .._model.owner import Owner
from .._model.package_facts import Answer
from .._model.work import Work
from .._platforms import hosting, linux, nfd, owners
from .._platforms.node_lookup import find_node, not_in_cluster
from .._platforms.owners import Stated
from .._settings.settings import Settings
from .drain import safety


def plan_host(
    host: str,
    address: str,
    settings: Settings,
    facts: NodeFacts,
    cluster: Cluster | None,
    scope: Iterable[str],
    answers: dict[str, Answer],
    going_back: GoingBack | None = None,
    reboot_cause: str | None = None,
) -> NodePlan:
    """While the result has package_requests without answers, it is incomplete."""
    node = find_node(cluster, settings, [facts["hostname"], host, address]) if cluster else None
    plan = NodePlan(host, node["name"] if node else None, machine=facts["ids"])
    plan.system = f"{facts['os']['id']} {facts['os']['version_id']}".strip()
    plan.gpus = [gpu["device_id"] for gpu in facts["gpus"] if gpu["bound_to"] not in PASSED_THROUGH]
    plan.allocatable = settings.verify_allocatable or len(plan.gpus)
    plan.kernels, plan.pending_reboot = kernel_change.kernels(facts), reboot.pending(facts)
    plan.is_ailing = bool(facts["driver"]["loaded"]) and facts["driver"]["smi"]["gpus"] < len(plan.gpus)
    plan.warnings += reboot.unverified_kernel(facts) if "maintain" not in scope else []
    try:
        owner = _find_owners(plan, settings, facts, cluster, set(scope))
        add_ons = concerns.add_ons(Host(settings, facts, plan), node)
        given = cluster, set(scope), answers, going_back, owner, add_ons, reboot_cause
        _plan_concerns(Planning(settings, facts, plan, *given))
        # The driver's modules may not fit what that concern has changed on disk, as with peermem and OFED.
        if "load" in plan.work["driver"].actions and (cause := reboot.cause_in(plan)):
            return plan_host(host, address, settings, facts, cluster, scope, answers, going_back, cause)
    except Blocked as error:
        plan.blockers += error.findings
    else:
        plan.blockers += _cluster_obstacles(settings, facts, cluster, node) if cluster else []
    if facts["driver"]["loaded"] and _reload_cuts_gpus(plan, facts, cluster):
        plan.disruption = worst(plan.disruption, "drain")
    plan.needs_idle = plan.disruption in ("drain", "reboot")
    # A cluster that could not be read blocks the run anyway.
    if not cluster and not (settings.cluster_enabled and {"cluster", "verify"} & set(scope)):
        plan.warnings += safety.undrained_warnings(plan, facts)
        plan.blockers += safety.controller_blockers(plan)
    os_release = {"ID": facts["os"]["id"], "VERSION_ID": facts["os"]["version_id"]}
    plan.features = nfd.from_host(os_release, facts["kernel"]["running"])
    return plan


def _find_owners(
    plan: NodePlan, settings: Settings, facts: NodeFacts, cluster: Cluster | None, scope: set[str]
) -> Owner:
    """Adds the GPUs, and who supplies the driver and the toolkit, which every concern goes by."""
    node = safety.live_node(plan, cluster)
    if not plan.gpus and not facts["kernel"]["can_load_modules"]:
        plan.gpus = settings.driver_device_ids
    if not plan.gpus and scope & {"driver", "verify"}:
        raise Blocked(hosting.of(node).obstacle or _no_gpu(facts))
    # An image that is being built will run on other GPUs, and an export changes no host.
    if scope & {"driver", "verify"} and facts["kernel"]["can_load_modules"] and settings.mirror.action != "export":
        plan.gpu_count = gpu_count.plan(gpu_count.on_bus(facts["gpus"]), settings.verify_count, node, facts)

    record = records.read(facts, "driver")
    owner = ownership.decide(settings.driver_source, facts, record, node)
    stated = Stated.by(settings, cluster)
    if owner.source == "host" and node and settings.driver_source == "auto" and not record:
        if owners.driver(node, stated) == "operator":
            owner = Owner("operator", owners.BY_VALUES)
        elif _falls_to_operator(facts, settings):
            owner = Owner("operator", f"this release cannot install a driver on {plan.system or 'that system'}")
    toolkit_source = toolkit.source(facts, settings, owner.source, node, stated)
    if "host" in (owner.source, toolkit_source):
        linux.identify(facts)
    plan.driver["source"], plan.reason = owner.source, owner.reason
    plan.toolkit.update(source=toolkit_source, version=toolkit.installed_version(facts))
    if module := ownership.module_on_host(facts):
        plan.found_driver = module["version"]
        plan.driver.update(asdict(Target(module["version"].split(".")[0], **module)))
    return owner


def _plan_concerns(host: Planning) -> None:
    plan = host.plan
    latest = [concern for concern in CONCERNS if host.going_back == "asked" and concern.is_latest_change(host)]
    for concern in (concern for concern in CONCERNS if concern.name in host.scope):
        # The others stay as they are, as they do after a failure.
        given = replace(host, going_back="automatic") if latest and concern not in latest else host
        plan.include(concern.name, Work.of(partial(concern.plan, given)))
    # They may have come with the change that is to be undone or finished.
    is_unfinished_here = any(work.actions.get("unverified") for work in plan.work.values())
    if not (host.going_back or is_unfinished_here or host.settings.mirror.action == "export"):
        plan.lapses = [found for concern in CONCERNS for found in concern.lapses(host)]
    # After a failure, going back is worth a try whatever the odds. An export changes nothing.
    if host.going_back != "automatic" and host.settings.mirror.action != "export":
        verdict = preconditions.of_change(host.facts, plan.work, host.scope, host.going_back == "asked")
        plan.blockers += [found for found in verdict.blockers if found not in plan.blockers]
        plan.warnings += verdict.warnings


def _falls_to_operator(facts: NodeFacts, settings: Settings) -> bool:
    """Only where a missing image would stop the run, and the operator's toolkit finds the runtime by itself."""
    return settings.image_check == "strict" and runtime.suits_operator(facts) and not linux.is_supported(facts)


def _no_gpu(facts: NodeFacts) -> Finding:
    message = "Every NVIDIA GPU is passed through to a guest." if facts["gpus"] else "No NVIDIA GPU is on the PCI bus."
    baking = "" if facts["kernel"]["can_load_modules"] else ", or name an image's future GPUs in gpu_driver_device_ids"
    return Finding("no_gpu", message, f"Take the host out of gpu_nodes{baking}.")


def _cluster_obstacles(
    settings: Settings, facts: NodeFacts, cluster: Cluster, node: ClusterNode | None
) -> list[Finding]:
    if not node:
        return [not_in_cluster(cluster, settings.node_name or "the host")]
    obstacles = []
    # A run that was cut off may have left it so, and only the next can finish that.
    if not node["ready"] and not is_unfinished(node):
        obstacles.append(NOT_READY)
    if not facts["kernel"]["can_load_modules"] and not facts["driver"]["loaded"]:
        message = f"This {facts['environment']} cannot load a driver, so its GPUs would never be allocatable."
        obstacles.append(Finding("cannot_load_driver", message, "Set gpu_cluster_enabled=false for it."))
    return obstacles


def _reload_cuts_gpus(plan: NodePlan, facts: NodeFacts, cluster: Cluster | None) -> bool:
    uses_cdi = cluster and cluster["policy"] and cluster["policy"]["cdi"]
    reloads = any(work.actions.get("reloads_systemd") for work in plan.work.values())
    return reloads and not uses_cdi and runtime.reload_can_cut_gpus(facts)
