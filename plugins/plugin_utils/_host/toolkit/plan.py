"""The steps of gpu_toolkit."""

from __future__ import annotations

from dataclasses import replace

from ....module_utils._node import paths
from ....module_utils._node.facts.driver import OPERATOR_DRIVER_ROOT
from ....module_utils._node.packages.names import upstream_version
from ..._model import records
from ..._model.facts import ClusterNode, NodeFacts
from ..._model.findings import Finding
from ..._model.node_marks import DEPLOY_LABELS, is_opted_out
from ..._model.package_facts import Answer
from ..._model.work import Work
from ..._platforms import linux, owners, package_sets
from ..._platforms.owners import Stated
from ..._settings.settings import Settings
from ..packages import held_set, locked, permissions
from ..packages.desired import DesiredPackages


def source(facts: NodeFacts, settings: Settings, driver_source: str, node: ClusterNode | None, stated: Stated) -> str:
    """`auto` never takes a working toolkit from its owner."""
    if settings.toolkit_source != "auto":
        return settings.toolkit_source
    # Ours already serves the operator's driver, as on a node that was set up under a GPUCluster.
    is_paired = records.read(facts, "toolkit") and facts["toolkit"]["driver_root"].rstrip("/") == OPERATOR_DRIVER_ROOT
    if driver_source == "operator" and stated.toolkit is not False and not is_paired:
        return "operator"
    # Our record outranks a pod of the operator's, which lands on any node that has lost its opt-out.
    if records.read(facts, "toolkit"):
        return "host"
    has_own = node and is_opted_out(node, "toolkit") and facts["toolkit"]["runtime_binary"]
    is_free = bool(node) and not (has_own or is_set_up_by_us(facts))
    if is_operators(facts, node) or (is_free and owners.is_operators_toolkit(node, driver_source, stated)):
        return "operator"
    if not facts["toolkit"]["runtime_binary"]:
        return "host"
    return "preinstalled" if settings.toolkit_version in (None, installed_version(facts)) else "host"


def is_set_up_by_us(facts: NodeFacts) -> bool:
    has_record = facts["toolkit"]["runtime_binary"] and facts["files"].get(paths.RECORD.format("runtime"))
    return bool(has_record or records.read(facts, "toolkit"))


def is_operators(facts: NodeFacts, node: ClusterNode | None) -> bool:
    has_pod = (node and "toolkit" in node["operands"]) or facts["toolkit"]["from_operator"]
    return bool(has_pod) and not is_set_up_by_us(facts)


def objection(facts: NodeFacts, asked: str, node: ClusterNode | None) -> Finding | None:
    """To a source that the settings name. Either change of owner rewrites the handler under running pods."""
    if asked in ("host", "preinstalled") and is_operators(facts, node):
        message = f"gpu_toolkit_source is {asked}, but the operator runs its toolkit here."
        fix = (
            f"Drain the node, label it {DEPLOY_LABELS['toolkit']}=false, wait for that pod to end, and run again. "
            "Or set gpu_toolkit_source=auto."
        )
        return Finding("toolkit_conflict", message, fix)
    if asked == "operator" and is_set_up_by_us(facts):
        message = "gpu_toolkit_source is operator, but this collection has set up the host's toolkit."
        return Finding("toolkit_conflict", message, "Run remove.yml on the node first, or set gpu_toolkit_source=auto.")
    if asked == "preinstalled" and not facts["toolkit"]["runtime_binary"]:
        message = "gpu_toolkit_source is preinstalled, but nvidia-container-runtime is not installed."
        return Finding("toolkit_missing", message, "Install it, or set gpu_toolkit_source=auto.")
    return None


def installed_version(facts: NodeFacts) -> str | None:
    installed = facts["packages"]["installed"]
    package = installed.get("nvidia-container-toolkit-base") or installed.get("nvidia-container-toolkit")
    return upstream_version(package["version"]) if package else None


def plan_for_host(facts: NodeFacts, settings: Settings, answer: Answer | None) -> tuple[Work, str | None]:
    work, record = Work(), records.read(facts, "toolkit")
    platform, architecture = linux.identify(facts)
    version = settings.toolkit_version or locked.version_of(facts, "toolkit", record)
    version = version or (record.version if record else None)
    if platform.manager == "pacman":
        names = list(package_sets.ARCH_TOOLKIT)
        desired = DesiredPackages("toolkit", names, version, source="distribution", enable=platform.enable_own)
    else:
        folder = f"deb/{architecture.debian_name}" if platform.manager == "apt" else f"rpm/{facts['machine']}"
        url = f"{settings.toolkit_repository}/stable/{folder}"
        desired = DesiredPackages(
            "toolkit",
            list(package_sets.TOOLKIT),
            version,
            url=url,
            key_url=f"{settings.toolkit_repository}/gpgkey",
            fingerprint=settings.toolkit_key_fingerprint or linux.TOOLKIT_FINGERPRINT,
            only_from=url,
        )
    desired = replace(desired, is_always_stored=bool(settings.network.ca_files))
    version = held_set.plan(work, desired, facts, record, answer)
    work.actions.pop("record", None)
    permissions.restore(work, facts, permissions.for_repository(facts, "toolkit"))
    return work, version
