"""Reload or reboot, and what is compiled before the drain."""

import pytest
from ansible_collections.gpufleet.nvidia.plugins.module_utils._node import paths
from ansible_collections.gpufleet.nvidia.plugins.plugin_utils._host.driver import prebuild
from ansible_collections.gpufleet.nvidia.plugins.plugin_utils._host.driver.activation import Circumstances
from ansible_collections.gpufleet.nvidia.plugins.plugin_utils._host.driver.concern import Driver
from ansible_collections.gpufleet.nvidia.plugins.plugin_utils._model.node_plan import NodePlan
from ansible_collections.gpufleet.nvidia.plugins.plugin_utils._planner import pace
from support.driver_changes import Node, any_key  # noqa: F401

from tools.example_facts import KERNEL

pytestmark = pytest.mark.usefixtures("any_key")
OLD, NEW, NEXT_KERNEL = "580.126.20", "580.178.04", "6.8.0-91-generic"
RELOAD = {"gpu_driver_activation": "reload", "gpu_allow_reboot": False}


def program(name, unit="", is_in_pod=False):
    return {"programs": [{"name": name, "unit": unit, "is_in_pod": is_in_pod}]}


def smi(**fields):
    return {"smi": {"path": "/usr/bin/nvidia-smi", "gpus": 1, "mig_devices": 0, "status": 0, "error": None} | fields}


def upgrade(driver=None, kernel=None, **variables):
    node = Node(OLD)
    node.facts["driver"] |= driver or {}
    node.facts["kernel"] |= kernel or {}
    return node.plan(gpu_driver_version=NEW, **variables)


def codes(findings):
    return [it.code for it in findings]


@pytest.mark.parametrize(
    ("mode", "may_reboot", "action", "disruption", "blockers"),
    [
        ("auto", True, "reload", "reboot", []),
        ("auto", False, "reload", "reboot", ["reboot_needed"]),
        ("reload", True, "reload", "drain", []),
        ("reload", False, "reload", "drain", []),
        ("reboot", True, "reboot", "reboot", []),
        ("reboot", False, "reboot", "reboot", ["reboot_needed"]),
    ],
)
def test_the_disruption_is_the_worst_case(mode, may_reboot, action, disruption, blockers):
    work = upgrade(gpu_driver_activation=mode, gpu_allow_reboot=may_reboot)
    assert (work.actions.keys() & {"reload", "reboot"}, work.disruption) == ({action}, disruption)
    assert codes(work.blockers) == blockers
    reboots = [call.is_fallback for call in Driver().calls(work, None) if call.module == "reboot"]
    assert reboots == {"auto": [True], "reload": [], "reboot": [False]}[mode]


@pytest.mark.parametrize(
    ("driver", "why", "is_certain"),
    [
        (program("slurmstepd", "slurmd"), "held by slurmstepd (slurmd.service)", True),
        (program("python"), "held by python", True),
        (program("plugin", is_in_pod=True), "pods that this run does not drain", True),
        ({"foreign_modules": ["efa_nv_peermem"]}, "the module efa_nv_peermem", True),
        (smi(gpus=0, status=6), "a GPU does not answer", False),
        (smi(mig_devices=7), "MIG instances", False),
    ],
)
def test_what_is_in_a_reloads_way_brings_a_reboot_or_is_reported(driver, why, is_certain):
    rebooted, reloaded = upgrade(driver), upgrade(driver, **RELOAD)
    assert why in rebooted.actions["reboot"]
    (finding,) = reloaded.blockers if is_certain else reloaded.warnings
    assert (finding.code, why in finding.message, "reboot" in reloaded.actions) == ("reload_impossible", True, False)


@pytest.mark.parametrize(
    ("driver", "given"),
    [
        (program("nv-hostengine", "nvidia-dcgm"), {}),
        (program("nvidia-smi", "cron"), {}),
        (program("agent", "metrics"), {"gpu_driver_units": ["metrics.service"]}),
        (program("plugin", is_in_pod=True), {"around": Circumstances(is_drained=True)}),
        (smi(mig_devices=7), {"around": Circumstances(has_mig_manager=True)}),
        (smi(gpus=0, status=18), {}),
    ],
)
def test_what_the_run_ends_or_restores_is_not_in_the_way(driver, given):
    assert "reload" in upgrade(driver, **given).actions


def test_a_node_that_is_out_already_gets_its_try():
    node = Node(OLD)
    node.run(node.plan(gpu_driver_version=NEW), until="reboot")
    node.facts["driver"] |= program("python")
    work = node.plan(going_back="automatic", **RELOAD)
    assert (work.blockers, codes(work.warnings), "reload" in work.actions) == ([], ["reload_impossible"], True)


def test_a_pod_that_no_drain_moves_gets_its_reboot():
    assert "ml/agent" in upgrade(around=Circumstances(lasting_pods=["ml/agent"])).actions["reboot"]


def test_nothing_is_compiled_first_without_a_compiler_that_the_change_brings():
    work = upgrade(answer={"installs": {"g++-13": "13.3.0"}})
    assert ("builds_first" in work.actions, codes(work.warnings)) == (False, ["builds_when_drained"])
    assert work.warnings[0].fix.endswith("first install or upgrade g++-13.")


def test_a_reload_that_was_cut_off_is_finished_whatever_is_asked():
    node = Node(OLD)
    node.facts["driver"]["loaded"], node.files[paths.RELOAD] = None, "{}"
    assert "reload the driver, because an earlier run has begun to reload it" in node.plan(**RELOAD).texts


def test_both_drivers_are_built_before_the_drain_and_only_for_an_upgrade():
    work = upgrade()
    assert work.texts[0] == f"before the drain, compile the modules for {KERNEL}"
    assert [work.actions["builds"][key]["sources"] for key in ("wanted", "way_back")] == [
        [f"nvidia-dkms-580-open={version}-1"] for version in (NEW, OLD)
    ]
    assert "builds_first" not in Node().plan().actions
    assert "builds" not in upgrade(gpu_driver_build="drained").actions


def test_a_kernel_without_headers_is_named_and_the_other_is_still_built_first():
    built = {KERNEL: {"version": OLD, "kernel_module": "open"}, NEXT_KERNEL: None}
    work = upgrade({"built": built}, {"targets": [KERNEL, NEXT_KERNEL]})
    (late,) = (it for it in work.warnings if it.code == "builds_when_drained")
    assert (work.actions["builds"]["kernels"], NEXT_KERNEL in late.message) == ([KERNEL], True)


@pytest.mark.parametrize(("mode", "effort"), [("auto", "change with reload"), ("reboot", "change with reboot")])
def test_the_window_does_not_expect_a_reboot_to_be_as_quick_as_a_reload(mode, effort):
    node = NodePlan("a")
    node.include("driver", upgrade(gpu_driver_activation=mode, gpu_allow_reboot=True))
    assert (node.disruption, pace.effort_of(node, node.disruption, False)) == ("reboot", effort)


def test_the_first_of_each_kind_compiles():
    nodes = [NodePlan(name, system=system) for name, system in zip("abcd", "xxyx", strict=True)]
    for node in nodes[:3]:
        node.include("driver", upgrade())
    assert sorted(prebuild.builders(nodes, ["d", "b", "c", "a"])) == ["b", "c"]
