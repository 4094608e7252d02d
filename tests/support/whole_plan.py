"""The whole plan, in process: made-up hosts and lookups stand where Ansible would run modules."""

import copy
import json
from dataclasses import asdict
from pathlib import Path

from ansible_collections.gpufleet.nvidia.plugins.plugin_utils._model.node_plan import NodePlan
from ansible_collections.gpufleet.nvidia.plugins.plugin_utils._settings import settings
from ansible_collections.gpufleet.nvidia.plugins.plugin_utils._workflows.plan import fleet, host
from ansible_collections.gpufleet.nvidia.plugins.plugin_utils._workflows.plan import settings as checked

from tools import example_packages

from .okd_clusters import DIGEST, OFFERED
from .planning import render, render_plugin

EVERYTHING = ("driver", "toolkit", "runtime", "talos", "okd", "cluster")


class Fleet:
    """`hosts` maps the run's hosts to their facts, and `own` any host of the inventory to its own variables.

    No registry has an image whose name contains one of `missing`. `preview` overrides what the chart is said to do.
    """

    def __init__(self, hosts, cluster=None, own=None, missing=(), preview=None, is_check=False, **variables):
        self.facts, self.cluster, self.missing, self.preview = hosts, cluster, missing, preview or {}
        self.common, self.own = variables, {name: {} for name in hosts} | (own or {})
        self.in_play, self.is_check, self.shown = list(hosts) or ["localhost"], is_check, []

    def run(self, scope=EVERYTHING, going_back=None):
        """As the role gpu_plan does. It writes plan.json to gpu-reports, in the working directory."""
        request = self.request(scope, going_back, is_rollback=bool(going_back))
        self.result = fleet.run(_Runner(self, self.in_play[0]), request)
        written = Path("gpu-reports/plan.json")
        self.plan = json.loads(written.read_text()) if written.exists() else None
        return self

    def make(self, scope=EVERYTHING, **purpose):
        """The plan alone."""
        return fleet.make(_Runner(self, self.in_play[0]), self.request(scope, None, **purpose))

    def request(self, scope, going_back, **purpose):
        all_settings = [checked.check(_Runner(self, name)) for name in self.in_play]
        asked = host.Request(list(scope), self.cluster, going_back)
        plans = (host.plan(_Runner(self, name), asked)[0] for name in self.facts)
        # They travel between tasks as JSON.
        self.nodes = json.loads(json.dumps([asdict(plan) | {"package_requests": {}} for plan in plans]))
        nodes = [NodePlan.from_data(data) for data in copy.deepcopy(self.nodes)]
        return fleet.Request(list(scope), json.loads(json.dumps(all_settings)), nodes, self.cluster, **purpose)


class _Runner:
    def __init__(self, site, name):
        self.site, self.name, self.is_check, self.show = site, name, site.is_check, site.shown.append
        self.variables = site.common | site.own.get(name, {})
        self.variables |= {"inventory_hostname": name, "groups": {"gpu_nodes": list(site.own)}}
        self.variables |= dict.fromkeys(("ansible_play_hosts", "ansible_play_hosts_all"), site.in_play)

    def variable(self, name):
        return self.variables[name]

    def settings(self):
        names = [name for name in self.variables if name.startswith("gpu_")]
        return settings.read(names, self.variable, Path.cwd(), "__gpu_mirror_is_running" in self.variables)

    def host_variables(self, name, names):
        return {key: value for key, value in (self.site.common | self.site.own[name]).items() if key in names}

    def group_variables(self, _group, names):
        return {key: value for key, value in self.site.common.items() if key in names}

    def read_host(self, module, /, **given):
        if module == "node_facts":
            return {"ansible_facts": {"gpufleet": copy.deepcopy(self.site.facts[self.name])}}
        assert module == "_package_resolve"
        return {"answers": {part: example_packages.answer(request) for part, request in given["requests"].items()}}

    def look_up(self, module, /, **given):
        if module == "_helm_preview":
            values, is_operator = given["values"], given["chart_name"] == "gpu-operator"
            rendered = render(given["chart_version"], values) if is_operator else render_plugin(values)
            return {"preview": rendered | self.site.preview}
        if module == "image_info":
            return {"images": [self._image(request["ref"]) for request in given["images"]]}
        if module == "_okd_packages":
            return {"answers": [{"versions": OFFERED[it["package"][:4]], "error": None} for it in given["queries"]]}
        assert module == "_cluster_access"
        return {"lacking": []}

    def _image(self, ref):
        if any(part in ref for part in self.site.missing):
            return {"ref": ref, "status": "missing", "digest": None, "nearest_tags": [], "message": "No such tag."}
        return {"ref": ref, "status": "present", "digest": DIGEST, "nearest_tags": [], "message": ""}
