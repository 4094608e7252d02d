import time
from contextlib import nullcontext
from types import SimpleNamespace

import pytest
from ansible_collections.gpufleet.nvidia.plugins.plugin_utils._host.talos import batches, modules
from ansible_collections.gpufleet.nvidia.plugins.plugin_utils._model.findings import Blocked, Finding
from ansible_collections.gpufleet.nvidia.plugins.plugin_utils._model.node_plan import NodePlan
from ansible_collections.gpufleet.nvidia.plugins.plugin_utils._model.work import Work
from ansible_collections.gpufleet.nvidia.plugins.plugin_utils._workflows.apply import talos, talos_upgrade
from ansible_collections.gpufleet.nvidia.plugins.plugin_utils._workflows.plan import talos as talos_planning
from lab.talos import HGX
from support.planning import named
from support.runner import Runner
from support.talos_fleet import codes, schematic_with, site  # noqa: F401

from tools.example_facts import cluster_node

# ruff: noqa: F811
RIGHT = schematic_with("nvidia-open-gpu-kernel-modules-lts", "nvidia-container-toolkit-lts")


@pytest.mark.parametrize(("version", "preserves"), [("v1.6.1", True), ("v1.7.7", True), ("v1.8.4", False)])
def test_the_data_is_kept(site, version, preserves):
    site.add(version=version, control_plane=True)
    site.converge()
    assert ("preserve" in site.calls("upgrade")[0]["flags"], site["node"].data_wiped) == (preserves, False)


def test_only_missing_modules_are_patched_and_that_takes_no_reboot(site):
    site.add(schematic=RIGHT, modules=["zfs", "nvidia_uvm"])
    assert site.converge(gpu_allow_reboot=False).disruption == "none"
    assert site["node"].modules == ["zfs", "nvidia_uvm", "nvidia", "nvidia_drm", "nvidia_modeset"]
    assert (site["node"].boots, site.plan().texts) == (1, [])


def test_talos_1_14_gets_a_document_for_each_module(site):
    site.add(schematic=RIGHT).save(version="v1.14.0")
    assert codes(site.converge().warnings) == ["talosctl_older"]
    assert site["node"].modules == list(modules.NVIDIA)
    assert modules.patch(["nvidia"], (1, 14)) == "apiVersion: v1alpha1\nkind: KernelModuleConfig\nname: nvidia\n"


@pytest.mark.parametrize(
    ("fault", "phrase", "keeps_modules"),
    [
        ("pull", "i/o timeout. The node runs its old image.", False),
        ("rollback", "Talos has gone back to the old image", False),
        ("drain", "The node has not rebooted", True),
        ("hang", "has not come back", True),
    ],
)
def test_a_failed_upgrade_is_explained_and_the_next_run_finishes_it(site, fault, phrase, keeps_modules):
    site.add(faults=[fault], modules=["zfs"])
    change = site.apply(site.plan())
    assert (phrase in change.problem, change.is_refused) == (True, fault == "pull")
    assert site["node"].modules == ["zfs", *modules.NVIDIA * keeps_modules]
    site["node"].save(faults=[])
    site.converge()
    assert site["node"].modules == ["zfs", *modules.NVIDIA]


def test_a_lost_connection_is_no_failure_if_the_node_comes_up_right(site):
    site.add(faults=["lost-connection"])
    site.converge()
    assert site["node"].boots == 2


@pytest.mark.parametrize(("version", "is_said"), [("v1.12.6", False), ("v1.13.9", True)])
def test_a_node_that_talosctl_may_have_left_cordoned_is_named(site, version, is_said):
    site.add(version=version, faults=["drain"])
    assert ("kubectl uncordon node" in site.apply(site.plan()).problem) == is_said
    site["node"].save(faults=["uncordon"], cordoned=False)
    change = site.apply(site.plan())
    assert (change.problem, "kubectl uncordon node" in change.caution) == (None, is_said)


def test_a_slow_upgrade_that_worked_survives_a_missed_answer(site, monkeypatch):
    site.add()
    plan, upgrade = site.plan(), talos_upgrade.Talosctl.upgrade
    clock = SimpleNamespace(now=0, monotonic=lambda: clock.now, sleep=lambda _seconds: site["node"].save(faults=[]))

    def slowly(*arguments):
        upgrade(*arguments)
        clock.now = 700
        site["node"].save(faults=["unreachable"])

    monkeypatch.setattr(talos_upgrade, "time", clock)
    monkeypatch.setattr(talos_upgrade.Talosctl, "upgrade", slowly)
    change = talos_upgrade.Upgrade(plan, reboot_timeout=600, verify_timeout=0)
    change.run()
    assert change.problem is None


def test_an_installer_without_the_extensions_is_found_out(site):
    site.add(images={"127.0.0.1:9/gpu:v1.12.6": {}})
    problem = site.apply(site.plan(gpu_talos_installer="127.0.0.1:9/gpu", gpu_image_check="skip")).problem
    assert "no NVIDIA module extension" in problem
    assert "talosctl rollback" in problem


def test_a_stale_plan_does_no_harm(site):
    site.add()
    plan = site.converge()
    assert (site.apply(plan).changed, site["node"].boots) == (False, 2)
    site.move_to("node", "v1.13.9")
    assert "changed since planning" in site.apply(plan).problem
    assert len(site.calls("upgrade")) == 1


def test_etcd_is_asked_again_before_the_upgrade(site):
    for name in ("node", "second", "third"):
        site.add(name, control_plane=True)
    plan = site.plan()
    site["third"].save(faults=["etcd"])
    assert "third" in site.apply(plan).problem
    assert site.calls("patch") == site.calls("upgrade") == []


def test_verification_asks_the_node(site):
    site.add()

    def problems():
        return talos_planning.problems(site.plan(scope=["verify"]), site.settings())

    assert "no NVIDIA module extension" in problems()[0]
    site.converge()
    assert problems() == []
    site["node"].save(modules=["nvidia"])
    assert "not loaded: nvidia_uvm" in problems()[0]


def test_a_fabric_manager_that_soon_fails_is_caught(site, monkeypatch):
    site.add(pci=HGX)
    clock = SimpleNamespace(monotonic=time.monotonic, sleep=lambda _seconds: site["node"].save(faults=["service"]))
    monkeypatch.setattr(talos_upgrade, "time", clock)
    assert "ext-nvidia-fabricmanager is not running" in site.apply(site.plan()).problem


@pytest.mark.parametrize(("refused", "boots"), [("idle", 1), ("ready", 2)])
def test_the_gates_stop_the_rollout(site, monkeypatch, refused, boots):
    def gate(name):
        def check(*_arguments):
            if name == refused:
                raise Blocked(Finding("refused", f"not {name}", ""))

        return check

    names = [site.add(name).name for name in ("first", "second")]
    plans = [site.plan(name, cluster_node(name)) for name in names]
    planned = SimpleNamespace(talos={plan.host: plan.work["talos"] for plan in plans}, run=SimpleNamespace(limit=1))
    monkeypatch.setattr(talos, "node_gate", SimpleNamespace(require_idle=gate("idle"), wait_until_ready=gate("ready")))
    monkeypatch.setattr(talos.Kube, "api", lambda *_: nullcontext())
    monkeypatch.setattr(talos.state, "run_plan", lambda _runner: planned)
    monkeypatch.setattr(talos.state, "first_plans", lambda _runner: plans)
    checked = talos.state.pack_settings([{"host": name, "gpu": site.settings().public()} for name in names])
    hostvars = {name: {"__gpu_plan_settings": checked} for name in names}
    outcomes = talos.run(Runner("first", hostvars))["outcomes"]
    assert (outcomes["first"]["changed"], outcomes["first"]["caution"]) == (boots == 2, "")
    assert f"not {refused}" in outcomes["first"]["problem"]
    assert "because first failed" in outcomes["second"]["problem"]
    assert [site[name].boots for name in names] == [boots, 1]


def test_batches():
    def plan(name, disruption="reboot", steps=("step",)):
        work = {"talos": Work(steps=named(*steps), actions={"is_control_plane": name.startswith("cp")})}
        return NodePlan(name, disruption=disruption, work=work)

    plans = [*map(plan, ["cp1", "w1", "cp2", "w2", "w3"]), plan("cp3", "none"), plan("w4", "none", ())]
    made = [[found.host for found in batch] for batch in batches.make(plans, 2)]
    assert made == [["cp3"], ["w1", "w2"], ["w3"], ["cp1"], ["cp2"]]
