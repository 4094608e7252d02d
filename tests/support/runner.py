"""The workflows' Runner without Ansible. A test says what the host's modules answer."""

import contextlib
import os
import tempfile
from pathlib import Path

from ansible_collections.gpufleet.nvidia.plugins.plugin_utils._model.findings import Blocked
from ansible_collections.gpufleet.nvidia.plugins.plugin_utils._planner import extensions
from ansible_collections.gpufleet.nvidia.plugins.plugin_utils._settings import settings


class Runner:
    """`hostvars` has every host's variables, and `modules` a function for each module, which gets its arguments."""

    is_diff, is_secret, scratch, playbook_pid = True, False, Path(tempfile.gettempdir()), os.getpid()

    def __init__(self, host="a", hostvars=None, modules=None, is_check=False, common=None, shown=None):
        self.host, self.hostvars, self.modules, self.is_check = host, hostvars or {host: {}}, modules or {}, is_check
        self.common = common or {}
        everyone = {
            name: list(self.hostvars) for name in ("ansible_play_batch", "ansible_play_hosts", "ansible_play_hosts_all")
        }
        self.variables = (
            everyone | {"groups": {"gpu_nodes": list(self.hostvars)}} | self.common | self.hostvars.get(host, {})
        )
        self.shown, self.reports, self.cordons, self.ran = [] if shown is None else shown, [], {}, []
        self.show, self.report, self.note_cordon = self.shown.append, self.reports.append, self.cordons.__setitem__
        self.on_controller = contextlib.nullcontext

    def variable(self, name):
        return self.variables[name]

    def settings(self):
        names = [name for name in self.variables if name.startswith("gpu_")]
        is_mirroring = "__gpu_mirror_is_running" in self.variables
        return settings.read(names, self.variable, Path.cwd(), is_mirroring, extensions.settings_types())

    def settings_of(self, hosts):
        for host in hosts:
            try:
                yield Runner(host, self.hostvars, common=self.common).settings()
            except Blocked as error:
                yield error

    def host_variables(self, host, names):
        return {key: value for key, value in (self.common | self.hostvars[host]).items() if key in names}

    def group_variables(self, _group, names):
        return {key: value for key, value in self.common.items() if key in names}

    def module(self, name, /, **arguments):
        self.ran.append(name)
        return self.modules[name](**arguments) if name in self.modules else {"changed": True}

    read_host = module

    def pack(self, _modules):
        pass

    def note_hook(self, _host, _is_due):
        pass

    def task_file_problem(self, _path):
        return None

    def boot_id(self):
        return self.module("boot_id").get("id", "")

    def reboot(self, timeout):
        return self.module("reboot")

    def await_connection(self, timeout):
        return self.module("await_connection")
