"""Our files that root acts on, and that someone else has been allowed to write."""

import os
import stat
from typing import List

from .. import paths
from ..packages import repository_files
from ..runtime import devices

MODULE_FILES = (
    paths.NOUVEAU_BLOCK,
    paths.DRACUT_ITEMS,
    paths.MODULE_OPTIONS,
    paths.MODULES_AT_BOOT,
    paths.PERSISTENCE_DROP_IN,
)


def loose() -> List[str]:
    ours = [*MODULE_FILES, devices.SCRIPT, devices.UNIT, *repository_files.all_paths()]
    return list(filter(_is_loose, ours))


def _is_loose(path: str) -> bool:
    """A stricter mode than ours is the site's business."""
    try:
        found = os.stat(path)
    except OSError:
        return False
    return found.st_uid != 0 or bool(found.st_mode & (stat.S_IWGRP | stat.S_IWOTH))
