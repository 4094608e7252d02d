"""Plan one host, from its driver, toolkit and runtime."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import asdict

from ...module_utils._kube.nodes import progress
from ...module_utils._node.system.pci import PASSED_THROUGH
from .._host import gpu_count, ignored_settings, kernel_change, preconditions
from .._host import warnings as host_warnings
from .._host.driver import fabric, ownership, persistence, way_back
from .._host.driver import plan as driver
from .._host.runtime import network
from .._host.runtime import plan as runtime
from .._host.toolkit import plan as toolkit
from .._model import records
from .._model.facts import Cluster, ClusterNode, NodeFacts
from .._model.findings import Blocked, Finding
from .._model.node_plan import NodePlan, Target
from .._model.package_facts import Answer
from .._model.work import DISRUPTIONS, Work
from .._platforms import linux, nfd
from .._platforms.node_lookup import find_node, not_in_cluster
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
    going_back: str | None = None,
) -> NodePlan:
    """While the result has package_requests without answers, it is incomplete.

    `going_back` is "rollback" for the previous driver, or "retreat" to undo only a change that is not settled.
    """
    node = find_node(cluster, settings, [facts["hostname"], host, address]) if cluster else None
    plan = NodePlan(host, node["name"] if node else None, machine=facts["ids"])
    plan.system = f"{facts['os']['id']} {facts['os']['version_id']}".strip()
    plan.gpus = [gpu["device_id"] for gpu in facts["gpus"] if gpu["bound_to"] not in PASSED_THROUGH]
    plan.allocatable = settings.verify_allocatable or len(plan.gpus)
    plan.kernels = kernel_change.kernels(facts)
    try:
        _plan_parts(plan, settings, facts, cluster, node, set(scope), answers, going_back)
    except Blocked as error:
        plan.blockers += error.findings
    else:
        plan.blockers += _cluster_obstacles(settings, facts, cluster, node) if cluster else []
    if facts["driver"]["loaded"] and _reload_cuts_gpus(plan, facts, cluster):
        plan.disruption = max(plan.disruption, "drain", key=DISRUPTIONS.index)
    plan.needs_idle = plan.disruption in ("drain", "reboot")
    # A cluster that could not be read blocks the run anyway.
    if not cluster and not (settings.cluster_enabled and {"cluster", "verify"} & set(scope)):
        plan.warnings += safety.undrained_warnings(plan, facts)
        plan.blockers += safety.controller_blockers(plan)
    os_release = {"ID": facts["os"]["id"], "VERSION_ID": facts["os"]["version_id"]}
    plan.features = nfd.from_host(os_release, facts["kernel"]["running"])
    return plan


def _plan_parts(
    plan: NodePlan,
    settings: Settings,
    facts: NodeFacts,
    cluster: Cluster | None,
    node: ClusterNode | None,
    scope: set[str],
    answers: dict[str, Answer],
    going_back: str | None,
) -> None:
    if not plan.gpus and not facts["kernel"]["can_load_modules"]:
        plan.gpus = settings.driver_device_ids
    if not plan.gpus and scope & {"driver", "verify"}:
        raise Blocked(_no_gpu(facts))
    # An image that is being built will run on other GPUs, and an export changes no host.
    if scope & {"driver", "verify"} and facts["kernel"]["can_load_modules"] and settings.mirror.action != "export":
        plan.gpu_count = gpu_count.plan(gpu_count.on_bus(facts["gpus"]), settings.verify_count, node, facts)

    record = records.read(facts, "driver")
    owner = ownership.decide(settings.driver_source, facts, record, node)
    if owner.source == "host" and node and _falls_to_operator(facts, settings):
        owner = ownership.Owner("operator", f"this release cannot install a driver on {plan.system or 'that system'}")
    toolkit_source = toolkit.source(facts, settings, owner.source, node)
    if "host" in (owner.source, toolkit_source):
        linux.identify(facts)
    plan.driver["source"], plan.reason = owner.source, owner.reason
    plan.toolkit.update(source=toolkit_source, version=toolkit.installed_version(facts))
    if module := ownership.module_on_host(facts):
        plan.found_driver = module["version"]
        plan.driver.update(asdict(Target(module["version"].split(".")[0], **module)))

    def plan_driver() -> Work:
        if going_back == "rollback" and owner.source != "host":
            raise Blocked(way_back.NOTHING_EARLIER)
        if owner.objection:
            raise Blocked(owner.objection)
        if owner.source == "preinstalled":
            return Work(
                blockers=fabric.preinstalled_obstacles(facts),
                warnings=_ignored_version(settings, plan.driver["version"]),
            )
        if owner.source == "operator":
            plan.driver.update(
                version=settings.driver_version,
                kernel_module=settings.driver_kernel_module,
                branch=settings.driver_branch,
            )
            return driver.plan_for_operator(facts, settings)
        back = going_back == "rollback", going_back == "retreat"
        work, target = driver.plan_for_host(facts, settings, plan.gpus, record, answers.get("driver"), *back)
        plan.driver.update(asdict(target))
        return work

    def plan_toolkit() -> Work:
        work, plan.toolkit["version"] = toolkit.plan_for_host(facts, settings, answers.get("toolkit"), bool(going_back))
        return work

    if "driver" in scope:
        plan.include("driver", plan_driver)
        plan.blockers += fabric.kernel_obstacles(facts, plan.work["driver"].get("install", []))
        plan.warnings += owner.warnings + _ignored_options(settings, owner.source)
        plan.warnings += ignored_settings.of_driver(settings, owner.source, module)
        plan.warnings += host_warnings.of_driver(facts, settings, plan.gpus, record, plan.driver)
    if "toolkit" in scope:
        plan.warnings += ignored_settings.of_toolkit(settings, toolkit_source)
    if "toolkit" in scope and toolkit_source == "host":
        plan.include("toolkit", plan_toolkit)
    if "runtime" in scope:
        plan.warnings += host_warnings.of_runtime(facts, settings, owner.source, plan.toolkit)
    # The way back must not try again what may just have failed.
    wanted = None if going_back else network.Wanted(settings, cluster)
    if "runtime" in scope and toolkit_source == "operator":
        plan.include("runtime", lambda: runtime.plan_for_operator(facts, settings, wanted))
    elif "runtime" in scope:
        plan.nvidia_is_default = toolkit.will_be_default(facts, settings)
        toolkit_is_coming = "toolkit" in scope
        driver_changes = bool(set(plan.work["driver"]["steps"]) - {persistence.STEP})
        plan.include("runtime", lambda: runtime.plan(facts, settings, toolkit_is_coming, driver_changes, wanted))
    # After a failure, going back is worth a try whatever the odds. An export changes nothing.
    if going_back != "retreat" and settings.mirror.action != "export":
        verdict = preconditions.of_change(facts, plan.work, scope, going_back == "rollback")
        plan.blockers += [found for found in verdict.blockers if found not in plan.blockers]
        plan.warnings += verdict.warnings


def _falls_to_operator(facts: NodeFacts, settings: Settings) -> bool:
    """Only where a missing image would stop the run, and the operator's toolkit finds the runtime by itself."""
    is_free = settings.driver_source == "auto" and not records.read(facts, "driver")
    is_safe = settings.image_check == "strict" and runtime.suits_operator(facts)
    return is_free and is_safe and not linux.is_supported(facts)


def _no_gpu(facts: NodeFacts) -> Finding:
    message = "Every NVIDIA GPU is passed through to a guest." if facts["gpus"] else "No NVIDIA GPU is on the PCI bus."
    baking = "" if facts["kernel"]["can_load_modules"] else ", or name an image's future GPUs in gpu_driver_device_ids"
    return Finding("no_gpu", message, f"Take the host out of gpu_nodes{baking}.")


def _ignored_version(settings: Settings, found: str | None) -> list[Finding]:
    asked = settings.driver_version or settings.driver_branch
    if not asked or f"{found}.".startswith(f"{asked}."):
        return []
    message = f"Driver {asked} was asked for, but the preinstalled {found} is left alone."
    return [Finding("version_ignored", message, "Set gpu_driver_source=host to replace it.")]


def _ignored_options(settings: Settings, source: str) -> list[Finding]:
    if source == "host" or not settings.driver_module_options:
        return []
    message = (
        f"gpu_driver_module_options applies only to a driver that this collection installs, not to source {source}."
    )
    fix = "Use driver.kernelModuleConfig in gpu_operator_values." if source == "operator" else "Set them yourself."
    return [Finding("options_ignored", message, fix)]


def _cluster_obstacles(
    settings: Settings, facts: NodeFacts, cluster: Cluster, node: ClusterNode | None
) -> list[Finding]:
    if not node:
        return [not_in_cluster(cluster, settings.node_name or "the host")]
    obstacles = []
    # A run that was cut off may have left it so, and only the next can finish that.
    if not node["ready"] and progress.ANNOTATION not in node["annotations"]:
        obstacles.append(
            Finding("node_not_ready", "The Node is not Ready.", "Repair it, or leave it out with --limit.")
        )
    if not facts["kernel"]["can_load_modules"] and not facts["driver"]["loaded"]:
        message = f"This {facts['environment']} cannot load a driver, so its GPUs would never be allocatable."
        obstacles.append(Finding("cannot_load_driver", message, "Set gpu_cluster_enabled=false for it."))
    return obstacles


def _reload_cuts_gpus(plan: NodePlan, facts: NodeFacts, cluster: Cluster | None) -> bool:
    uses_cdi = cluster and cluster["policy"] and cluster["policy"]["cdi"]
    reloads = any(work.get("reloads_systemd") for work in plan.work.values())
    return reloads and not uses_cdi and runtime.reload_can_cut_gpus(facts)
