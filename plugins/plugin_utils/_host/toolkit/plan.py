"""The steps of gpu_toolkit."""

from __future__ import annotations

from dataclasses import replace

from ....module_utils._node import paths
from ....module_utils._node.packages.names import upstream_version
from ..._model import records
from ..._model.facts import ClusterNode, NodeFacts
from ..._model.package_facts import Answer
from ..._model.work import Work
from ..._platforms import linux, package_sets
from ..._settings.settings import Settings
from ..packages import held_set, locked, permissions
from ..packages.desired import DesiredPackages


def source(facts: NodeFacts, settings: Settings, driver_source: str, node: ClusterNode | None) -> str:
    if driver_source == "operator":
        return "operator"
    # Our record outranks a pod of the operator's, which lands on any node that has lost its opt-out.
    if records.read(facts, "toolkit"):
        return "host"
    is_set_up_by_us = facts["toolkit"]["runtime_binary"] and facts["files"].get(paths.RECORD.format("runtime"))
    # When that pod leaves a node, it takes the nvidia handler with it.
    if not is_set_up_by_us and ((node and "toolkit" in node["operands"]) or facts["toolkit"]["from_operator"]):
        return "operator"
    if not facts["toolkit"]["runtime_binary"]:
        return "host"
    return "preinstalled" if settings.toolkit_version in (None, installed_version(facts)) else "host"


def installed_version(facts: NodeFacts) -> str | None:
    installed = facts["packages"]["installed"]
    package = installed.get("nvidia-container-toolkit-base") or installed.get("nvidia-container-toolkit")
    return upstream_version(package["version"]) if package else None


def plan_for_host(facts: NodeFacts, settings: Settings, answer: Answer | None) -> tuple[Work, str | None]:
    work, record = Work(), records.read(facts, "toolkit")
    platform, architecture = linux.identify(facts)
    version = settings.toolkit_version or locked.toolkit_version(facts, record)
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
