"""Fail where --tags or --skip-tags was meant to choose among this collection's tasks, which have none."""

from __future__ import annotations

from pathlib import Path

from ansible import context

from .._model.results import Result
from .action import Action

ROOT = Path(__file__).resolve().parents[3]
# Skipping any other tag is harmless, and a job template may do so for all its playbooks.
PARTS = ("driver", "toolkit", "runtime", "operator", "cluster", "talos", "okd", "verify", "drain", "reboot")
FIX = "Leave that out. To choose nodes use --limit, and to run one part put its role, such as gpu_driver, in a play."


def refuse(action: Action) -> Result:
    # A playbook that imports one of ours may tag the import, and has tasks of its own.
    if not all(map(_is_ours, context.CLIARGS["args"])):
        return {}
    chosen, skipped = action.variables["ansible_run_tags"], action.variables["ansible_skip_tags"]
    if not {"all", "untagged"} & set(chosen):
        problem = f"--tags {','.join(sorted(chosen))} would run nothing"
    elif parts := sorted(tag for tag in skipped if tag.removeprefix("gpu_") in PARTS):
        problem = f"--skip-tags {','.join(parts)} would skip nothing"
    else:
        return {}
    return {"failed": True, "msg": f"This playbook has no tags, so {problem}. Nothing was changed. {FIX}"}


def _is_ours(playbook: str) -> bool:
    path = Path(playbook).resolve()
    return playbook.startswith("gpufleet.nvidia.") or path == ROOT / "site.yml" or path.parent == ROOT / "playbooks"
