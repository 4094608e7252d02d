"""What dpkg has installed, and which repositories apt knows."""

import glob
import re
from typing import Any, Dict, List

from ..shell import read, run
from .names import location


def sources() -> Dict[str, List[str]]:
    files = ["/etc/apt/sources.list"] + [
        path for ending in ("list", "sources") for path in sorted(glob.glob("/etc/apt/sources.list.d/*." + ending))
    ]
    return {path: source_locations(read(path) or "", path.endswith(".sources")) for path in files}


def packages() -> Dict[str, Dict[str, Any]]:
    native = run(["dpkg", "--print-architecture"]).out.strip()
    listing = run(["dpkg-query", "--show", "--showformat=${Package} ${Architecture} ${Status} ${Version}\n"]).out
    found = {}
    for words in map(str.split, listing.splitlines()):
        if len(words) == 6 and words[1] in (native, "all") and words[4] not in ("not-installed", "config-files"):
            found[words[0]] = {"version": words[5], "held": words[2] == "hold", "configured": words[4] == "installed"}
    return found


def unfinished() -> Dict[str, str]:
    """Of any architecture. A package that only waits for a trigger is finished."""
    listing = run(["dpkg-query", "--show", "--showformat=${Package} ${Status}\n"]).out
    rows = map(str.split, listing.splitlines())
    return {row[0]: row[-1] for row in rows if row[-1] in ("half-installed", "unpacked", "half-configured")}


def foreign_packages() -> List[str]:
    others = run(["dpkg", "--print-foreign-architectures"]).out.split()
    listing = run(["dpkg-query", "--show", "--showformat=${Package} ${Architecture} ${Status}\n"]).out if others else ""
    rows = map(str.split, listing.splitlines())
    return [f"{row[0]}:{row[1]}" for row in rows if row[-1] == "installed" and row[1] in others]


def source_locations(text: str, deb822: bool) -> List[str]:
    text = re.sub(r"(?m)^[ \t]*#.*\n?", "", text.replace("\r", ""))
    if not deb822:
        return [location(url) for url in re.findall(r"(?m)^[ \t]*deb[ \t]+(?:\[[^\]]*\][ \t]*)?(\S+)", text)]
    enabled = [stanza for stanza in re.split(r"\n\s*\n", text) if not re.search(r"(?im)^Enabled:\s*(no|false)", stanza)]
    fields = re.findall(r"(?im)^URIs:(.*(?:\n[ \t].*)*)", "\n".join(enabled))
    return [location(url) for field in fields for url in field.split()]
