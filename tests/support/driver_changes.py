"""A made-up node on which the driver's plans take effect, step by step."""

import json

import pytest
from ansible_collections.gpufleet.nvidia.plugins.module_utils._node import paths
from ansible_collections.gpufleet.nvidia.plugins.module_utils._node.packages import openpgp, progress
from ansible_collections.gpufleet.nvidia.plugins.module_utils._node.packages.manager import pairs
from ansible_collections.gpufleet.nvidia.plugins.module_utils._node.packages.names import stored_name
from ansible_collections.gpufleet.nvidia.plugins.plugin_utils._host.driver import plan as driver
from ansible_collections.gpufleet.nvidia.plugins.plugin_utils._model import records

from tools import example_packages
from tools.example_facts import KERNEL, bare_host, read_settings, working_driver

STEPS = ("download", "progress", "files", "half", "packages", "reboot", "settle")


class Node:
    def __init__(self, *versions):
        self.facts = bare_host("a", "ubuntu 24.04", kernel={"with_headers": [KERNEL]})
        self.files, self.installed = self.facts["files"], self.facts["packages"]["installed"]
        for version in versions:
            self.run(self.plan(gpu_driver_version=version))

    def plan(self, going_back=None, answer=None, around=None, **variables):
        settings = read_settings(**{"gpu_allow_reboot": True} | variables)
        arguments = (self.facts, settings, ["2330"], records.read(self.facts, "driver"))
        work = driver.plan_for_host(*arguments, None, going_back, None, around)[0]
        if not (request := work.package_request):
            return work
        found = example_packages.answer(request)
        if "members" in found:
            found["removals"] = sorted(self.installed.keys() - found["members"].keys())
        return driver.plan_for_host(*arguments, found | (answer or {}), going_back, None, around)[0]

    def run(self, work, until="settle"):
        assert work.blockers == []
        for step in STEPS[: STEPS.index(until) + 1]:
            getattr(self, f"_{step}")(work.actions)

    def _download(self, actions):
        order = actions.get("download", {"packages": [], "way_back": []})
        self.facts["packages"]["stored"] += [
            stored_name(*pair) for pair in pairs(order["packages"] + order["way_back"])
        ]

    def _progress(self, actions):
        self.files.update((file["path"], file["content"]) for file in actions.get("files", [])[:1])

    def _files(self, actions):
        self.files.update((file["path"], file["content"]) for file in actions.get("files", []))
        self.files.update(dict.fromkeys(actions.get("remove", [])))
        self.facts["packages"]["files"].update(self.files)

    def _half(self, actions):
        for name, version in pairs(actions.get("stored", []))[:1]:
            self.installed[name] = {"version": version, "held": False, "configured": False}

    def _packages(self, actions):
        for name in actions.get("uninstall", []):
            self.installed.pop(name, None)
        for name, version in pairs(actions.get("stored", [])):
            assert stored_name(name, version) in self.facts["packages"]["stored"]
            self.installed[name] = {"version": version, "held": True, "configured": True}
        self.facts["driver"].update(built={KERNEL: actions["module"]}, initramfs="current")

    def _reboot(self, actions):
        if "reboot" in actions or "load" in actions:
            self.files[paths.OPTIONS_PENDING] = None
            self.facts["driver"] |= working_driver(actions["module"]["version"])
            self.facts["driver"]["persistence"] = {"enablement": "enabled", "active": True, "log": None}

    def _settle(self, actions):
        if actions.get("commits"):
            self.files[paths.PROGRESS] = progress.committed(json.loads(self.files[paths.PROGRESS]))

    def as_released(self):
        self.files[paths.PROGRESS], self.facts["packages"]["stored"] = None, []
        record = json.loads(self.files[paths.RECORD.format("driver")])
        del record["found"]
        self.files[paths.RECORD.format("driver")] = json.dumps(record)
        return self

    def is_settled_on(self, version):
        found = {state["version"] for state in self.installed.values() if state["configured"]}
        is_running = self.facts["driver"]["loaded"]["version"] == version
        return is_running and found == {f"{version}-1"} and not json.loads(self.files[paths.PROGRESS])["change"]


@pytest.fixture
def any_key(monkeypatch):
    monkeypatch.setattr(openpgp, "is_only_key", lambda key, fingerprint: bool(key))
