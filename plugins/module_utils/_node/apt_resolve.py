"""Work out, without changing the node, exactly which packages a request would install."""

import re
import tempfile
from typing import Any, Dict, List, Optional

from . import apt_state, openpgp, paths
from .apt_scratch import ScratchApt
from .kernels import version_order
from .shell import Output, read

# Lets the resolver choose versions. Nothing like it is left on the node: there, holds keep them.
PIN = "Package: *nvidia* libnv* libcuda* cuda-drivers* libxnvctrl*\nPin: version {}\nPin-Priority: {}\n\n"
PIN_FILE = "preferences/00-gpufleet"

Request = Dict[str, Any]
Answer = Dict[str, Any]


class Unresolvable(Exception):
    def __init__(self, problem: str, detail: str) -> None:
        super().__init__(detail)
        self.answer: Answer = {"problem": problem, "detail": detail}


def source_line(url: str, key_path: str) -> str:
    return f"deb [signed-by={key_path}] {url} /\n"


def resolve(requests: Dict[str, Request]) -> Dict[str, Answer]:
    answers: Dict[str, Answer] = {}
    keys = {}
    with tempfile.TemporaryDirectory(prefix="gpufleet-apt-") as folder:
        apt = ScratchApt(folder, leave_out=[paths.APT_SOURCE.format(component) for component in requests])
        for component, request in requests.items():
            try:
                keys[component] = _add_repository(apt, component, request)
            except Unresolvable as error:
                answers[component] = error.answer
        update = apt.run("apt-get", "update")
        for component, key in keys.items():
            try:
                if update.rc:
                    raise Unresolvable("repository_unusable", _errors(update))
                answers[component] = dict(_resolve_one(apt, requests[component]), key=key)
            except Unresolvable as error:
                answers[component] = error.answer
    return answers


def _errors(output: Output) -> str:
    lines = [
        line.strip() for line in output.text.splitlines() if re.match(r"E: |\s.*(Depends|Conflicts|Breaks):", line)
    ]
    return re.sub(r"://[^/\s]*@", "://", "\n".join(lines[:10]) or output.text[-600:])


def _add_repository(apt: ScratchApt, component: str, request: Request) -> Optional[str]:
    if request["adopted"]:
        return None
    key = read(paths.APT_KEY.format(component)) or ""
    if openpgp.fingerprints(key) != [request["fingerprint"]]:
        fetched = apt.download(request["key_url"], component + ".download")
        if fetched.rc:
            raise Unresolvable("repository_unusable", _errors(fetched))
        key = fetched.out
    found = openpgp.fingerprints(key)
    if found != [request["fingerprint"]]:
        raise Unresolvable("key_mismatch", ", ".join(found) or "no OpenPGP key")
    apt.write(f"sources/gpufleet-{component}.list", source_line(request["url"], apt.write(component + ".asc", key)))
    return key


def _offered(apt: ScratchApt, names: List[str], url: str = "") -> Dict[str, List[str]]:
    """Each package's versions, newest first; with a URL, only those from that repository."""
    offered: Dict[str, List[str]] = {name: [] for name in names}
    for line in apt.run("apt-cache", "madison", *names).out.splitlines():
        name, version, origin = [field.strip() for field in line.split("|", 2)]
        if name in offered and (not url or apt_state.location(origin.split()[0]) == apt_state.location(url)):
            offered[name].append(version)
    return offered


def _choose_version(apt: ScratchApt, request: Request) -> str:
    offered = _offered(apt, request["packages"], request["url"])
    first, *others = [offered[name] for name in request["packages"]]
    complete = [version for version in first if all(version in versions for versions in others)]
    wanted = request["version"]
    for version in complete:
        upstream = apt_state.upstream_version(version)
        if upstream == wanted if wanted else upstream.startswith(request["version_prefix"]):
            return version
    versions = sorted({apt_state.upstream_version(version) for version in complete}, key=version_order, reverse=True)
    raise Unresolvable("version_unavailable", ", ".join(versions[:8]) or "none")


def _resolve_one(apt: ScratchApt, request: Request) -> Answer:
    if not request["packages"]:
        return {}
    full_version = _choose_version(apt, request)
    version = apt_state.upstream_version(full_version)
    offered = _offered(apt, request["headers"] + request["future_headers"])
    lacking = [name for name in request["headers"] if not offered[name]]
    if lacking:
        raise Unresolvable("headers_missing", ", ".join(lacking))
    headers = request["headers"] + [name for name in request["future_headers"] if offered[name]]
    companions = _offered(apt, request["companions"] + request["replaceable"], request["url"])
    available = {name for name, versions in companions.items() if version in map(apt_state.upstream_version, versions)}
    versioned = request["packages"] + [name for name in request["companions"] if name in available]
    installed = apt_state.packages()
    # Left to itself, apt gives up when the old set conflicts with the new one under other names.
    obsolete = [
        name + "-"
        for name in request["replaceable"]
        if name not in available and apt_state.upstream_version(installed[name]["version"]) != version
    ]

    # The distribution may ship the same upstream version under the same names, so the exact revision ranks first.
    apt.write(PIN_FILE, PIN.format(full_version, 1002) + PIN.format(version + "-*", 1001))
    options = ["--simulate", "--no-install-recommends", "--allow-downgrades", "--ignore-hold"]
    simulation = apt.run("apt-get", "install", *options, *versioned, *headers, *obsolete)
    if simulation.rc:
        raise Unresolvable("packages_unresolvable", _errors(simulation))
    installs = dict(re.findall(r"(?m)^Inst ([^\s:]+)(?::\S+)? (?:\[\S+\] )?\((\S+)", simulation.out))
    removals = re.findall(r"(?m)^Remv ([^\s:]+)", simulation.out)

    after = {name: state["version"] for name, state in installed.items() if name not in removals}
    after.update(installs)
    # A mixed set is reported whole, for the planner to judge.
    touched = {name: after[name] for name in after if name in installs or name in versioned}
    return {
        "version": version,
        "installs": touched,
        "members": {
            name: found
            for name, found in after.items()
            if apt_state.RELEVANT.search(name) and apt_state.upstream_version(found) == version
        },
        "headers": headers,
        "removals": removals,
        "held": [name for name in [*installs, *removals] if installed.get(name, {}).get("held")],
    }
