"""The workflows' Runner, on ansible-core. Every action plugin is one, with a table of stages."""

from __future__ import annotations

import multiprocessing
import os
import re
import shlex
import tempfile
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import Any, ClassVar

from ansible.errors import AnsibleConnectionFailure, AnsibleError
from ansible.plugins.action import ActionBase
from ansible.release import __version__ as core_version
from jinja2 import UndefinedError

from .._host import interpreter
from .._model.findings import Blocked, Finding
from .._model.results import Failed, HostLost, Result, failure_text
from .._planner import extensions
from .._settings.settings import Settings
from .._settings.settings import read as read_settings
from .._settings.values import Values
from . import exit_notice, other_variables, quick_start, task_file
from .plain import plain

# Each takes the action, and the task's other arguments.
Stages = Mapping[str, Callable[..., Mapping[str, Any]]]
# The variables that name the files of a cluster's credentials.
CREDENTIAL_FILES = re.compile(r"KUBECONFIG|K8S_AUTH_\w*(KUBECONFIG|CERT|FILE|CLIENT_KEY)")
INTERPRETER = "discovered_interpreter_python"


def _full_name(module: str) -> str:
    """The legacy name is the one that ansible-core knows its own modules' routes by."""
    return module.replace("ansible.builtin.", "ansible.legacy.") if "." in module else f"gpufleet.nvidia.{module}"


class Action(ActionBase):
    stages: ClassVar[Stages]
    _supports_check_mode = True

    def run(self, tmp: Any = None, task_vars: Values | None = None) -> Result:
        super().run(tmp, task_vars)  # type: ignore[no-untyped-call]
        self.variables, playbook = task_vars or {}, multiprocessing.parent_process()
        self.host, self.playbook_pid = (
            plain(self.variables["inventory_hostname"]),
            (playbook and playbook.pid) or os.getppid(),
        )
        self.is_check, self.is_diff = bool(self._task.check_mode), bool(self._task.diff)
        self.is_secret, self.scratch = bool(self._task.no_log), exit_notice.SCRATCH
        self._reported: Result = {"changed": False}
        self._of_hosts: dict[str, Values] = {}
        self._settings: tuple[Settings, list[Finding]] | None = None
        # A worker runs no exit handlers, with which the Kubernetes client would delete its copies of keys.
        tempfile.tempdir = str(self.scratch)
        arguments = plain(self._task.args)
        try:
            result = self.stages[arguments.pop("stage")](self, **arguments)
        except (Blocked, Failed) as error:
            result = {"failed": True, "msg": str(error)}
        except HostLost as error:
            # Ansible ends the run when a batch has lost all its hosts. Where a summary is to follow, it is a failure.
            if "__gpu_stage" not in self.variables:
                raise AnsibleConnectionFailure(str(error)) from None
            result = {"failed": True, "is_lost": True, "msg": str(error)}
        finally:
            self._remove_folder()
        return self._reported | dict(result)

    def _remove_folder(self) -> None:
        """Ansible's on the host, without pipelining. A host that has gone meanwhile must not cost us the outcome."""
        with suppress(AnsibleConnectionFailure):
            self._remove_tmp_path(self._connection._shell.tmpdir)  # type: ignore[no-untyped-call]
        self._connection._shell.tmpdir = None

    def report(self, result: Mapping[str, Any]) -> None:
        self._reported["changed"] |= bool(result.get("changed"))
        diff = result.get("diff") if self.is_diff and result.get("changed") else None
        for key, found in (("warnings", result.get("warnings")), ("diff", diff)):
            if found:
                self._reported.setdefault(key, []).extend(found if isinstance(found, list) else [found])

    def show(self, text: str) -> None:
        """Straight to the screen: a callback would quote and escape a table."""
        self._display.display(text)

    def note_cordon(self, node: str, is_cordoned: bool) -> None:
        exit_notice.note(node, is_cordoned)

    def note_hook(self, host: str, is_due: bool) -> None:
        exit_notice.note_hook(host, is_due)

    def _end_with_playbook(self) -> None:
        """A worker outlives a playbook that was killed, and must not go on to its next step."""
        if os.getppid() != self.playbook_pid:
            os._exit(1)

    @contextmanager
    def _on_host(self) -> Iterator[None]:
        self._end_with_playbook()
        try:
            yield
        except AnsibleConnectionFailure as error:
            # Ansible would go on to delete that folder, and lose the host after all.
            self._connection._shell.tmpdir = None
            raise HostLost(f"{self.host} was lost: {str(error).strip().rstrip('.')}.") from error

    def module(self, name: str, /, **arguments: Any) -> Result:
        full, given = _full_name(name), {key: value for key, value in arguments.items() if value is not None}
        try:
            with self._on_host():
                result = self._execute_module(full, given, task_vars=self.variables)  # type: ignore[no-untyped-call]
        except AnsibleError as error:
            return {"failed": True, "msg": str(error)}
        self._keep_interpreter(result.get("ansible_facts") or {})
        # Warnings are objects of ansible-core's own.
        return {plain(key): value if key == "warnings" else plain(value) for key, value in result.items()}

    def _low_level_execute_command(self, *given: Any, **named: Any) -> Any:
        if "in_data" in named:
            named["in_data"] = quick_start.added_to(named["in_data"])
        return super()._low_level_execute_command(*given, **named)  # type: ignore[no-untyped-call]

    def _keep_interpreter(self, facts: Mapping[str, Any]) -> None:
        """As after any module's task, or each of ours would log in once more to look for Python."""
        # The facts of a task that runs once go to all hosts.
        if INTERPRETER in facts and not self._task.run_once:
            self._reported["ansible_facts"] = {INTERPRETER: plain(facts[INTERPRETER])}

    def pack(self, modules: Iterable[str]) -> None:
        # Ansible keeps the zip file for the run, whatever the interpreter. With none named, it would ask the host.
        variables = self.variables | {"ansible_python_interpreter": "/usr/bin/python3"}
        for name in modules:
            with suppress(AnsibleError):
                self._configure_module(_full_name(name), {}, variables)  # type: ignore[no-untyped-call]

    def read_host(self, module: str, /, **arguments: Any) -> Result:
        result = self.module(module, **arguments)
        if not result.get("failed"):
            return result
        message = f"Cannot read the host: {' '.join(failure_text(result).split())[-500:]}"
        unreadable = Finding("host_unreadable", message, "Make sure that Ansible can run modules there as root.")
        # Asked only after a failure, so that healthy hosts do not pay for it.
        named = (
            self.variable("ansible_python_interpreter") if "ansible_python_interpreter" in self.variables else "auto"
        )
        python = "python3" if named.startswith("auto") else named
        said = self._command(f"{shlex.join(shlex.split(python))} --version")
        raise Blocked(interpreter.judge(said["stdout"] + said["stderr"], python, core_version) or unreadable)

    def _command(self, line: str) -> Result:
        with self._on_host():
            return dict(self._low_level_execute_command(line, sudoable=False))

    def boot_id(self) -> str:
        """As Ansible's reboot does it: a module would cost more than what this is for."""
        return "".join(self._command("cat /proc/sys/kernel/random/boot_id")["stdout"].split()[-1:])

    def reboot(self, timeout: int) -> Result:
        return self._action("reboot", reboot_timeout=timeout, msg="Rebooting for maintenance")

    def await_connection(self, timeout: int) -> Result:
        return self._action("wait_for_connection", timeout=timeout)

    def _action(self, name: str, **arguments: Any) -> Result:
        task = self._task.copy()
        task.action, task.args = f"ansible.builtin.{name}", arguments
        given = self._connection, self._play_context, self._loader, self._templar, self._shared_loader_obj
        with self._on_host():
            # The folder may not outlast a reboot.
            self._remove_folder()
            try:
                return dict(
                    self._shared_loader_obj.action_loader.get(task.action, task, *given).run(task_vars=self.variables)
                )
            finally:
                self._connection._shell.tmpdir = None

    def fetch(self, remote: str, local: Path) -> None:
        try:
            with self._on_host():
                self._connection.fetch_file(remote, str(local))
        except AnsibleError as error:
            raise OSError(0, " ".join(str(error).split())[-300:], remote) from None

    def put(self, local: Path) -> str:
        try:
            with self._on_host():
                folder = self._connection._shell.tmpdir or self._make_tmp_path()  # type: ignore[no-untyped-call]
                return str(self._transfer_file(str(local), f"{folder.rstrip('/')}/{local.name}"))  # type: ignore[no-untyped-call]
        except AnsibleError as error:
            raise OSError(0, " ".join(str(error).split())[-300:], str(local)) from None

    def task_file_problem(self, path: str) -> str | None:
        return task_file.problem(self, path)

    @contextmanager
    def on_controller(self) -> Iterator[None]:
        self._end_with_playbook()
        of_task: Values = {}
        self._compute_environment_string(of_task)  # type: ignore[no-untyped-call]
        wanted = {name: str(value) for name, value in plain(of_task).items()}
        # As for any module on the controller, a relative path starts at the playbook.
        for name, value in (os.environ | wanted).items():
            if value and CREDENTIAL_FILES.fullmatch(name):
                paths = (
                    Path(self._loader.get_basedir(), Path(it).expanduser()) for it in value.split(os.pathsep) if it
                )
                wanted[name] = os.pathsep.join(str(path.absolute()) for path in paths)
        before = {name: os.environ.get(name) for name in wanted}
        os.environ.update(wanted)
        try:
            yield
        finally:
            os.environ.update({name: value for name, value in before.items() if value is not None})
            for name in (name for name, value in before.items() if value is None):
                del os.environ[name]

    def host_variables(self, host: str, names: Iterable[str]) -> Values:
        # Ansible merges all of a host's variables anew at each look.
        if host not in self._of_hosts:
            self._of_hosts[host] = self.variables["hostvars"][host]
        variables = self._of_hosts[host]
        return {name: plain(variables[name]) for name in names if name in variables}

    def group_variables(self, group: str, names: Iterable[str]) -> Values:
        return other_variables.of_new_host(self, group, names)

    def variable(self, name: str) -> Any:
        return _evaluated(self.variables, self._templar, name)

    def settings(self) -> tuple[Settings, list[Finding]]:
        if not self._settings:
            self._settings = _settings(self.variables, self._templar)
        return self._settings

    def settings_of(self, hosts: Iterable[str]) -> Iterator[tuple[Settings, list[Finding]] | Blocked]:
        for variables, templar in other_variables.of_hosts(self, hosts):
            try:
                yield _settings(variables, templar)
            except Blocked as error:
                yield error


def _evaluated(variables: Values, templar: Any, name: str) -> Any:
    try:
        return plain(templar.template(variables[name]))
    except (AnsibleError, UndefinedError) as error:
        cause = str(error).splitlines()[0].rsplit(": ", 1)[-1]
        raise Blocked(Finding("bad_setting", f"{name} cannot be evaluated: {cause}", "Correct it.")) from error


def _settings(variables: Values, templar: Any) -> tuple[Settings, list[Finding]]:
    names, value_of = [name for name in variables if name.startswith("gpu_")], partial(_evaluated, variables, templar)
    is_mirroring = "__gpu_mirror_is_running" in variables
    return read_settings(names, value_of, Path.cwd(), is_mirroring, extensions.settings_types())
