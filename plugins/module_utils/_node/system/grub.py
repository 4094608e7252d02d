"""Which kernel GRUB will boot next."""

import re
import shlex
from typing import Dict, List, NamedTuple, Optional

LINUX = re.compile(r"(?m)^linux\S*\s+\S*/(?:vmlinu[xz]|Image)-(\S+)")


class Entry(NamedTuple):
    names: List[str]
    kernels: List[str]
    children: List["Entry"]


def _menu(config: str) -> List[Entry]:
    open_blocks = [Entry([], [], [])]
    for line in map(str.strip, config.splitlines()):
        kernel = LINUX.match(line)
        if line.endswith("{"):
            entry = Entry([], [], [])
            if line.startswith(("menuentry ", "submenu ")):
                words = shlex.split(line)
                ids = [value for flag, value in zip(words, words[1:]) if flag in ("--id", "$menuentry_id_option")]
                entry.names.extend([str(len(open_blocks[-1].children)), words[1], *ids])
                open_blocks[-1].children.append(entry)
            open_blocks.append(entry)
        elif line == "}" and len(open_blocks) > 1:
            open_blocks.pop()
        elif kernel:
            open_blocks[-1].kernels.append(kernel.group(1))
    return open_blocks[0].children


def _choice(config: str, grubenv: str) -> str:
    saved = dict(re.findall(r"(?m)^(\w+)=(.*)$", grubenv))
    defaults = [value for value in re.findall(r'set default="(.*)"', config) if value != "${next_entry}"]
    default = defaults[-1] if defaults else "0"
    if default == "${saved_entry}":
        default = saved.get("saved_entry")
    return str(saved.get("next_entry") or default or "0")


def default_kernel(config: str, grubenv: str) -> Optional[str]:
    try:
        top = _menu(config)
    except ValueError:
        return None
    # GRUB falls back to the first entry when the chosen one does not exist.
    for choice in (_choice(config, grubenv), "0"):
        entry = Entry([], [], top)
        for name in choice.split(">"):
            entry = next((child for child in entry.children if name in child.names), Entry([], [], []))
        if entry.kernels:
            return entry.kernels[0]
    return None


def default_entry(entries: Dict[str, str], grubenv: str) -> Optional[str]:
    """With the Boot Loader Specification, as on RHEL and Fedora, grubenv names one of the entries' files."""
    kernel = LINUX.search(entries.get(_choice('set default="${saved_entry}"', grubenv), ""))
    return kernel.group(1) if kernel else None
