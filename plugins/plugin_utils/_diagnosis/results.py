"""What failed Ansible tasks printed."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

# Not the whole result: it repeats the task's arguments, and may hold facts that only quote old logs.
OUTPUTS = ("stdout", "module_stdout", "stderr", "module_stderr", "msg")


def printed(results: list[Any]) -> Iterator[str]:
    for result in results:
        # What SSH says of a lost host would pass for the node's own trouble with a repository or a registry.
        if isinstance(result, dict) and result.get("failed") and not result.get("is_lost"):
            yield from (str(result[key]) for key in OUTPUTS if result.get(key))
            if isinstance(result.get("results"), list):
                yield from printed(result["results"])
