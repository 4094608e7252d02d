"""Which kernel GRUB will boot next."""

import re
import shlex
from typing import List, NamedTuple, Optional


class Entry(NamedTuple):
    names: List[str]
    kernels: List[str]
    children: List["Entry"]


def _menu(config: str) -> List[Entry]:
    open_blocks = [Entry([], [], [])]
    for line in map(str.strip, config.splitlines()):
        kernel = re.match(r"linux\S*\s+\S*/vmlinu[xz]-(\S+)", line)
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
