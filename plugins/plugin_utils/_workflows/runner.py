"""What a workflow needs of Ansible. _ansible/action.py supplies it, and so can a test."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from contextlib import AbstractContextManager
from pathlib import Path
from typing import Any, Protocol

from .._model.findings import Blocked, Finding
from .._model.results import Result
from .._settings.settings import Settings
from .._settings.values import Values


class Runner(Protocol):
    """One task, for one host. Its methods return plain data, and those that reach the host raise HostLost."""

    host: str
    # As Ansible passes them, so not yet templated.
    variables: Values
    is_check: bool
    is_diff: bool
    # The task has no_log.
    is_secret: bool
    # Private, and gone when ansible-playbook ends.
    scratch: Path
    playbook_pid: int

    def variable(self, name: str) -> Any:
        """Templated. Raises Blocked."""

    def settings(self) -> tuple[Settings, list[Finding]]:
        """With the warnings about them. Raises Blocked with every fault in them."""

    def settings_of(self, hosts: Iterable[str]) -> Iterable[tuple[Settings, list[Finding]] | Blocked]:
        """What settings() would return or raise in this task, for each of these hosts of the play."""

    def host_variables(self, host: str, names: Iterable[str]) -> Values:
        """Those of `names` that another host has."""

    def group_variables(self, group: str, names: Iterable[str]) -> Values:
        """Those of `names` that a new host of the group would have."""

    def module(self, name: str, /, **arguments: Any) -> Result:
        """One of the collection's by its short name, or any other by its full one. A failure is a result."""

    def pack(self, modules: Iterable[str]) -> None:
        """Have Ansible zip them now, and not at their first use. It does not reach the host."""

    def read_host(self, module: str, /, **arguments: Any) -> Result:
        """Raises Blocked if the module fails."""

    def boot_id(self) -> str: ...

    def reboot(self, timeout: int) -> Result: ...

    def await_connection(self, timeout: int) -> Result: ...

    def fetch(self, remote: str, local: Path) -> None:
        """Raises OSError."""

    def put(self, local: Path) -> str:
        """Returns where it is on the host, until the task ends. Raises OSError."""

    def task_file_problem(self, path: str) -> str | None:
        """Why Ansible could not include this file."""

    def on_controller(self) -> AbstractContextManager[None]:
        """Within it, this process has the task's `environment`."""

    def show(self, text: str) -> None: ...

    def report(self, result: Mapping[str, Any]) -> None:
        """Add its `changed`, `diff` and `warnings` to the task's."""

    def note_hook(self, host: str, is_due: bool) -> None:
        """Should ansible-playbook end while one is due, it exits as after a failure."""

    def note_cordon(self, node: str, is_cordoned: bool) -> None:
        """For the notice when ansible-playbook ends."""
