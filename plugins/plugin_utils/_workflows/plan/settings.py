"""Check each host's gpu_* variables, and then all hosts' together."""

from __future__ import annotations

from ..._model import findings
from ..._model.findings import Finding, Verdict
from ..._model.results import Result
from ..._planner import fleet
from ..._settings.settings import Settings
from ..._settings.values import Values
from ..runner import Runner
from ..state import Checked, pack_settings
from ..state import hosts as hosts_of


def check(runner: Runner) -> Result:
    """Once for all hosts, since a process for each would cost several times as much."""
    hosts = hosts_of(runner)
    return pack_settings([_checked(*pair) for pair in zip(hosts, runner.settings_of(hosts), strict=True)])


def _checked(host: str, read: tuple[Settings, list[Finding]] | findings.Blocked) -> Checked:
    if isinstance(read, findings.Blocked):
        return {"host": host, "gpu": None, "blockers": findings.as_data(read.findings), "cautions": []}
    settings, warnings = read
    return {"host": host, "gpu": settings.public(), "blockers": [], "cautions": findings.as_data(warnings)}


def by_host(hosts: list[Checked]) -> dict[str, Values]:
    """Of the hosts whose settings are all right."""
    return {host["host"]: host["gpu"] for host in hosts if host["gpu"]}


def verdict(runner: Runner, hosts: list[Checked]) -> Verdict:
    """What is wrong with the settings, and which hosts have dropped out of the play since."""
    blockers = [found.on(host["host"]) for host in hosts for found in findings.from_data(host["blockers"])]
    warnings = [found.on(host["host"]) for host in hosts for found in findings.from_data(host["cautions"])]
    if lost := sorted(set(hosts_of(runner, "ansible_play_hosts_all")) - set(hosts_of(runner, "ansible_play_hosts"))):
        message = "These hosts could not be reached, and are left as they are."
        warnings.append(Finding("host_unreachable", message, "Run again when they are back.", lost))
    return Verdict(blockers + fleet.disagreements(by_host(hosts)), warnings)
