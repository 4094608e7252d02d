"""All that a runtime is configured with, to compare before and after. It holds passwords, and stays on the node."""

import os
from typing import Any, Dict, Iterator, List, Tuple

from ..shell import NodeError, last_lines, read, run
from ..system import cri
from . import containerd, crio, toml_read, toml_secrets

Path = Tuple[str, ...]

# What a change is meant to alter, as files and as the CRI spell it, and what only describes the files.
MEANT = ("enable_cdi", "enableCDI", "version", "imports")
DEFAULT_HANDLER = ("default_runtime_name", "defaultRuntimeName", "default_runtime")
# containerd's dump spells these defaults out only for its built-in runc.
IMPLIED = (("sandbox_mode", "podsandbox"), ("sandboxer", "podsandbox"))
# CRI-O works it out from allowed_annotations, in another order at each start.
DERIVED = "DisallowedAnnotations"


def dump(binary: str, main: str) -> Dict[str, Any]:
    """The main file and its imports, merged by this containerd's own rules, with every default."""
    loaded = run([binary, "--config", main if os.path.exists(main) else os.devnull, "config", "dump"])
    if loaded.rc:
        raise NodeError(f"containerd cannot load {main}: " + toml_secrets.hide(last_lines(loaded.err))[0])
    try:
        return toml_read.load(loaded.out)
    except ValueError as error:
        raise NodeError(f"in the output of containerd config dump, {error}") from error


def running(change: Dict[str, Any]) -> Dict[str, Any]:
    """What the daemon runs with. Raises NodeError if its CRI does not answer."""
    if change["kind"] == "crio":
        return crio.live_config(change["socket"])
    config = cri.live_config(change["socket"])
    # From containerd 2 the answer leaves out the images' settings, so mirrors and the sandbox image come from files.
    if change["generated"] and "sandboxImage" not in config and os.path.exists(change["generated"]):
        for file in containerd.config_files(change["generated"]):
            try:
                config = toml_read.merged(config, toml_read.load(read(file["path"]) or ""))
            except ValueError as error:
                raise NodeError("in {}, {}".format(file["path"], error)) from error
    return config


def _leaves(data: Dict[str, Any], path: Path = ()) -> Iterator[Tuple[Path, Any]]:
    for key, value in data.items():
        if isinstance(value, dict):
            yield from _leaves(value, (*path, key))
        # To Go, an empty value and a missing one are the same.
        elif value and key != DERIVED and (key, value) not in IMPLIED:
            yield (*path, key), value


def _handler(path: Path) -> Path:
    return path[: path.index("runtimes") + 2] if "runtimes" in path[:-1] else ()


def differences(before: Dict[str, Any], after: Dict[str, Any], sets_default: bool) -> List[str]:
    """The names, never the values, of the settings that changed and were not meant to."""
    old, new = dict(_leaves(before)), dict(_leaves(after))
    handlers = {_handler(path)[-1:] for path in old}

    def is_meant(path: Path) -> bool:
        handler = _handler(path)[-1:]
        if handler:
            # k3s adds a handler for each runtime that it finds, such as nvidia-cdi.
            return handler in (("nvidia",), ("nvidia-cdi",)) or handler not in handlers
        return path[-1] in MEANT or (sets_default and path[-1] in DEFAULT_HANDLER)

    changed = [path for path in sorted({*old, *new}) if old.get(path) != new.get(path) and not is_meant(path)]
    return [toml_secrets.hide(".".join(path))[0] for path in changed]
