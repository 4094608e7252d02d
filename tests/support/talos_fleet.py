"""Plan and change stand-in Talos nodes within the test's process."""

import subprocess

import pytest
from ansible_collections.gpufleet.nvidia.plugins.module_utils._talos.talosctl import Talosctl
from ansible_collections.gpufleet.nvidia.plugins.plugin_utils._workflows.apply import talos_upgrade
from ansible_collections.gpufleet.nvidia.plugins.plugin_utils._workflows.plan import talos as talos_planning
from lab import talos
from lab.standins import talos_node, talosctl
from lab.standins.image_factory import ImageFactory

from tools.example_facts import read_settings


class Site(talos.Fleet):
    def __init__(self, folder, factory):
        super().__init__(folder)
        self.factory = factory
        self.variables |= {"gpu_talos_factory": factory.url, "gpu_allow_reboot": True}

    def add(self, name="node", **state):
        node = super().add(name, **state)
        if node.schematic:
            self.factory.put(node.schematic)
        return node

    def settings(self, **variables):
        return read_settings(**self.variables | variables)

    def plan(self, name="node", node=None, scope=("talos",), **variables):
        return talos_planning.plan_host(name, name, self.settings(**variables), node, list(scope))

    def apply(self, plan):
        assert not plan.blockers
        change = talos_upgrade.Upgrade(plan, reboot_timeout=0, verify_timeout=0)
        change.run()
        return change

    def converge(self, name="node", **variables):
        plan = self.plan(name, **variables)
        assert self.apply(plan).problem is None
        return plan


@pytest.fixture
def site(tmp_path, monkeypatch):
    def run(_self, arguments, _timeout=None):
        return subprocess.CompletedProcess(arguments, *talosctl.respond(tmp_path, arguments))

    monkeypatch.setattr(Talosctl, "_run", run)
    monkeypatch.setattr(talos_node, "REBOOT_SECONDS", 0)
    monkeypatch.setattr(talos_upgrade, "POLL_SECONDS", 0)
    with ImageFactory(port=0) as factory:
        yield Site(tmp_path, factory).create(real=False)


def schematic_with(*names):
    return {"customization": {"systemExtensions": {"officialExtensions": [f"siderolabs/{name}" for name in names]}}}


def codes(findings):
    return [finding.code for finding in findings]
