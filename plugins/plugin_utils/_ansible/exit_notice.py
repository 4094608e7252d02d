"""When ansible-playbook ends, also at Ctrl-C, name the Nodes that it leaves out of service.

No task runs after an interrupt. But Ansible's main process imports each action, so it can be given an exit handler.
The tasks run in processes of their own, and leave it a file for each Node.
"""

from __future__ import annotations

import atexit
import multiprocessing
from pathlib import Path

from ansible import constants
from ansible.utils.display import Display

# The run's own folder. Ansible deletes it in an exit handler that is older, and so runs later.
SCRATCH = Path(vars(constants)["DEFAULT_LOCAL_TMP"])
FOLDER = SCRATCH / "gpufleet-out-of-service"


def note(node: str, is_cordoned: bool) -> None:
    FOLDER.mkdir(exist_ok=True)
    (FOLDER / node).touch() if is_cordoned else (FOLDER / node).unlink(missing_ok=True)


@atexit.register
def _show() -> None:
    if not multiprocessing.parent_process() and (nodes := sorted(path.name for path in FOLDER.glob("*"))):
        Display().display(
            f"\nThe run has ended, and these nodes may still be cordoned: {', '.join(nodes)}.\n"
            "Correct any failure above and run the same playbook again, which verifies and uncordons them.",
            stderr=True,
        )
