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
    repositories = {
        path
        for manager in repository_files.TEMPLATES
        for component in repository_files.COMPONENTS
        for path in repository_files.files_of(manager, component)
    }
    return [path for path in (*MODULE_FILES, devices.SCRIPT, devices.UNIT, *sorted(repositories)) if _is_loose(path)]


def _is_loose(path: str) -> bool:
    """A stricter mode than ours is the site's business."""
    try:
        found = os.stat(path)
    except OSError:
        return False
    return found.st_uid != 0 or bool(found.st_mode & (stat.S_IWGRP | stat.S_IWOTH))
