"""What a workflow needs of Ansible. The action plugins supply it, and so can a test."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any, Protocol

from .._model.findings import Finding
from .._settings.settings import Settings


class Runner(Protocol):
    """One task, for one host. Its methods return plain data."""

    # As Ansible passes them, so not yet templated.
    variables: dict[str, Any]

    @property
    def is_check(self) -> bool: ...

    def variable(self, name: str) -> Any:
        """Templated. Raises Blocked."""

    def settings(self) -> tuple[Settings, list[Finding]]:
        """With the warnings about them. Raises Blocked with every fault in them."""

    def host_variables(self, host: str, names: Iterable[str]) -> dict[str, Any]:
        """Those of `names` that another host has."""

    def group_variables(self, group: str, names: Iterable[str]) -> dict[str, Any]:
        """Those of `names` that a new host of the group would have."""

    def read_host(self, module: str, /, **arguments: Any) -> dict[str, Any]:
        """Run one of the collection's modules on the task's host. Raises Blocked if it fails."""

    def look_up(self, module: str, /, **arguments: Any) -> dict[str, Any]:
        """Run one on the controller, without the arguments that are None. Raises Blocked if it fails."""

    def show(self, text: str) -> None: ...
