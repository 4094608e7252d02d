"""Explain a node whose Python cannot run modules."""

from __future__ import annotations

import re

from ...module_utils._shared.versions import numbers
from .._model.findings import Finding

# ansible-core release: the oldest Python that it and this collection run on. From Ansible's support matrix.
OLDEST_PYTHON = {(2, 16): (3, 6), (2, 17): (3, 7), (2, 18): (3, 8), (2, 20): (3, 9)}


def _dotted(version: tuple[int, ...]) -> str:
    return ".".join(map(str, version))


def judge(version_output: str, interpreter: str, core_version: str) -> Finding | None:
    core = numbers(core_version, 2)
    needed = max(python for release, python in OLDEST_PYTHON.items() if release <= max(core, min(OLDEST_PYTHON)))
    fix = f"Install Python {_dotted(needed)} or later there and name it in ansible_python_interpreter"
    match = re.search(r"Python (\d+)\.(\d+)", version_output)
    if not match:
        return Finding("python_missing", f"The node has no {interpreter}.", f"{fix}.")
    found = int(match[1]), int(match[2])
    if found >= needed:
        return None
    if older_cores := [release for release, python in OLDEST_PYTHON.items() if python <= found]:
        fix += f", or use ansible-core {_dotted(max(older_cores))}"
    message = f"{interpreter} is Python {_dotted(found)}, and ansible-core {_dotted(core)} needs {_dotted(needed)}."
    return Finding("python_too_old", message, f"{fix}.")
