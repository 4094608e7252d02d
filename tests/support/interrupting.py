"""Hold a run after one of its steps or tasks, and break something meanwhile."""

import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from lab.paths import PROJECT, RUN


def interrupted(run, after, fault):
    """Calls `fault` with the run's process id, while the run is held. Returns the result and the finished tasks."""
    with tempfile.TemporaryDirectory(dir=RUN) as name, ThreadPoolExecutor() as pool:
        folder = Path(name)
        env = {"ANSIBLE_CALLBACK_PLUGINS": str(PROJECT / "tests/faults/callback_plugins")}
        running = pool.submit(run, env=env | {"FAULT_FOLDER": name, "FAULT_AFTER": after})
        while not running.done() and not (folder / "held").exists():
            time.sleep(0.1)
        if after:
            assert not running.done(), running.result()
            time.sleep(0.1)
            try:
                fault(int((folder / "held").read_text()))
            finally:
                (folder / "held").unlink()
        return running.result(), [line.split("\t") for line in (folder / "tasks").read_text().splitlines()]


def steps_of(run):
    """The steps of a node's turn, as a run that nothing disturbs shows them."""
    result, tasks = interrupted(run, "", None)
    result.passed()
    names = [name for action, name in tasks if action == "step"]
    return list(dict.fromkeys(names[names.index("Claim a slot") :]))
