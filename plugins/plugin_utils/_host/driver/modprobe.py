"""What modprobe is told: nouveau stays out, and the driver's modules get their options."""

from __future__ import annotations

from ....module_utils._node import paths
from ....module_utils._shared.steps import step
from ..._model.facts import NodeFacts
from ..._model.work import Work

HEADER = "# Managed by gpufleet.nvidia.\n"
NOUVEAU_BLOCK = f"{HEADER}blacklist nouveau\nblacklist nova_core\noptions nouveau modeset=0\n"
LOADED_WITH = "# Format 1. The modules were loaded with:\n"
# dracut copies /etc/modprobe.d by itself only into a host-only image.
DRACUT_ITEMS = f'{HEADER}install_optional_items+=" {paths.NOUVEAU_BLOCK} {paths.MODULE_OPTIONS} "\n'
# Debian's packages rename the modules' files, and modprobe matches options by that name.
DEBIAN_NAMES = ("nvidia-current", "nvidia-current-open")


def rebuild_initramfs(work: Work, facts: NodeFacts) -> None:
    if facts["driver"]["initramfs_command"]:
        work.actions["initramfs"] = facts["driver"]["initramfs_command"]


def block_nouveau(work: Work, facts: NodeFacts) -> None:
    if "dracut" in facts["driver"]["initramfs_command"] and facts["files"][paths.DRACUT_ITEMS] != DRACUT_ITEMS:
        work.do(step("configure_dracut", "have dracut copy modprobe's settings"))
        work.write(paths.DRACUT_ITEMS, DRACUT_ITEMS)
        rebuild_initramfs(work, facts)
    if facts["files"][paths.NOUVEAU_BLOCK] != NOUVEAU_BLOCK:
        work.do(step("block_nouveau", "block nouveau"))
        work.write(paths.NOUVEAU_BLOCK, NOUVEAU_BLOCK)
        rebuild_initramfs(work, facts)
    elif facts["driver"]["initramfs"] == "stale":
        work.do(step("renew_initramfs", "rebuild the initramfs, which is older than modprobe's settings"))
        rebuild_initramfs(work, facts)


def options_text(options: dict[str, dict[str, str]], is_debian: bool) -> str | None:
    lines = [
        f"options {alias} {' '.join(f'{name}={_quoted(value)}' for name, value in sorted(values.items()))}\n"
        for module, values in sorted(options.items())
        if values
        for alias in (module, *(module.replace("nvidia", prefix, 1) for prefix in DEBIAN_NAMES if is_debian))
    ]
    return HEADER + "".join(lines) if lines else None


def _quoted(value: str) -> str:
    return value if value.isalnum() else f'"{value}"'


def set_options(work: Work, facts: NodeFacts, text: str | None) -> bool:
    """Whether the loaded modules have other options than they should."""
    written, pending = facts["files"][paths.MODULE_OPTIONS], facts["files"][paths.OPTIONS_PENDING]
    is_loaded, is_undone = bool(facts["driver"]["loaded"]), pending == LOADED_WITH + (text or "")
    if written == text:
        return is_loaded and pending is not None and not is_undone
    # First, so that a run that is cut short still asks for a reload. Not all options can be read back.
    if is_loaded and facts["kernel"]["can_load_modules"] and pending is None:
        work.write(paths.OPTIONS_PENDING, LOADED_WITH + (written or ""))
    if text:
        work.do(step("set_module_options", "set the modules' options"))
        work.write(paths.MODULE_OPTIONS, text)
    else:
        work.do(step("remove_module_options", "remove the modules' options"))
        work.actions.setdefault("remove", []).append(paths.MODULE_OPTIONS)
    rebuild_initramfs(work, facts)
    return is_loaded and not is_undone
