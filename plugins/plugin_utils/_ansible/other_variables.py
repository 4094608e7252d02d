"""The variables that this task would have for another host. Ansible has no public way to ask this."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from contextlib import suppress
from typing import Any

from ansible.errors import AnsibleError
from ansible.inventory.host import Host
from jinja2 import UndefinedError

from .plain import plain


def of_new_host(action: Any, group: str, names: Iterable[str]) -> dict[str, Any]:
    """If it were added to the group, with none of its own. Extra variables and the play's count too."""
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


def of_hosts(action: Any, hosts: Iterable[str]) -> Iterator[tuple[dict[str, Any], Any]]:
    """Each one's variables, and a templar for them. Unlike hostvars, they have the play's and the role's."""
    manager, task, own = action._task.get_variable_manager(), action._task, action.variables
    known = {"_hosts": list(own["ansible_play_batch"]), "_hosts_all": list(own["ansible_play_hosts_all"])}

    def gathered(name: str) -> dict[str, Any]:
        return dict(manager.get_vars(play=task.get_play(), host=manager._inventory.get_host(name), task=task, **known))

    # A worker adds some, such as the search path of lookups and the connection's defaults.
    added = {name: own[name] for name in own.keys() - gathered(action.host).keys()}
    for host in hosts:
        address = dict.fromkeys(("ansible_host", "ansible_ssh_host"), manager._inventory.get_host(host).address)
        variables = added | address | gathered(host)
        yield variables, action._templar.copy_with_new_env(available_variables=variables)
