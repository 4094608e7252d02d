"""Plan one held set of apt packages and the repository that it comes from."""

from __future__ import annotations

import re
from dataclasses import dataclass, field

from ...module_utils._node import apt_state, openpgp, paths
from ...module_utils._node.apt_resolve import source_line
from .facts import NodeFacts
from .findings import Finding
from .package_facts import Answer
from .platforms import Architecture
from .records import Record
from .work import Work

DRIVER_VERSION = re.compile(r"\d{3}\.\d+")
# These work with any driver, and are not built for each one.
LOOSELY_COUPLED = ("nvidia-modprobe", "nvidia-settings", "nvidia-xconfig", "libxnvctrl0")

PROBLEMS = {
    "repository_unusable": (
        "apt cannot use its repositories together with {url}:\n{detail}",
        "Make them reachable from the node, or name a mirror in gpu_{component}_repository.",
    ),
    "key_mismatch": (
        "{key_url} holds {detail}, not the key {fingerprint}.",
        "If your mirror signs with its own key, set gpu_{component}_key_fingerprint.",
    ),
    "version_unavailable": (
        "{url} does not have {names} at version {wanted}. Versions that it has: {detail}.",
        "Set gpu_{component}_version to one of them.",
    ),
    "headers_missing": (
        "No repository of the node has {detail}, which the driver is built against.",
        "Update to a kernel whose headers are still published and boot it, or install the headers yourself.",
    ),
    "packages_unresolvable": (
        "apt cannot install {names} at version {wanted}:\n{detail}",
        "Remove what conflicts, or set another gpu_{component}_version.",
    ),
}


@dataclass(frozen=True)
class Wish:
    component: str
    url: str
    key_url: str
    fingerprint: str
    packages: list[str]
    # None asks for the newest whose version starts with version_prefix.
    version: str | None
    version_prefix: str = ""
    kernel_module: str | None = None
    companions: list[str] = field(default_factory=list)
    # Installed packages that go if the repository does not have them at the new version.
    replaceable: list[str] = field(default_factory=list)
    headers: list[str] = field(default_factory=list)
    future_headers: list[str] = field(default_factory=list)


def is_driver_package(name: str, version: str) -> bool:
    return bool(apt_state.RELEVANT.search(name) and DRIVER_VERSION.match(apt_state.upstream_version(version)))


def plan(
    work: Work,
    wish: Wish,
    facts: NodeFacts,
    architecture: Architecture,
    record: Record | None,
    answer: Answer | None,
) -> str | None:
    """Adds the steps, or the request that must be answered first. Returns the version, once it is known."""
    key_path, source_path = paths.APT_KEY.format(wish.component), paths.APT_SOURCE.format(wish.component)
    # A second entry for one repository, with another key file, stops apt altogether.
    adopted = any(
        location.replace("$(ARCH)", architecture.debian_name) == apt_state.location(wish.url)
        for path, locations in facts["apt"]["sources"].items()
        for location in locations
        if path != source_path
    )
    source = source_line(wish.url, key_path)
    has_repository = adopted or (
        facts["files"][source_path] == source
        and openpgp.fingerprints(facts["files"][key_path] or "") == [wish.fingerprint]
    )
    if adopted and facts["files"][source_path] is not None:
        work.add(f"remove {source_path}, as the node has its own entry for that repository", remove=[source_path])

    in_place = record if record and _is_in_place(wish, facts, record) else None
    if not in_place or not has_repository:
        work.package_request = vars(wish) | {"adopted": adopted} | ({"packages": []} if in_place else {})
        if answer is None:
            return wish.version
        if "problem" in answer:
            work.blockers.append(_problem(wish, answer))
            return wish.version
        if not has_repository:
            work.add(f"add the repository {wish.url}")
            work.write(key_path, answer["key"] or "")
            work.write(source_path, source)
        if not in_place:
            return _install(work, wish, facts, record, answer)
    if unheld := [name for name in in_place.packages if not facts["apt"]["packages"][name]["held"]]:
        work.add(f"hold {', '.join(unheld)}", hold=unheld)
    return in_place.version


def _is_installed(facts: NodeFacts, name: str, version: str) -> bool:
    state = facts["apt"]["packages"].get(name)
    return state is not None and state["configured"] and state["version"] == version


def _is_in_place(wish: Wish, facts: NodeFacts, record: Record) -> bool:
    is_wanted = (record.version, record.kernel_module) == (wish.version, wish.kernel_module)
    return is_wanted and not wish.headers and all(_is_installed(facts, *package) for package in record.packages.items())


def _problem(wish: Wish, answer: Answer) -> Finding:
    words = vars(wish) | {
        "detail": answer["detail"],
        "names": " and ".join(wish.packages),
        "wanted": wish.version or f"{wish.version_prefix}*",
    }
    message, fix = PROBLEMS[answer["problem"]]
    return Finding(answer["problem"], message.format(**words), fix.format(**words))


def _install(work: Work, wish: Wish, facts: NodeFacts, record: Record | None, answer: Answer) -> str:
    version, members, installed = answer["version"], answer["members"], facts["apt"]["packages"]
    replaceable = set(record.packages if record else ())
    if wish.component == "driver":
        replaceable |= {name for name, state in installed.items() if is_driver_package(name, state["version"])}
    else:
        replaceable |= set(wish.packages)
    work.blockers += _objections(wish, answer, replaceable)

    # Written first: a run that is cut short must find that the half-done install is ours.
    new_record = Record(version, members, wish.kernel_module)
    if new_record != record:
        work.write(paths.RECORD.format(wish.component), new_record.text())
    moving = [f"{name}={found}" for name, found in members.items() if not _is_installed(facts, name, found)]
    unhold = sorted(name for name in replaceable if moving and name in installed and installed[name]["held"])
    work.actions.update(install=moving + answer["headers"], unhold=unhold, reloads_systemd=bool(moving))
    work.actions["hold"] = [name for name in members if moving or not installed[name]["held"]]
    # apt would take a package that failed half-way for installed.
    work.actions["finish_interrupted"] = any(not state["configured"] for state in installed.values())
    if answer["headers"]:
        work.add(f"install {', '.join(answer['headers'])}")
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
