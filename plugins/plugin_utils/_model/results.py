"""What passes between the workflows and Ansible."""

from __future__ import annotations

from typing import Any

# Of a task, or of a module on a host. Its keys are Ansible's.
Result = dict[str, Any]


class Failed(Exception):
    """A step has failed. The message says what to do."""


class HostLost(Exception):
    """The connection to the host has broken. What was started there may still be running."""


def failure_text(result: Result) -> str:
    said = (str(result.get(key) or "").strip() for key in ("msg", "stderr", "module_stderr", "module_stdout"))
    return "\n".join(filter(None, said))
