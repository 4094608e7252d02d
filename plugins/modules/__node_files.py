#!/usr/bin/python
# Copyright: the gpufleet.nvidia maintainers
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

DOCUMENTATION = r"""
module: __node_files
short_description: Private. Put a step's folders, files and links in place
description: One call, where the file and copy modules take several for each file. It may change in any release.
author: The gpufleet.nvidia maintainers (@gpufleet)
options:
  folders:
    description: Made with their parents, and opened for everyone to read.
    type: list
    elements: str
    default: []
  files:
    description: Each with its path and content. They belong to root, and everyone can read them.
    type: list
    elements: dict
    default: []
  links:
    description: Symbolic links, each with its path and target.
    type: list
    elements: dict
    default: []
  remove:
    description: Files to delete, last.
    type: list
    elements: str
    default: []
"""

EXAMPLES = "# None: only this collection's roles call it.\n"

import os
import tempfile
from typing import Any, Dict, Optional

from ansible.module_utils.basic import AnsibleModule

from ..module_utils._node import paths
from ..module_utils._node.shell import read

Diff = Optional[Dict[str, str]]
# A diff only names the files that no person would read.
KEY_MARK = "-----BEGIN PGP"


class UnloggedModule(AnsibleModule):
    def log(self, msg: Any, log_args: Any = None) -> None:
        """Keeps the files' text out of the system log."""


def _diff(path: str, before: str, after: str) -> Diff:
    return {"before_header": path, "after_header": path, "before": before, "after": after}


def _set_attributes(module: AnsibleModule, path: str, **wanted: str) -> Diff:
    arguments = module.load_file_common_arguments(wanted, path=os.path.realpath(path))
    is_changed = module.set_fs_attributes_if_different(arguments, False, expand=False)
    return _diff(path, "other permissions\n", f"mode {wanted['mode']}\n") if is_changed else None


def _folder(module: AnsibleModule, path: str) -> Diff:
    if os.path.isdir(path):
        return _set_attributes(module, path, mode="u+rwx,go+rx")
    if not module.check_mode:
        if not os.path.isdir(os.path.dirname(path)):
            _folder(module, os.path.dirname(path))
        os.mkdir(path)
        _set_attributes(module, path, mode="0755")
    return _diff(path, "", "a folder\n")


def _file(module: AnsibleModule, path: str, content: str) -> Diff:
    before, attributes = read(path), {"mode": "0644", "owner": "root", "group": "root"}
    if before == content and not os.path.islink(path):
        return _set_attributes(module, path, **attributes)
    if os.path.isdir(path):
        module.fail_json(msg=f"Cannot write {path}: it is a folder. Move it away, and run again.")
    if not module.check_mode:
        descriptor, scratch = tempfile.mkstemp(prefix=".gpufleet-", dir=os.path.dirname(path))
        module.add_cleanup_file(scratch)
        with open(descriptor, "wb") as file:
            file.write(content.encode())
            # A record must survive a power cut in the steps that it announces.
            file.flush()
            os.fsync(descriptor)
        module.atomic_move(scratch, path)
        _set_attributes(module, path, **attributes)
    if path.startswith(paths.STATE_DIR) or KEY_MARK in content:
        return _diff(path, "", "a signing key\n" if KEY_MARK in content else "the collection's own record\n")
    return _diff(path, before or "", content)


def _link(module: AnsibleModule, path: str, target: str) -> Diff:
    if os.path.islink(path) and os.readlink(path) == target:
        return None
    if not module.check_mode:
        _remove(module, path)
        os.symlink(target, path)
    return _diff(path, "", f"a link to {target}\n")


def _remove(module: AnsibleModule, path: str) -> Diff:
    if not os.path.lexists(path):
        return None
    if not module.check_mode:
        os.remove(path)
    return _diff(path, "present\n", "")


def main() -> None:
    kinds = {"folders": "str", "files": "dict", "links": "dict", "remove": "str"}
    options = {name: {"type": "list", "elements": kind, "default": []} for name, kind in kinds.items()}
    module = UnloggedModule(argument_spec=options, supports_check_mode=True)  # type: ignore[no-untyped-call]
    try:
        diffs = [_folder(module, path) for path in module.params["folders"]]
        diffs += [_file(module, file["path"], file["content"]) for file in module.params["files"]]
        diffs += [_link(module, link["path"], link["target"]) for link in module.params["links"]]
        diffs += [_remove(module, path) for path in module.params["remove"]]
    except OSError as error:
        module.fail_json(msg=f"Cannot put the files in place: {error}. Correct that, and run again.")
    module.exit_json(changed=any(diffs), diff=list(filter(None, diffs)))


if __name__ == "__main__":
    main()
