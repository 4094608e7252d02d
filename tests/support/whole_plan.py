"""The whole plan, in process: made-up hosts and lookups stand where Ansible would run modules."""

import copy
import json
from pathlib import Path
from types import SimpleNamespace

from ansible_collections.gpufleet.nvidia.plugins.action import _plan_fleet, _plan_node, _settings

from tools import example_packages

from .okd_clusters import DIGEST, OFFERED
from .planning import render, render_plugin

EVERYTHING = ("driver", "toolkit", "runtime", "talos", "okd", "cluster")


class Fleet:
    def __init__(self, hosts, cluster, folder, missing=(), scope=EVERYTHING, rollback=False, **variables):
        self.missing, self.shown, self.hosts = missing, [], hosts
        names = list(hosts) or ["localhost"]
        survey = {"cluster": cluster} if cluster else {}
        common = variables | {
            "gpu_report_dir": str(folder),
            "groups": {"gpu_nodes": list(hosts)},
            "__gpu_plan_survey": survey,
        }
        common |= {"ansible_play_hosts_all": names, "ansible_play_hosts": names}
        own = {name: common | {"inventory_hostname": name} for name in names}
        for each in own.values():
            each["hostvars"] = own
        settings = [self._act(_settings, own[name]) for name in names]
        going_back = "rollback" if rollback else ""
        self.nodes = [
            self._act(_plan_node, own[name], scope=list(scope), going_back=going_back)["plan"]
            for name in hosts
            if not variables.get("gpu_plan_nodes_file")
        ]
        self.result = self._act(
            _plan_fleet,
            own[names[0]],
            scope=list(scope),
            will_apply=False,
            rollback=rollback,
            settings=settings,
            nodes=self.nodes,
            survey=survey,
        )
        written = Path(folder, "plan.json")
        self.plan = json.loads(written.read_text()) if written.exists() else None

    def _act(self, plugin, variables, **arguments):
        action = plugin.ActionModule.__new__(plugin.ActionModule)
        action.variables, action.variable, action.show = variables, variables.__getitem__, self.shown.append
        action._task, action.local_module = SimpleNamespace(check_mode=False), self._look_up

        def module(name, **given):
            if name == "node_facts":
                return {"ansible_facts": {"gpufleet": copy.deepcopy(self.hosts[variables["inventory_hostname"]])}}
            return {"answers": {part: example_packages.answer(it) for part, it in given["requests"].items()}}

        action.module = module
        from ansible_collections.gpufleet.nvidia.plugins.plugin_utils import _group_variables

        _group_variables.of_new_host = lambda _a, _g, names: {n: variables[n] for n in names if n in variables}
        return json.loads(json.dumps(action.act(json.loads(json.dumps(arguments)))))

    def _look_up(self, name, /, **given):
        if name == "_helm_preview":
            is_operator = given["chart_name"] == "gpu-operator"
            return {
                "preview": render(given["chart_version"], given["values"])
                if is_operator
                else render_plugin(given["values"])
            }
        if name == "image_info":
            return {"images": [self._image(request["ref"]) for request in given["images"]]}
        if name == "_okd_packages":
            return {"answers": [{"versions": OFFERED[it["package"][:4]], "error": None} for it in given["queries"]]}
        assert name == "_cluster_access"
        return {"lacking": []}

    def _image(self, ref):
        if any(part in ref for part in self.missing):
            return {"ref": ref, "status": "missing", "digest": None, "nearest_tags": [], "message": "No such tag."}
        return {"ref": ref, "status": "present", "digest": DIGEST, "nearest_tags": [], "message": ""}
