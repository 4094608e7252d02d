"""apt and dpkg."""

import contextlib
import glob
import os
import shutil
from typing import Dict, List, Set

from . import apt_resolve, apt_state, paths
from .manager import Installed, Manager, Trial, Wanted, change
from .shell import NodeError, run

# Ubuntu's needrestart would otherwise restart services, containerd among them.
QUIETLY = ["env", "DEBIAN_FRONTEND=noninteractive", "NEEDRESTART_SUSPEND=1"]
CONFIGURE_PENDING = [*QUIETLY, "dpkg", "--configure", "--pending", "--force-confdef", "--force-confold"]
KEPT_BUILD_LOG = paths.STATE_DIR + "/make.log"


class Apt(Manager):
    name = "apt"
    programs = ("apt-get",)

    def installed(self) -> Installed:
        return apt_state.packages()

    def sources(self) -> Dict[str, List[str]]:
        return apt_state.sources()

    def trial(self, folder: str, leave_out: List[str], released: Set[str]) -> Trial:
        return apt_resolve.AptTrial(folder, leave_out)

    def set_held(self, names: List[str], held: bool) -> None:
        change(["apt-mark", "hold" if held else "unhold", *names])

    def install(self, packages: Wanted, remove: List[str]) -> None:
        with contextlib.suppress(FileNotFoundError):
            os.remove(KEPT_BUILD_LOG)
        # After a power cut apt refuses to start. Whatever dpkg cannot finish here, the install below replaces or names.
        if os.listdir("/var/lib/dpkg/updates"):
            change(CONFIGURE_PENDING, tolerated=[1])
        change(["apt-get", "update"])
        keep_files = ["-o", "Dpkg::Options::=--force-confdef", "-o", "Dpkg::Options::=--force-confold"]
        change([*QUIETLY, "apt-get", "install", "--yes", *keep_files, *apt_resolve.arguments(packages, remove)])

    def recover(self, names: List[str]) -> str:
        """A module that does not compile would fail every later run of apt, and every kernel update. So it goes."""
        stuck = [name for name, state in self.installed().items() if name in names and not state["configured"]]
        if not stuck:
            return ""
        said = f"Removed {', '.join(stuck)} again, so that apt stays usable."
        # Removing the package deletes its build folder.
        logs = glob.glob("/var/lib/dkms/nvidia*/*/build/make.log")
        if logs:
            os.makedirs(paths.STATE_DIR, exist_ok=True)
            shutil.copy(max(logs, key=os.path.getmtime), KEPT_BUILD_LOG)
            said += f" The build's log is kept as {KEPT_BUILD_LOG}."
        try:
            change([*QUIETLY, "dpkg", "--remove", *stuck])
            change(CONFIGURE_PENDING)
        except NodeError as error:
            return f"Cleaning up failed too. {error}\n{run(['dpkg', '--audit']).text}"
        return said
