"""apt and dpkg."""

import glob
import os
import re
from typing import Dict, List, Tuple

from .. import dkms
from ..shell import NodeError, read, run
from . import apt_resolve
from .manager import Installed, Manager, Wanted, as_specs, change, identified
from .names import location

# Ubuntu's needrestart would otherwise restart services, containerd among them.
QUIETLY = ["env", "DEBIAN_FRONTEND=noninteractive", "NEEDRESTART_SUSPEND=1"]
CONFIGURE_PENDING = [*QUIETLY, "dpkg", "--configure", "--pending", "--force-confdef", "--force-confold"]
KEEP_FILES = ["-o", "Dpkg::Options::=--force-confdef", "-o", "Dpkg::Options::=--force-confold"]


def _rows(fields: str) -> List[List[str]]:
    listing = run(["dpkg-query", "--show", f"--showformat={fields}\n"]).out
    return [line.split() for line in listing.splitlines()]


def source_locations(text: str, deb822: bool) -> List[str]:
    text = re.sub(r"(?m)^[ \t]*#.*\n?", "", text.replace("\r", ""))
    if not deb822:
        return [location(url) for url in re.findall(r"(?m)^[ \t]*deb[ \t]+(?:\[[^\]]*\][ \t]*)?(\S+)", text)]
    enabled = [stanza for stanza in re.split(r"\n\s*\n", text) if not re.search(r"(?im)^Enabled:\s*(no|false)", stanza)]
    fields = re.findall(r"(?im)^URIs:(.*(?:\n[ \t].*)*)", "\n".join(enabled))
    return [location(url) for field in fields for url in field.split()]


class Apt(Manager):
    name = "apt"
    programs = ("apt-get",)
    ending = ".deb"
    cache = "/var/cache/apt/archives/{}_*.deb"
    trial = apt_resolve.AptTrial

    def installed(self) -> Installed:
        native = run(["dpkg", "--print-architecture"]).out.strip()
        found = {}
        for words in _rows("${Package} ${Architecture} ${Status} ${Version}"):
            if len(words) == 6 and words[1] in (native, "all") and words[4] not in ("not-installed", "config-files"):
                name, _architecture, selection, _flag, status, version = words
                found[name] = {"version": version, "held": selection == "hold", "configured": status == "installed"}
        return found

    def unfinished(self) -> Dict[str, str]:
        """Of any architecture. A package that only waits for a trigger is finished."""
        rows = _rows("${Package} ${Status}")
        return {row[0]: row[-1] for row in rows if row[-1] in ("half-installed", "unpacked", "half-configured")}

    def sources(self) -> Dict[str, List[str]]:
        files = ["/etc/apt/sources.list"]
        for ending in ("list", "sources"):
            files += sorted(glob.glob("/etc/apt/sources.list.d/*." + ending))
        return {path: source_locations(read(path) or "", path.endswith(".sources")) for path in files}

    def set_held(self, names: List[str], held: bool) -> None:
        change(["apt-mark", "hold" if held else "unhold", *names])

    def _refresh(self) -> None:
        # After a power cut apt refuses to start. Whatever dpkg cannot finish here, the next install replaces or names.
        if os.listdir("/var/lib/dpkg/updates"):
            change(CONFIGURE_PENDING, tolerated=[1])
        change(["apt-get", "update"])

    def install(self, packages: Wanted, remove: List[str]) -> None:
        self._refresh()
        self._install(apt_resolve.arguments(packages, remove))

    def download_upgrades(self) -> None:
        self._refresh()
        change(["apt-get", *apt_resolve.UPGRADE, "--yes", "--download-only"])

    def upgrade(self) -> None:
        self.clear_leftovers([])
        change([*QUIETLY, "apt-get", *apt_resolve.UPGRADE, "--yes", *KEEP_FILES])

    def add_kernel(self, packages: Wanted) -> None:
        # Marked so that autoremove can take it one day.
        self._install(["--no-remove", "--mark-auto", "--no-install-recommends", *as_specs(packages)])

    def remove_kernel(self, packages: Wanted) -> None:
        change([*QUIETLY, "dpkg", "--purge", *(name for name, _version in packages)])

    def _install(self, words: List[str]) -> None:
        change([*QUIETLY, "apt-get", "install", "--yes", *KEEP_FILES, *words])

    def identify(self, file: str) -> Tuple[str, str]:
        return identified(run(["dpkg-deb", "--show", "--showformat=${Package} ${Version}", file]))

    def unpack(self, file: str, folder: str) -> None:
        change(["dpkg-deb", "--extract", file, folder])

    def install_files(self, files: List[str], remove: List[str]) -> None:
        self._install([*apt_resolve.OFFLINE, *apt_resolve.arguments([(file, "") for file in files], remove)])

    def clear_leftovers(self, names: List[str]) -> None:
        if os.listdir("/var/lib/dpkg/updates") or self._stuck(names):
            change(CONFIGURE_PENDING, tolerated=[1])
        if self._stuck(names):
            change([*QUIETLY, "dpkg", "--remove", "--force-remove-reinstreq", "--force-depends", *self._stuck(names)])

    def _stuck(self, names: List[str]) -> List[str]:
        return [name for name, state in self.installed().items() if name in names and not state["configured"]]

    def mark_as_dependencies(self, names: List[str]) -> None:
        change(["apt-mark", "auto", *names])

    def foreign_packages(self) -> List[str]:
        others = run(["dpkg", "--print-foreign-architectures"]).out.split()
        rows = _rows("${Package} ${Architecture} ${Status}") if others else []
        return [f"{row[0]}:{row[1]}" for row in rows if row[-1] == "installed" and row[1] in others]

    def recover(self, names: List[str]) -> str:
        """A module that does not compile would fail every later run of apt, and every kernel update. So it goes."""
        stuck = self._stuck(names)
        if not stuck:
            return ""
        said = f"Removed {', '.join(stuck)} again, so that apt stays usable."
        # Removing the package deletes its build folder.
        if dkms.keep_log():
            said += f" The build's log is kept as {dkms.KEPT_BUILD_LOG}."
        try:
            change([*QUIETLY, "dpkg", "--remove", *stuck])
            change(CONFIGURE_PENDING)
        except NodeError as error:
            return f"Cleaning up failed too. {error}\n{run(['dpkg', '--audit']).text}"
        return said
