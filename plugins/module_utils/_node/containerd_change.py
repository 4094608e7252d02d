"""What containerd would make of its files, asked without a restart."""

import os
from typing import Any, Dict

from . import toml_read, toml_secrets
from .shell import NodeError, last_lines, run


def dump(binary: str, main: str) -> Dict[str, Any]:
    """The main file and its imports, merged by this containerd's own rules, with every default."""
    loaded = run([binary, "--config", main if os.path.exists(main) else os.devnull, "config", "dump"])
    if loaded.rc:
        raise NodeError(f"containerd cannot load {main}: " + toml_secrets.hide(last_lines(loaded.err))[0])
    try:
        return toml_read.load(loaded.out)
    except ValueError as error:
        raise NodeError(f"in the output of containerd config dump, {error}") from error
