"""What the collection's action plugins share."""

from __future__ import annotations

import abc
import shlex
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from ansible.errors import AnsibleConnectionFailure, AnsibleError
from ansible.plugins.action import ActionBase
from ansible.release import __version__ as core_version
from jinja2 import UndefinedError

from .._host import interpreter
from .._model.findings import Blocked, Finding
from .._settings import settings
from . import group_variables, unpacked
from .plain import plain


class Action(ActionBase):
    """It is the workflows' Runner."""

    _supports_check_mode = True
    _requires_connection = False

    def run(self, tmp: Any = None, task_vars: dict[str, Any] | None = None) -> dict[str, Any]:
        super().run(tmp, task_vars)  # type: ignore[no-untyped-call]
        self.variables = task_vars or {}
        try:
            return {"changed": False, **self.act(plain(self._task.args))}
        finally:
            self._remove_tmp_path(self._connection._shell.tmpdir)  # type: ignore[no-untyped-call]

    @abc.abstractmethod
    def act(self, arguments: dict[str, Any]) -> dict[str, Any]: ...

    @property
    def is_check(self) -> bool:
        return bool(self._task.check_mode)

    def module(self, name: str, /, **arguments: Any) -> dict[str, Any]:
        module = f"gpufleet.nvidia.{name}"
        return dict(self._execute_module(module, arguments, task_vars=self.variables))  # type: ignore[no-untyped-call]

    def local_module(self, name: str, subject: str = "the cluster", /, **arguments: Any) -> dict[str, Any]:
        """On the controller. Relative paths mean what they mean to any other module there."""
        environment: dict[str, Any] = {}
        self._compute_environment_string(environment)  # type: ignore[no-untyped-call]
        given, folder = arguments | {"_ansible_check_mode": self.is_check}, self._loader.get_basedir()
        return unpacked.run(name, given, plain(environment), folder, lambda line: self.show(f"{subject}: {line}"))

    def command(self, line: str) -> dict[str, Any]:
        return dict(self._low_level_execute_command(line, sudoable=False))  # type: ignore[no-untyped-call]

    def look_up(self, module: str, /, **arguments: Any) -> dict[str, Any]:
        result = self.local_module(module, **{name: value for name, value in arguments.items() if value is not None})
        if "problem" in result:
            raise Blocked(Finding(**result["problem"]))
        if result.get("failed"):
            raise Blocked(
                Finding("lookup_failed", f"{module} failed on the controller: {_said(result)}", "Correct that.")
            )
        return result

    def read_host(self, module: str, /, **arguments: Any) -> dict[str, Any]:
        fix = "Make sure that Ansible can run modules there as root."
        try:
            result = self.module(module, **arguments)
        except AnsibleConnectionFailure:
            raise
        except AnsibleError as error:
            raise Blocked(Finding("host_unreadable", f"Cannot read the host: {error}", fix)) from error
        if result.get("failed"):
            unreadable = Finding("host_unreadable", f"Cannot read the host: {_said(result)}", fix)
            raise Blocked(self._python_problem() or unreadable)
        return dict(plain(result))

    def _python_problem(self) -> Finding | None:
        """Asked only after a failure, so that healthy hosts do not pay for it."""
        named = (
            self.variable("ansible_python_interpreter") if "ansible_python_interpreter" in self.variables else "auto"
        )
        python = "python3" if named.startswith("auto") else named
        answer = self.command(f"{shlex.join(shlex.split(python))} --version")
        return interpreter.judge(answer["stdout"] + answer["stderr"], python, core_version)

    def host_variables(self, host: str, names: Iterable[str]) -> dict[str, Any]:
        variables = self.variables["hostvars"][host]
        return {name: plain(variables[name]) for name in names if name in variables}

    def group_variables(self, group: str, names: Iterable[str]) -> dict[str, Any]:
        return group_variables.of_new_host(self, group, names)

    def variable(self, name: str) -> Any:
        try:
            return plain(self._templar.template(self.variables[name]))
        except (AnsibleError, UndefinedError) as error:
            cause = str(error).splitlines()[0].rsplit(": ", 1)[-1]
            raise Blocked(Finding("bad_setting", f"{name} cannot be evaluated: {cause}", "Correct it.")) from error

    def settings(self) -> tuple[settings.Settings, list[Finding]]:
        """The settings and warnings about them. Raises Blocked with every fault in them."""
        names = [name for name in self.variables if name.startswith("gpu_")]
        return settings.read(names, self.variable, Path.cwd(), "__gpu_mirror_is_running" in self.variables)

    def show(self, text: str) -> None:
        """Straight to the screen: a callback would quote and escape a table."""
        self._display.display(text)


def _said(result: dict[str, Any]) -> str:
    return " ".join(str(result.get(key) or "").strip() for key in ("msg", "module_stderr")).strip()[-500:]
