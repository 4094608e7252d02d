"""A reboot starts the boot loader's default kernel, which need not be the running one."""

from __future__ import annotations

from collections.abc import Collection, Mapping, Sequence

from .._model.facts import NodeFacts
from .._model.findings import Finding, some
from .._model.node_plan import NodePlan


def kernels(facts: NodeFacts) -> list[str]:
    """For NodePlan.kernels: the running one, and the next boot's."""
    return [facts["kernel"]["running"], facts["kernel"]["next_boot"]]


def rebooted(nodes: list[NodePlan]) -> dict[str, list[str]]:
    return {node.host: node.kernels for node in nodes if node.kernels and node.disruption == "reboot"}


def warnings(nodes: list[NodePlan]) -> list[Finding]:
    """Not a step, since an approval that does not list it must still hold."""
    names = {node.host: node.name for node in nodes}
    which = {node.host: "The reboot" if node.will_reboot else "A reboot after a failed reload" for node in nodes}
    return [
        Finding(
            "kernel_changes",
            f"{which[host]} also changes the kernel, from {running} to {coming}. No rollback undoes that.",
            f"To stay on {running}, make it the boot loader's default. For a way back, patch with maintain first.",
            [names[host]],
        )
        for host, (running, coming) in rebooted([node for node in nodes if node.action != "patch"]).items()
        if running != coming
    ]


def summary(planned: Mapping[str, Sequence[str]], begun: Collection[str], seen: Mapping[str, str | None]) -> list[str]:
    """`planned` is what `rebooted` returned. `seen` has the kernel that each host ran when it was last checked."""
    hosts_of: dict[str, list[str]] = {}
    for host, (before, coming) in planned.items():
        now = seen.get(host)
        if now and now != before:
            hosts_of.setdefault(f"The kernel changed from {before} to {now}", []).append(host)
        elif not now and host in begun and coming != before:
            hosts_of.setdefault(f"Any reboot has changed the kernel from {before} to {coming}", []).append(host)
    return [f"{text} on {some(hosts)}." for text, hosts in hosts_of.items()]
