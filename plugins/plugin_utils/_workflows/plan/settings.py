"""Check each host's gpu_* variables, and then all hosts' together."""

from __future__ import annotations

from dataclasses import asdict
from typing import Any, TypedDict

from ....module_utils._shared import secrets
from ..._model import findings
from ..._model.findings import Finding, Verdict
from ..._planner import fleet
from ..runner import Runner


class Checked(TypedDict):
    host: str
    # Typed and without secrets. None if one is wrong.
    gpu: dict[str, Any] | None
    blockers: list[dict[str, Any]]
    # Ansible takes the key "warnings" out of a result.
    cautions: list[dict[str, Any]]


def check(runner: Runner) -> Checked:
    host = str(runner.variables["inventory_hostname"])
    try:
        settings, warnings = runner.settings()
    except findings.Blocked as error:
        return {"host": host, "gpu": None, "blockers": findings.as_data(error.findings), "cautions": []}
    public = asdict(settings) | {
        "operator_values": secrets.hide(settings.operator_values),
        "device_plugin_values": secrets.hide(settings.device_plugin_values),
        "network": secrets.hide(asdict(settings.network)),
        # A schematic can embed a machine configuration.
        "talos": asdict(settings.talos) | {"schematic": None},
        "registries": {
            registry: {key: value for key, value in access.items() if key not in ("username", "password")}
            for registry, access in settings.registries.items()
        },
    }
    return {"host": host, "gpu": public, "blockers": [], "cautions": findings.as_data(warnings)}


def by_host(hosts: list[Checked]) -> dict[str, dict[str, Any]]:
    """Of the hosts whose settings are all right."""
    return {host["host"]: host["gpu"] for host in hosts if host["gpu"]}


def verdict(runner: Runner, hosts: list[Checked]) -> Verdict:
    """What is wrong with the settings, and which hosts have dropped out of the play since."""
    blockers = [found.on(host["host"]) for host in hosts for found in findings.from_data(host["blockers"])]
    warnings = [found.on(host["host"]) for host in hosts for found in findings.from_data(host["cautions"])]
    if lost := sorted(set(runner.variables["ansible_play_hosts_all"]) - set(runner.variables["ansible_play_hosts"])):
        message = "These hosts could not be reached, and are left as they are."
        warnings.append(Finding("host_unreachable", message, "Run again when they are back.", lost))
    return Verdict(blockers + fleet.disagreements(by_host(hosts)), warnings)
