"""Run one of the collection's modules on the controller, from its source.

Ansible would first parse and zip all that the module imports, which takes longer than these modules' work.
It would also show no progress, and send the module to the task's host.
"""

from __future__ import annotations

import contextlib
import json
import os
import subprocess
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import IO, Any, cast

# The folder that holds ansible_collections.
COLLECTIONS = Path(__file__).parents[6]
PACKAGE = f"{__name__.rsplit('.', 3)[0]}.modules"
# Nothing is imported from the playbook's folder. Python 3.10 does not know PYTHONSAFEPATH.
LAUNCH = (
    "import sys; sys.path[:] = filter(None, sys.path); import runpy; runpy.run_module(sys.argv.pop(), {}, '__main__')"
)


def run(
    name: str, arguments: dict[str, Any], of_task: dict[str, Any], folder: str, on_progress: Callable[[str], None]
) -> dict[str, Any]:
    """It starts in `folder`, with the variables `of_task`. A line of progress is one on stderr that starts with [."""
    environment = os.environ | {key: str(value) for key, value in of_task.items()} | {"PYTHONSAFEPATH": "1"}
    environment["PYTHONPATH"] = os.pathsep.join(filter(None, [str(COLLECTIONS), environment.get("PYTHONPATH")]))
    command, last = [sys.executable, "-B", "-c", LAUNCH, f"{PACKAGE}.{name}"], ""
    with tempfile.TemporaryDirectory(prefix="gpufleet-") as scratch, tempfile.TemporaryFile() as output:
        given = arguments | {"_ansible_tmpdir": scratch, "_ansible_module_name": name}
        with subprocess.Popen(
            command, stdin=subprocess.PIPE, stdout=output, stderr=subprocess.PIPE, env=environment, cwd=folder
        ) as child:
            with contextlib.suppress(BrokenPipeError), cast(IO[bytes], child.stdin) as pipe:
                pipe.write(json.dumps({"ANSIBLE_MODULE_ARGS": given}).encode())
            for line in child.stderr or ():
                last = line.decode(errors="replace").strip()
                if last.startswith("["):
                    on_progress(last)
        output.seek(0)
        try:
            result: dict[str, Any] = json.loads(output.read().rstrip().rpartition(b"\n")[2])
        except ValueError:
            return {"failed": True, "msg": f"{name} ended with status {child.returncode} and no result. {last}".strip()}
    # Without Ansible's own decoding it would be taken for a traceback's text.
    result.pop("exception", None)
    return result
