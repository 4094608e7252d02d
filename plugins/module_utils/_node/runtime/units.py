"""The systemd units of container runtimes, and the options that they start with."""

import glob
import os
import re
import shlex
from typing import Any, Dict, List, Optional

from ..shell import read
from ..system import operating_system
from . import toml_secrets

UNIT_FOLDERS = (
    "/etc/systemd/system",
    "/usr/local/lib/systemd/system",
    "/usr/lib/systemd/system",
    "/lib/systemd/system",
)


def describe(name: str, systemd: bool) -> Dict[str, Any]:
    unit = operating_system.unit(name, systemd, "KillMode")
    return {
        "name": name,
        "active": unit["active"],
        "enabled": unit["enablement"] == "enabled",
        "kill_mode": unit["KillMode"] if unit["active"] else None,
        "pid": unit["pid"],
    }


def find(pattern: str, command: str, systemd: bool) -> Optional[Dict[str, Any]]:
    """Of the units with such a name and such a command, the one that runs, or else one that would."""
    names = sorted({os.path.basename(path) for folder in UNIT_FOLDERS for path in glob.glob(f"{folder}/{pattern}")})
    units = [describe(name, systemd) for name in names if re.search(command, " ".join(start_command(name)))]
    return max(units, key=lambda unit: (unit["active"], unit["enabled"]), default=None)


def start_command(name: str) -> List[str]:
    """From the unit's files, because k3s wipes its command line. It can hold a token, and must stay on the node."""
    main = next((text for text in (read(f"{folder}/{name}") for folder in UNIT_FOLDERS) if text is not None), "")
    drop_ins = [read(path) or "" for path in sorted(glob.glob(f"{UNIT_FOLDERS[0]}/{name}.d/*.conf"))]
    commands = re.findall(r"(?m)^\s*ExecStart\s*=(.*)", "\n".join([main, *drop_ins]).replace("\\\n", " "))
    return words(commands[-1]) if commands else []


def words(text: str) -> List[str]:
    try:
        return shlex.split(text, comments=True)
    except ValueError:
        return text.split()


def command_line(pid: int) -> List[str]:
    return (read(f"/proc/{pid}/cmdline") or "").split("\0")


def option(arguments: List[str], name: str, letter: str = "") -> Optional[str]:
    """The last value given, as Go's flag libraries take it."""
    split = [word for argument in arguments for word in argument.split("=", 1)]
    flags = ("--" + name, "-" + name, "-" + (letter or name))
    values = [value for flag, value in zip(split, split[1:]) if flag in flags]
    return values[-1] if values else None


def yaml_value(paths: List[str], key: str) -> Optional[str]:
    """The last of a key's plain values in YAML or JSON files, for keys that occur at one level only."""
    text = re.sub(r"(?m)(^|\s)#.*", "", "\n".join(read(path) or "" for path in paths))
    values = re.findall(rf"""(?m)(?:^|[{{,])[ \t]*["']?{key}["']?[ \t]*:[ \t]*["']?([^\s"',}}]+)""", text)
    return str(values[-1]) if values else None


def last_words(name: str) -> str:
    return toml_secrets.hide(operating_system.unit_log(name) or "")[0]
