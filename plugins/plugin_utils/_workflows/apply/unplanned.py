"""The hosts of gpu_nodes that a run has no plan for, which its summary must still name."""

from __future__ import annotations

from collections.abc import Container
from typing import Any


def hosts(variables: dict[str, Any], planned: Container[str]) -> tuple[list[str], list[str]]:
    """Those that could not be reached, and those outside --limit."""
    others = [str(host) for host in variables["groups"].get("gpu_nodes", []) if host not in planned]
    # Every host of the run has its settings checked, which takes no connection.
    in_run = {host for host in others if "__gpu_plan_settings" in variables["hostvars"][host]}
    return [host for host in others if host in in_run], [host for host in others if host not in in_run]
