"""The extension point for what the collection keeps on a Linux host. CONTRIBUTING.md has an example."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Protocol

from .._model.facts import Cluster, ClusterNode, NodeFacts
from .._model.findings import Finding
from .._model.node_plan import GoingBack, NodePlan
from .._model.owner import Owner
from .._model.package_facts import Answer
from .._model.work import Call, Work
from .._settings.settings import Settings


@dataclass(frozen=True)
class Host:
    settings: Settings
    facts: NodeFacts
    # While the host is planned, this has the work of the concerns that come earlier.
    plan: NodePlan


@dataclass(frozen=True)
class AddOns:
    """What is to be installed, held, rolled back and mirrored as part of this collection's driver."""

    # At the driver's version, and with its branch where Fabric Manager's name has that.
    packages: list[str] = field(default_factory=list)
    # With version numbers of their own.
    loose: list[str] = field(default_factory=list)
    options: dict[str, dict[str, str]] = field(default_factory=dict)


@dataclass(frozen=True)
class Planning(Host):
    cluster: Cluster | None
    # The names of the concerns and stages that the run covers.
    scope: set[str]
    # The package manager's answer to each concern's package_request. The first pass has none.
    answers: dict[str, Answer]
    going_back: GoingBack | None
    # Of the driver.
    owner: Owner
    add_ons: AddOns = field(default_factory=AddOns)
    # Why a later concern reboots the host. The driver then takes that reboot in place of loading its modules.
    reboot_cause: str | None = None

    @property
    def node(self) -> ClusterNode | None:
        return self.cluster["nodes"].get(self.plan.node or "") if self.cluster else None


class HostConcern(Protocol):
    name: str
    # A dataclass with defaults. Each field is the variable gpu_NAME_FIELD, and approval covers it.
    settings: type | None = None
    # Those whose text it needs in facts["files"].
    files: tuple[str, ...] = ()
    # Whether it is planned, with `going_back`, when the driver is rolled back.
    has_rollback: bool = False

    def plan(self, host: Planning) -> Work:
        """Raises Blocked."""

    def calls(self, work: Work, settings: Settings) -> Iterable[Call]:
        """What carries out the work of `plan` or `remove`. It is asked only of work that has steps."""
        return file_calls(work)

    def verify(self, host: Host) -> Iterable[str]:
        """What is wrong with a host that should be finished, each with its fix."""
        return ()

    def remove(self, host: Host) -> Work:
        return Work()

    def add_ons(self, host: Host, node: ClusterNode | None) -> AddOns:
        return AddOns()

    def lapses(self, host: Host) -> list[Finding]:
        """What `verify` would fail at, and no step mends. Such a node is passed by."""
        return []

    def is_settling(self, host: Host) -> bool:
        """Whether `verify` would come too soon."""
        return False

    def is_latest_change(self, host: Host) -> bool:
        """Whether it has changed alone since the driver did. rollback.yml then undoes only that."""
        return False


def file_calls(work: Work) -> list[Call]:
    files, removed = work.actions.get("files", []), work.actions.get("remove", [])
    folders = list(dict.fromkeys(file["path"].rpartition("/")[0] for file in files))
    arguments = {"folders": folders, "files": files, "remove": removed}
    return [Call("_node_files", "Put the files in place", arguments)] if files or removed else []
