"""The playbook audit in process, on made-up hosts."""

import json
from pathlib import Path

from ansible_collections.gpufleet.nvidia.plugins.plugin_utils._workflows import state
from ansible_collections.gpufleet.nvidia.plugins.plugin_utils._workflows.audit import host, report
from ansible_collections.gpufleet.nvidia.plugins.plugin_utils._workflows.plan import settings

from .mixed_fleet import POLICY, Mixed


class Audited(Mixed):
    """`hosts` maps names to facts, and `nodes` some of them to what is special about their Nodes.

    The operator has the toolkit, so a host with a working driver has nothing to do.
    """

    def __init__(self, hosts, nodes=None, **variables):
        about = {name: {"operands": ["toolkit"]} | (nodes or {}).get(name, {}) for name in hosts}
        super().__init__(about, **{"gpu_toolkit_source": "operator"} | variables)
        self.cluster["policy"] = POLICY | {"toolkit": True, "values": {"toolkit": {"version": "v1.20.0"}}}
        self.cluster["installed_version"] = "v26.7.0"
        self.facts, self.modules_run = hosts, {}

    def run(self, *problems):
        """With `problems`, the cluster could not be read. It writes to gpu-reports, in the working directory."""
        self.register("__gpu_plan_settings", settings.check(self.runner()))
        is_bad = not all(found["gpu"] for found in state.all_settings(self.runner()))
        survey = state.Survey(None if problems else self.cluster, [*problems], is_bad)
        self.register("__gpu_plan_survey", state.pack(survey))
        for name in self.in_play:
            runner = self.runner(name)
            self.register("__gpu_audit_host", host.run(runner), name)
            self.modules_run[name] = runner.ran
        self.result, written = report.run(self.runner()), Path("gpu-reports/audit.json")
        self.audit = json.loads(written.read_text()) if written.exists() else None
        self.nodes = {node["name"]: node for node in self.audit["nodes"]} if self.audit else {}
        return self
