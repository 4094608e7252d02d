"""The whole plan, in process: made-up hosts and lookups stand where Ansible would reach a host or a cluster."""

import copy
import json
import shutil
import tempfile
import weakref
from functools import partial
from pathlib import Path

from ansible_collections.gpufleet.nvidia.plugins.plugin_utils._workflows import state
from ansible_collections.gpufleet.nvidia.plugins.plugin_utils._workflows.plan import fleet, host
from ansible_collections.gpufleet.nvidia.plugins.plugin_utils._workflows.plan import settings as checked

from tools import example_packages

from .okd_clusters import DIGEST, OFFERED
from .planning import render, render_nic_operator, render_plugin
from .runner import Runner


class Fleet:
    """`hosts` maps the run's hosts to their facts, and `own` any host of the inventory to its own variables.

    No registry has an image whose name contains one of `missing`. `preview` overrides what the chart is said to do.
    `found` has the answers to the components' queries.
    """

    def __init__(
        self, hosts, cluster=None, own=None, missing=(), preview=None, is_check=False, found=None, **variables
    ):
        self.found = found or {}
        self.facts, self.cluster, self.missing, self.preview = hosts, cluster, missing, preview or {}
        inventory, self.in_play = (
            {name: dict((own or {}).get(name, {})) for name in (*hosts, *(own or ()))},
            list(hosts) or ["localhost"],
        )
        self.hostvars, self.is_check, self.shown = {name: {} for name in self.in_play} | inventory, is_check, []
        self.asked_for_health = []
        self.common = variables | {"groups": {"gpu_nodes": list(inventory)}}
        self.common |= dict.fromkeys(
            ("ansible_play_batch", "ansible_play_hosts", "ansible_play_hosts_all"), self.in_play
        )

    def runner(self, name=None, **modules):
        name = name or self.in_play[0]
        reading = {
            "node_facts": lambda health=False, **_: {"ansible_facts": {"gpufleet": self._read(name, health)}},
            "_package_resolve": lambda requests, **_: {
                "answers": {part: example_packages.answer(request) for part, request in requests.items()}
            },
        }
        return Runner(name, self.hostvars, reading | modules, self.is_check, self.common, self.shown)

    def _read(self, name, health):
        self.asked_for_health.append(health)
        return {key: value for key, value in copy.deepcopy(self.facts[name]).items() if health or key != "health"}

    def register(self, variable, result, name=None):
        """Without a host's name, as a task that runs once does."""
        for each in [name] if name else self.in_play:
            self.hostvars[each][variable] = json.loads(json.dumps(result))
        return result

    def run(self, parts="all", will_apply=False):
        """As the role gpu_plan does. It writes plan.json to gpu-reports, in the working directory."""
        self.result = self.register("__gpu_plan_fleet", fleet.run(*self._hosts_planned(parts, will_apply)))
        written = Path("gpu-reports/plan.json")
        self.plan = json.loads(written.read_text()) if written.exists() else None
        return self

    def make(self, parts="all", will_apply=False):
        """The plan alone."""
        return fleet.make(*self._hosts_planned(parts, will_apply))

    def _hosts_planned(self, parts, will_apply):
        self.register("__gpu_plan_settings", checked.check(self.runner()))
        weakref.finalize(self, shutil.rmtree, scratch := Path(tempfile.mkdtemp()))
        self.register("__gpu_plan_survey", state.pack(state.Survey(self.cluster).stored(scratch)))
        for name in self.in_play:
            self.register("__gpu_plan_node", host.run(self.runner(name), parts, parts == "rollback"), name)
        self.nodes = state.first_plans(self.runner())
        return (
            self.runner(),
            parts,
            will_apply,
            parts == "rollback",
            partial(Lookups, self.missing, self.preview, self.found),
        )


class Lookups:
    def __init__(self, missing, overrides, found, _runner, settings):
        self.missing, self.overrides, self.found, self.settings = missing, overrides, found, settings

    def read(self, queries):
        if isinstance(self.found, Exception):
            raise self.found
        return {name: copy.deepcopy(self.found.get(name)) for name in queries}

    def preview(self, desired, _checksum, _cluster):
        values, is_operator = desired.values(self.settings), desired.component == "gpu-operator"
        if desired.component == "nic-operator":
            return render_nic_operator(desired.chart_version, values, self.settings.registry_mirrors)
        return (render(desired.chart_version, values) if is_operator else render_plugin(values)) | self.overrides

    def images(self, requests):
        return [self._image(request["ref"]) for request in requests]

    def package_versions(self, queries):
        return [{"versions": OFFERED[query["package"][:4]], "error": None} for query in queries]

    def lacking_rights(self, _needs):
        return []

    def _image(self, ref):
        if any(part in ref for part in self.missing):
            return {"ref": ref, "status": "missing", "digest": None, "nearest_tags": [], "message": "No such tag."}
        return {"ref": ref, "status": "present", "digest": DIGEST, "nearest_tags": [], "message": ""}
