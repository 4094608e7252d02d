"""apt and dpkg."""

import contextlib
import glob
import os
import shutil
from typing import Dict, List, Set, Tuple

from .. import paths
from ..shell import NodeError, run
from . import apt_resolve, apt_state
from .manager import Installed, Manager, Trial, Wanted, change, identified

# Ubuntu's needrestart would otherwise restart services, containerd among them.
QUIETLY = ["env", "DEBIAN_FRONTEND=noninteractive", "NEEDRESTART_SUSPEND=1"]
CONFIGURE_PENDING = [*QUIETLY, "dpkg", "--configure", "--pending", "--force-confdef", "--force-confold"]
KEEP_FILES = ["-o", "Dpkg::Options::=--force-confdef", "-o", "Dpkg::Options::=--force-confold"]
KEPT_BUILD_LOG = paths.STATE_DIR + "/make.log"


class Apt(Manager):
    name = "apt"
    programs = ("apt-get",)
    ending = ".deb"
    cache = "/var/cache/apt/archives/{}_*.deb"

    def installed(self) -> Installed:
        return apt_state.packages()

    def unfinished(self) -> Dict[str, str]:
        return apt_state.unfinished()

    def sources(self) -> Dict[str, List[str]]:
        return apt_state.sources()

    def trial(self, folder: str, leave_out: List[str], released: Set[str]) -> Trial:
        return apt_resolve.AptTrial(folder, leave_out)

    def set_held(self, names: List[str], held: bool) -> None:
        change(["apt-mark", "hold" if held else "unhold", *names])

    def install(self, packages: Wanted, remove: List[str]) -> None:
        # After a power cut apt refuses to start. Whatever dpkg cannot finish here, the install below replaces or names.
        if os.listdir("/var/lib/dpkg/updates"):
            change(CONFIGURE_PENDING, tolerated=[1])
        change(["apt-get", "update"])
        self._install(apt_resolve.arguments(packages, remove))

    def _install(self, words: List[str]) -> None:
        change([*QUIETLY, "apt-get", "install", "--yes", *KEEP_FILES, *words])

    def identify(self, file: str) -> Tuple[str, str]:
        return identified(run(["dpkg-deb", "--show", "--showformat=${Package} ${Version}", file]))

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
        return apt_state.foreign_packages()

    def recover(self, names: List[str]) -> str:
        """A module that does not compile would fail every later run of apt, and every kernel update. So it goes."""
        stuck = self._stuck(names)
        if not stuck:
            return ""
        said = f"Removed {', '.join(stuck)} again, so that apt stays usable."
        # Removing the package deletes its build folder.
        logs = glob.glob("/var/lib/dkms/nvidia*/*/build/make.log")
        if logs:
            # Not on a full disk.
            with contextlib.suppress(OSError):
                os.makedirs(paths.STATE_DIR, exist_ok=True)
                shutil.copy(max(logs, key=os.path.getmtime), KEPT_BUILD_LOG)
                said += f" The build's log is kept as {KEPT_BUILD_LOG}."
        try:
            change([*QUIETLY, "dpkg", "--remove", *stuck])
            change(CONFIGURE_PENDING)
        except NodeError as error:
            return f"Cleaning up failed too. {error}\n{run(['dpkg', '--audit']).text}"
        return said
