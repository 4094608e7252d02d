"""What dnf and zypper share: rpm's database, .repo files, and fetching a key."""

import configparser
import fnmatch
import glob
import http.client
import os
import re
import urllib.request
from typing import Dict, Iterable, List, Tuple

from ..shell import read, run
from ..system import operating_system
from ..system.kernels import version_order
from .manager import QUERY_SECONDS, Installed, Manager, Offer, Unresolvable, Wanted, as_specs, change, identified
from .names import is_driver_package, location
from .web import https_handler

LISTING = "%{NAME} %{ARCH} %|EPOCH?{%{EPOCH}:}|%{VERSION}-%{RELEASE}\\n"
# Prebuilt modules, of which several versions can be installed on purpose.
MULTIVERSION = re.compile(r"-kmp-|^kmod-(?!.*dkms)")


def architectures() -> List[str]:
    return [os.uname().machine, "noarch"]


def packages(holds: Iterable[str]) -> Installed:
    """Of a package that is installed several times, as kernels are, the newest."""
    native = sorted((row for row in _rows() if row[1] in architectures()), key=lambda row: order(row[2]))
    versions = {name: version for name, _architecture, version in native}
    held = {name for pattern in holds for name in fnmatch.filter(versions, pattern)}
    # An rpm that is killed leaves the old version beside the new.
    doubled = {name for name, _architecture, full in native if full != versions[name] and is_driver_package(name, full)}
    half_done = {name for name in doubled if not MULTIVERSION.search(name)}
    return {
        name: {"version": version, "held": name in held, "configured": name not in half_done}
        for name, version in versions.items()
    }


def _rows() -> List[List[str]]:
    listing = run(["rpm", "--query", "--all", "--queryformat", LISTING]).out
    return [[*row[:2], short(row[2])] for row in map(str.split, listing.splitlines()) if len(row) == 3]


def short(version: str) -> str:
    """Some packages spell out the epoch 0, and the programs differ in whether they show it."""
    return re.sub("^0:", "", version)


def foreign_packages() -> List[str]:
    return [f"{name}.{architecture}" for name, architecture, _version in _rows() if architecture == "i686"]


def untrusted(files: List[str], root: str = "/") -> List[str]:
    """Those that are damaged, or not signed with a key in that root's database."""
    said = run(["rpm", "--root", root, "--checksig", *files], QUERY_SECONDS).out if files else ""
    return [file for file in files if not re.search(rf"(?m)^{re.escape(file)}:.* signatures OK$", said)]


def order(version: str) -> List[List[int]]:
    return [version_order(part) for part in version.split(":")[-1].split("-")]


def newest_first(offers: Dict[str, List[Offer]]) -> Dict[str, List[Offer]]:
    return {name: sorted(found, key=lambda offer: order(offer.version), reverse=True) for name, found in offers.items()}


def host_variables() -> Dict[str, str]:
    release = operating_system.parse_assignments(read("/etc/os-release") or "").get("VERSION_ID", "").split(".")[0]
    return {"basearch": os.uname().machine, "releasever": release, "releasever_major": release}


def expand(value: str, variables: Dict[str, str]) -> str:
    return re.sub(r"\$\{?(\w+)\}?", lambda match: variables.get(match.group(1), match.group()), value)


def repositories(text: str, variables: Dict[str, str]) -> Dict[str, str]:
    """The location of each enabled repository of a .repo file. One with a mirror list has none."""
    parser = configparser.RawConfigParser(strict=False)
    try:
        parser.read_string(text)
    except configparser.Error:
        return {}

    def first_location(urls: str) -> str:
        # The login goes first, as a password can hold a comma.
        return location(re.split(r"[\s,?]", re.sub(r"://[^/\s]*@", "://", urls).strip())[0])

    return {
        expand(name, variables): first_location(expand(parser.get(name, "baseurl", fallback=""), variables))
        for name in parser.sections()
        if parser.get(name, "enabled", fallback="1").lower() not in ("0", "false", "no", "off")
    }


def repositories_in(folder: str) -> Dict[str, Dict[str, str]]:
    variables = host_variables()
    return {path: repositories(read(path) or "", variables) for path in sorted(glob.glob(folder + "/*.repo"))}


def sources(folder: str) -> Dict[str, List[str]]:
    return {path: list(filter(None, found.values())) for path, found in repositories_in(folder).items()}


def locations(folder: str) -> Dict[str, str]:
    return {name: place for found in repositories_in(folder).values() for name, place in found.items()}


def download(url: str, proxies: Dict[str, str]) -> bytes:
    handler = urllib.request.ProxyHandler({**urllib.request.getproxies(), **proxies})
    try:
        with urllib.request.build_opener(handler, https_handler()).open(url, timeout=30) as response:
            return bytes(response.read(2**22))
    except (OSError, ValueError, http.client.HTTPException) as error:
        raise Unresolvable("repository_unusable", f"{url}: {error}") from error


class RpmManager(Manager):
    ending = ".rpm"

    def identify(self, file: str) -> Tuple[str, str]:
        fields = LISTING.replace(" %{ARCH}", "")
        done = run(["rpm", "--query", "--nosignature", "--queryformat", fields, "--package", file])
        name, version = identified(done)
        return name, short(version)

    def unpack(self, file: str, folder: str) -> None:
        change(["sh", "-c", 'cd "$2" && rpm2cpio "$1" | cpio -idmu --quiet', "sh", file, folder])

    def clear_leftovers(self, names: List[str]) -> None:
        half_done = [name for name, state in packages([]).items() if name in names and not state["configured"]]
        if half_done:
            change(["rpm", "--erase", "--nodeps", "--allmatches", *half_done])

    def remove_kernel(self, packages: Wanted) -> None:
        present = [spec for spec in as_specs(packages, "-") if not run(["rpm", "--query", spec]).rc]
        if present:
            change(["rpm", "--erase", *present])

    def foreign_packages(self) -> List[str]:
        return foreign_packages()
