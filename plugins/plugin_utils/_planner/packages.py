"""Plan one held set of packages and the repository that it comes from."""

from __future__ import annotations

import re
from dataclasses import dataclass, field
from typing import Any

from ...module_utils._node import openpgp, paths, repository_files
from ...module_utils._node.package_names import KERNEL, LOOSELY_COUPLED, digest, is_driver_package, location
from . import platforms
from .facts import NodeFacts
from .findings import Finding
from .package_facts import Answer
from .records import Record
from .work import Work

# Ubuntu's and Manjaro's prebuilt modules, which have their kernel's version.
PREBUILT_MODULE = re.compile(r"linux-(modules|objects|signatures)-nvidia-|linux\d+-nvidia")

PROBLEMS = {
    "repository_unusable": (
        "{manager} cannot use its repositories{together}:\n{detail}",
        "Make them reachable from the node, or name a mirror in gpu_{component}_repository.",
    ),
    "key_mismatch": (
        "{key_url} holds {detail}, not the key {fingerprint}.",
        "If your mirror signs with its own key, set gpu_{component}_key_fingerprint.",
    ),
    "version_unavailable": (
        "{origin} does not have {names} at version {wanted}. Versions that it has: {detail}.",
        "Set gpu_{component}_version to one of them.",
    ),
    "package_missing": ("No repository of the node has {detail}.", "{enable}{or_nvidia}"),
    "headers_missing": (
        "No repository of the node has {detail}, which the driver is built against.",
        "Update to a kernel whose headers are still published and boot it, or install the headers yourself.",
    ),
    "modules_missing": (
        "No repository of the node has {detail}, the signed module for that kernel.",
        "Update to a kernel for which it is published, and boot it.",
    ),
    "partial_upgrade": (
        "Upgrades are waiting for {detail}. Installing the {component} now would be a partial upgrade.",
        "Run pacman -Syu, and reboot if it brings a kernel.",
    ),
    "packages_unresolvable": (
        "{manager} cannot install {names} at version {wanted}:\n{detail}",
        "Remove what conflicts, or set another gpu_{component}_version.{or_enable}",
    ),
}
CODES = {"modules_missing": "headers_missing"}


@dataclass(frozen=True)
class Wish:
    component: str
    # All at one version.
    packages: list[str]
    # None asks for the newest whose version starts with version_prefix.
    version: str | None
    version_prefix: str = ""
    # Other values for these fields, tried in order while no version is found.
    fallbacks: list[dict[str, Any]] = field(default_factory=list)

    # The repository to add, if any.
    url: str = ""
    key_url: str = ""
    fingerprint: str = ""
    # Where the set's packages may come from.
    only_from: str = ""
    never_from: str = ""
    # The fix for a package that no repository has.
    enable: str = ""

    # For the record.
    source: str = "nvidia"
    kernel_module: str | None = None
    prebuilt: bool = False
    fabric: str | None = None

    # In the set if they exist at its version.
    companions: list[str] = field(default_factory=list)
    # In the set, with version numbers of their own.
    loose: list[str] = field(default_factory=list)
    # Not held. Each kernel's headers or prebuilt module; other needs; and what is left out if it is in the way.
    headers: list[str] = field(default_factory=list)
    tools: list[str] = field(default_factory=list)
    optional: list[str] = field(default_factory=list)
    # Dependencies that are looked for by name, as their repository is often not enabled.
    prerequisites: list[str] = field(default_factory=list)
    # Installed packages that go if the repository does not have them at the new version, or if they are unwanted.
    replaceable: list[str] = field(default_factory=list)
    unwanted: list[str] = field(default_factory=list)


def plan(work: Work, wish: Wish, facts: NodeFacts, record: Record | None, answer: Answer | None) -> str | None:
    """Adds the steps, or the request that must be answered first. Returns the version, once it is known."""
    manager, installed = platforms.identify(facts)[0].manager, facts["packages"]["installed"]
    adopted = _is_adopted(wish, facts, manager)
    lacks_repository = bool(wish.url) and not adopted and not _has_our_repository(wish, facts, manager)
    if manager in repository_files.TEMPLATES and (adopted or not wish.url):
        ours = repository_files.files_of(manager, wish.component).source
        if facts["packages"]["files"].get(ours) is not None:
            cause = "the node has its own entry for that repository" if adopted else "it is no longer the source"
            work.add(f"remove {ours}, as {cause}", remove=[*work.actions.get("remove", []), ours])

    in_place = record if record and _is_in_place(wish, facts, record) else None
    if not in_place or lacks_repository:
        kept = record if record and record.source == wish.source else Record("", {})
        work.package_request = vars(wish) | {
            "manager": manager,
            "adopted": adopted,
            "packages": [] if in_place else wish.packages,
            "released": sorted(_replaceable(wish, facts, record)),
            "kept": list(kept.packages),
            "kept_version": kept.version,
        }
        if answer is None:
            return wish.version
        if "problem" in answer:
            work.blockers.append(_problem(wish, manager, answer))
            return wish.version
        work.actions["manager"] = manager
        if lacks_repository:
            files = repository_files.files_of(manager, wish.component)
            work.add(f"add the repository {wish.url}")
            work.write(files.key, answer["key"] or "")
            work.write(files.source, repository_files.definition(manager, wish.component, wish.url, files.key))
        # With every install, as a run may have been cut short between writing the key and importing it.
        if manager == "zypper" and wish.url and not adopted:
            work.actions["trust"] = repository_files.files_of(manager, wish.component).key
        if not in_place:
            return _install(work, wish, facts, record, answer)
    if unheld := [name for name in in_place.packages if not installed[name]["held"]]:
        work.add(f"hold {', '.join(unheld)}", hold=unheld, manager=manager)
    return in_place.version


def _is_adopted(wish: Wish, facts: NodeFacts, manager: str) -> bool:
    """A second entry for one repository, with another key file, stops apt altogether."""
    debian_name = platforms.ARCHITECTURES[facts["machine"]].debian_name
    spellings = [digest(location(url)) for url in (wish.url, re.sub(f"/{debian_name}$", "/$(ARCH)", wish.url))]
    return bool(wish.url) and any(
        place in spellings
        for path, places in facts["packages"]["sources"].items()
        for place in places
        if path != repository_files.files_of(manager, wish.component).source
    )


def _has_our_repository(wish: Wish, facts: NodeFacts, manager: str) -> bool:
    files, found = repository_files.files_of(manager, wish.component), facts["packages"]["files"]
    is_defined = found.get(files.source) == repository_files.definition(manager, wish.component, wish.url, files.key)
    return is_defined and openpgp.is_only_key(found.get(files.key) or "", wish.fingerprint)


def _is_installed(facts: NodeFacts, name: str, version: str) -> bool:
    state = facts["packages"]["installed"].get(name)
    return state is not None and state["configured"] and state["version"] == version


def _is_in_place(wish: Wish, facts: NodeFacts, record: Record) -> bool:
    fields = ("version", "kernel_module", "source", "prebuilt")
    is_wanted = all(getattr(record, name) == getattr(wish, name) for name in fields)
    is_whole = wish.fabric in (None, record.fabric) and not wish.headers
    return is_wanted and is_whole and all(_is_installed(facts, *package) for package in record.packages.items())


def _replaceable(wish: Wish, facts: NodeFacts, record: Record | None) -> set[str]:
    """The packages that are ours to change."""
    names = {*(record.packages if record else ()), *wish.packages, *wish.loose}
    if wish.component == "driver":
        installed = facts["packages"]["installed"]
        names |= {
            name
            for name, state in installed.items()
            if is_driver_package(name, state["version"]) or PREBUILT_MODULE.match(name)
        }
    return names


def _problem(wish: Wish, manager: str, answer: Answer) -> Finding:
    is_own_driver = wish.component == "driver" and wish.source == "distribution" and manager != "pacman"
    words = vars(wish) | {
        "manager": manager,
        "detail": answer["detail"],
        "names": ", ".join(wish.packages),
        "wanted": wish.version or f"{wish.version_prefix}*",
        "origin": wish.only_from or "The distribution",
        "together": f" together with {wish.url}" if wish.url else "",
        "or_nvidia": " Or set gpu_driver_package_source=nvidia." if is_own_driver else "",
        "or_enable": f" If a dependency is missing: {wish.enable}" if wish.enable else "",
    }
    message, fix = PROBLEMS[answer["problem"]]
    return Finding(CODES.get(answer["problem"], answer["problem"]), message.format(**words), fix.format(**words))


def _install(work: Work, wish: Wish, facts: NodeFacts, record: Record | None, answer: Answer) -> str:
    version, members, installed = answer["version"], answer["members"], facts["packages"]["installed"]
    replaceable = _replaceable(wish, facts, record)
    work.blockers += _objections(wish, answer, replaceable)

    # Written first: a run that is cut short must find that the half-done install is ours.
    new_record = Record(version, members, wish.kernel_module, wish.source, wish.prebuilt, wish.fabric)
    if new_record != record:
        work.write(paths.RECORD.format(wish.component), new_record.text())
    moving = [f"{name}={found}" for name, found in members.items() if not _is_installed(facts, name, found)]
    changes = moving or answer["removals"]
    unhold = sorted(name for name in replaceable if changes and name in installed and installed[name]["held"])
    # The whole set is named, or the package manager could upgrade a released member to satisfy a new one.
    whole = [f"{name}={found}" for name, found in members.items()] if changes else []
    work.actions.update(install=whole + answer["headers"], unhold=unhold)
    if moving:
        work.actions["reloads_systemd"] = True
    work.actions["hold"] = [name for name in members if changes or not installed[name]["held"]]
    if answer["headers"]:
        work.add(f"install {', '.join(answer['headers']).replace('=', ' ')}")
    if answer["removals"]:
        work.add(f"remove {', '.join(answer['removals'])}", uninstall=answer["removals"])
    if moving or new_record != record or work.actions["hold"]:
        replaces = f" in place of {record.version}" if record and record.version != version else ""
        work.add(f"install and hold {wish.component} {version}{replaces} ({len(members)} packages)")
    return version


def _objections(wish: Wish, answer: Answer, replaceable: set[str]) -> list[Finding]:
    strays = [
        f"{name} {found}"
        for name, found in answer["installs"].items()
        if is_driver_package(name, found) and name not in (*answer["members"], *LOOSELY_COUPLED)
    ]
    objections = {
        "bring in another version of": strays,
        "bring in the kernel": [f"{name} {found}" for name, found in answer["installs"].items() if KERNEL.match(name)],
        "remove": sorted(set(answer["removals"]) - replaceable),
        "change the held": sorted(set(answer["held"]) - replaceable),
    }
    fix = f"Settle that by hand, or set another gpu_{wish.component}_version."
    return [
        Finding(
            "packages_unresolvable",
            f"Installing {wish.component} {answer['version']} would {verb} {', '.join(names)}.",
            fix,
        )
        for verb, names in objections.items()
        if names
    ]
