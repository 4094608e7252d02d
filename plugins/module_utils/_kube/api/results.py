"""What a change in the cluster reports, as Ansible shows it."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TypedDict


class Changed(TypedDict, total=False):
    changed: bool
    diff: object
    warnings: list[str]


def of_difference(before: Mapping[str, object], after: Mapping[str, object]) -> Changed:
    return {"changed": before != after, "diff": {"before": before, "after": after}}
