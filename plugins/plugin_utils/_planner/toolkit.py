"""The steps of gpu_toolkit."""

from __future__ import annotations

from ...module_utils._node.apt_state import upstream_version
from . import packages, platforms, records
from .facts import ClusterNode, NodeFacts
from .package_facts import Answer
from .settings import Settings
from .work import Work


def source(facts: NodeFacts, settings: Settings, driver_source: str, node: ClusterNode | None) -> str:
    # When the operator's toolkit pod leaves a node, it takes the nvidia handler with it.
    if driver_source == "operator" or (node and "toolkit" in node["operands"]) or facts["toolkit"]["from_operator"]:
        return "operator"
    if records.read(facts, "toolkit") or not facts["toolkit"]["runtime_binary"]:
        return "host"
    return "preinstalled" if settings.toolkit_version in (None, installed_version(facts)) else "host"


def installed_version(facts: NodeFacts) -> str | None:
    package = facts["apt"]["packages"].get("nvidia-container-toolkit-base") if facts["apt"] else None
    return upstream_version(package["version"]) if package else None


def plan_for_host(facts: NodeFacts, settings: Settings, answer: Answer | None) -> tuple[Work, str | None]:
    work, record = Work(), records.read(facts, "toolkit")
    architecture = platforms.identify(facts)[1]
    wish = packages.Wish(
        component="toolkit",
        url=f"{settings.toolkit_repository}/stable/deb/{architecture.debian_name}",
        key_url=f"{settings.toolkit_repository}/gpgkey",
        fingerprint=settings.toolkit_key_fingerprint or platforms.TOOLKIT_FINGERPRINT,
        packages=list(platforms.TOOLKIT_PACKAGES),
        version=settings.toolkit_version or (record.version if record else None),
    )
    return work, packages.plan(work, wish, facts, architecture, record, answer)
