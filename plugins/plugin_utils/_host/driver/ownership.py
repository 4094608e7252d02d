"""Who supplies a node's driver. `auto` never takes a working driver from its owner."""

from __future__ import annotations

from ..._model.facts import ClusterNode, Module, NodeFacts
from ..._model.findings import Finding
from ..._model.owner import Owner
from ..._model.records import Record

BY_SITE = "site.yml moves the node, and plans that when it can read both the host and the cluster"
SECOND_OWNER = Finding(
    "driver_conflict",
    "The operator runs its driver here, and another is installed on the host. A reboot or an update can load that one.",
    "Remove the host's driver.",
)
RUNFILE_ON_TOP = Finding(
    "driver_conflict",
    "A driver from a .run file has been installed over the packages of this collection.",
    "Run nvidia-uninstall and reinstall the packages; or remove them and /var/lib/gpufleet/driver.json.",
)
TAKEN_FROM_HOST = Finding(
    "driver_conflict",
    "gpu_driver_source is operator, but a driver is installed on the host.",
    f"If this collection installed it, {BY_SITE}. Otherwise remove it yourself. Or set gpu_driver_source=auto.",
)


def taken_from_operator(asked: str, can_move: bool = False) -> Finding:
    message = f"gpu_driver_source is {asked}, but the operator runs its driver here."
    fix = "Drain the node, label it nvidia.com/gpu.deploy.driver=false and reboot it; or set gpu_driver_source=auto."
    if can_move:
        fix = f"Unless another driver lies on the host, {BY_SITE}. Or set gpu_driver_source=auto."
    return Finding("driver_conflict", message, fix)


def module_on_host(facts: NodeFacts) -> Module | None:
    return next(filter(None, [facts["driver"]["loaded"], *facts["driver"]["built"].values()]), None)


def why_not_working(facts: NodeFacts) -> str | None:
    driver = facts["driver"]
    if not module_on_host(facts):
        return "no NVIDIA module is installed"
    if not driver["smi"]["path"]:
        return "nvidia-smi is not installed"
    if not driver["loaded"] and facts["kernel"]["can_load_modules"]:
        return "its module is not loaded"
    return f"nvidia-smi says: {driver['smi']['error']}" if driver["smi"]["error"] else None


def is_on_disk(facts: NodeFacts, record: Record | None) -> bool:
    return bool(record) or any(facts["driver"]["built"].values()) or facts["driver"]["from_runfile"]


def is_operators(facts: NodeFacts, record: Record | None, node: ClusterNode | None) -> bool:
    # The operator starts a driver pod on every new node, and it leaves again when it finds a host driver.
    has_pod = node is not None and "driver" in node["operands"]
    return facts["driver"]["from_operator"] or (has_pod and not is_on_disk(facts, record))


def decide(asked: str, facts: NodeFacts, record: Record | None, node: ClusterNode | None) -> Owner:
    driver = facts["driver"]
    on_disk, by_operator = is_on_disk(facts, record), is_operators(facts, record, node)
    trouble = why_not_working(facts)
    if asked != "auto":
        return Owner(asked, f"gpu_driver_source is {asked}", _objection(asked, facts, by_operator, on_disk, trouble))
    if by_operator:
        return Owner("operator", "the operator already runs its driver here", None, [SECOND_OWNER] if on_disk else [])
    if record:
        return Owner("host", "this collection installed the driver", RUNFILE_ON_TOP if driver["from_runfile"] else None)
    if not trouble:
        return Owner("preinstalled", "a working driver that this collection did not install is here")
    if on_disk or driver["loaded"]:
        message = f"A driver that this collection did not install is here, but {trouble.rstrip('.')}."
        fix = "Repair it (often a reboot does), or replace it by setting gpu_driver_source=host."
        return Owner("preinstalled", "another driver is installed", Finding("driver_broken", message, fix))
    return Owner("host", "no driver is installed")


def _objection(asked: str, facts: NodeFacts, by_operator: bool, on_disk: bool, trouble: str | None) -> Finding | None:
    if by_operator and asked != "operator":
        return taken_from_operator(asked, can_move=asked == "host")
    if asked == "operator" and on_disk:
        return TAKEN_FROM_HOST
    if asked == "host" and facts["driver"]["from_runfile"]:
        message = "gpu_driver_source is host, but a driver from a .run file is installed."
        return Finding("driver_conflict", message, "Run nvidia-uninstall, or set gpu_driver_source=auto.")
    if asked == "preinstalled" and trouble:
        message = f"gpu_driver_source is preinstalled, but {trouble.rstrip('.')}."
        return Finding("driver_broken", message, "Repair the driver, or set gpu_driver_source=host.")
    return None
