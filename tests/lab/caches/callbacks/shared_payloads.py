"""Pack each module once, and not once per playbook run: Ansible's own cache of them ends with the run."""

import hashlib
from pathlib import Path

from ansible import constants
from ansible.plugins.callback import CallbackBase

PROJECT = Path(__file__).resolve().parents[4]


class CallbackModule(CallbackBase):
    CALLBACK_VERSION = 2.0
    CALLBACK_TYPE = "aggregate"
    CALLBACK_NAME = "shared_payloads"

    def v2_playbook_on_start(self, playbook):
        # The cache goes by a module's name, so it must not serve an installed copy, or outlive an edit.
        if not any(Path(path).resolve() == PROJECT / "collections" for path in constants.COLLECTIONS_PATHS[:1]):
            return
        stamps = sorted((str(path), path.stat().st_mtime_ns) for path in PROJECT.glob("plugins/module*/**/*.py"))
        key = hashlib.sha256(repr(stamps).encode()).hexdigest()
        ours = Path(constants.DEFAULT_LOCAL_TMP, "ansiballz_cache")
        shared = ours.parent.with_name(f"payloads-{key}")
        shared.mkdir(exist_ok=True)
        if not ours.exists():
            ours.symlink_to(shared)
