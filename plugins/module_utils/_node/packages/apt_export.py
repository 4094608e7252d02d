"""What an export needs of apt."""

import re
from typing import Dict, Set, Tuple

from ..shell import run
from .apt_resolve import AptTrial
from .manager import Wanted

# Without its dependencies, so that apt does not take the reduced system for broken.
STATUS = (
    "Package: ${Package}\nStatus: install ok installed\nArchitecture: ${Architecture}\nMulti-Arch: ${Multi-Arch}\n"
    "Version: ${Version}\nProvides: ${Provides}\nState: ${db:Status-Status}\n\n"
)


def fields(stanza: str) -> Dict[str, str]:
    """Of each, the first line."""
    return dict(re.findall(r"(?m)^([\w-]+): (.+)$", stanza))


class AptExport(AptTrial):
    def forget_all_but(self, names: Set[str]) -> Set[str]:
        """From now on only these count as installed. Returns them."""
        listed = map(fields, run(["dpkg-query", "--show", "--showformat=" + STATUS]).out.split("\n\n"))
        kept = [found for found in listed if found.get("Package") in names and found.pop("State") == "installed"]
        text = "\n".join("".join(f"{key}: {value}\n" for key, value in found.items()) for found in kept)
        # The simulation cannot always order the C library's circular dependencies, and nothing is installed here.
        self.configure({"Dir::State::status": self.write("reduced", text), "APT::Immediate-Configure": "false"})
        return names

    def tied_to(self, names: Set[str]) -> Set[str]:
        """The host's other packages that are built from the same sources."""
        listing = run(["dpkg-query", "--show", "--showformat=${db:Status-Status} ${Package} ${source:Package}\n"]).out
        sources = dict(re.findall(r"(?m)^installed (\S+) (\S+)$", listing))
        wanted = {sources[name] for name in names if name in sources}
        return {name for name, source in sources.items() if source in wanted} - names

    def describe(self, packages: Wanted) -> Dict[str, str]:
        """Each one's entry in its repository's signed index."""
        shown = self._run("apt-cache", "show", *map("=".join, packages)).out if packages else ""
        entries = [(fields(stanza), stanza.strip()) for stanza in reversed(shown.split("\n\n"))]
        return {f"{found['Package']}={found['Version']}": stanza for found, stanza in entries if "Filename" in found}

    def download_packages(self, packages: Wanted) -> str:
        """Returns the folder."""
        self.fetch(packages, {})
        return self.path("cache")

    def require_signed(self, files: Dict[Tuple[str, str], str]) -> None:
        """apt has checked them against the signed indexes."""
