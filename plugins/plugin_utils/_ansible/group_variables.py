"""The variables that a host would have if it were added to a group, with none of its own."""

from __future__ import annotations

from collections.abc import Iterable
from contextlib import suppress
from typing import Any

from ansible.errors import AnsibleError
from ansible.inventory.host import Host
from jinja2 import UndefinedError

from .plain import plain


def of_new_host(action: Any, group: str, names: Iterable[str]) -> dict[str, Any]:
    """Extra variables and the play's count too. Ansible has no public way to ask this."""
    manager = action._task.get_variable_manager()
    groups, host = manager._inventory.groups, Host("gpufleet.invalid")  # type: ignore[no-untyped-call]
    host.add_group(groups.get(group) or groups["all"])  # type: ignore[no-untyped-call]
    variables = manager.get_vars(play=action._task.get_play(), host=host, task=action._task)
    templar, found = action._templar.copy_with_new_env(available_variables=variables), {}
    for name in variables.keys() & set(names):
        # A group's value may be made from a variable that only its real hosts have.
        with suppress(AnsibleError, UndefinedError):
            found[name] = plain(templar.template(variables[name]))
    return found
