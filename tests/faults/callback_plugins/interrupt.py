"""Lists a run's finished tasks in $FAULT_FOLDER/tasks, and holds the run after the one that $FAULT_AFTER names."""

import os
import time
from pathlib import Path

from ansible.plugins.callback import CallbackBase


class CallbackModule(CallbackBase):
    CALLBACK_VERSION, CALLBACK_TYPE, CALLBACK_NAME = 2.0, "aggregate", "interrupt"
    has_held = False

    def v2_runner_on_ok(self, result):
        folder = Path(os.environ["FAULT_FOLDER"])
        task = result.task if hasattr(result, "task") else result._task
        name = result.task_name.split(" : ")[-1]
        with (folder / "tasks").open("a") as tasks:
            tasks.write(f"{task.action}\t{name}\n")
        if name == os.environ["FAULT_AFTER"] and not self.has_held:
            self.has_held = True
            (folder / "held").write_text(str(os.getpid()))
            while (folder / "held").exists():
                time.sleep(0.1)
