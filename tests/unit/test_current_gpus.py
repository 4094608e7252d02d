"""What particular GPUs and driver packages need from the plan."""

import json
import os

import pytest
from ansible_collections.gpufleet.nvidia.plugins.module_utils._node import paths
from ansible_collections.gpufleet.nvidia.plugins.module_utils._node.facts import driver
from ansible_collections.gpufleet.nvidia.plugins.module_utils._node.system import initramfs, pci
from ansible_collections.gpufleet.nvidia.plugins.module_utils._talos.discovery import Gpu, TalosFacts
from ansible_collections.gpufleet.nvidia.plugins.plugin_utils._components.gpu_operator import operator_driver
from ansible_collections.gpufleet.nvidia.plugins.plugin_utils._host.talos import choice
from ansible_collections.gpufleet.nvidia.plugins.plugin_utils._planner.approval import format_1

from tools.example_facts import bare_host, cluster, cluster_node, plan_host, read_settings, working_driver

DROP_IN = "/etc/systemd/system/nvidia-persistenced.service.d/gpufleet.conf"
GH200, GB200, GB300, H100, H200, L4 = "2342", "2941", "31c2", "2330", "2335", "27b8"
UBUNTUS = {"gpu_driver_package_source": "distribution"}
MIG = {"gpu_sharing_mig_profile": "all-1g.12gb"}


def plan(facts, **variables):
    return plan_host(facts, read_settings(**variables))


def codes(findings):
    return [finding.code for finding in findings]


def written(planned):
    return {file["path"]: file["content"] for file in planned.work["driver"].actions.get("files", [])}


def converged(gpu, without=(), **variables):
    """A host with an H100 and Ubuntu's packages, given another GPU. `without` are files that 1.0 did not write."""
    first = plan(bare_host("a"), **UBUNTUS, **variables)
    files = {path: text for path, text in written(first).items() if path not in (paths.PROGRESS, *without)}
    facts = bare_host("a", gpus=(gpu,), driver=working_driver(first.driver["version"]), files=files)
    facts["driver"] |= {"initramfs": "current", "persistence": {"enablement": "static", "active": True, "log": None}}
    specs = (json.loads(files[paths.RECORD.format("driver")])["packages"]).items()
    facts["packages"]["installed"] = {name: {"version": full, "configured": True, "held": True} for name, full in specs}
    facts["packages"]["files"] = files
    facts["kernel"]["with_headers"] = facts["kernel"]["targets"]
    return facts


@pytest.mark.parametrize(
    ("gpu", "is_set"), [(GH200, True), (GB200, True), (GB300, True), (H100, False), ("2901", False)]
)
def test_a_first_install_keeps_coherent_gpu_memory_out_of_the_nodes_memory(gpu, is_set):
    planned = plan(bare_host("a", gpus=(gpu,)))
    assert ("NVreg_CoherentGPUMemoryMode=driver" in written(planned).get(paths.MODULE_OPTIONS, "")) == is_set
    assert (planned.needs_idle, planned.warnings) == (False, [])


def test_the_memory_mode_stays_once_it_is_set():
    options = {"nvidia": {"NVreg_CoherentGPUMemoryMode": "driver"}}
    planned = plan(converged(GH200, gpu_driver_module_options=options))
    assert (planned.work["driver"].texts, planned.warnings) == ([], [])


def test_the_users_memory_mode_wins():
    options = {"nvidia": {"NVreg_CoherentGPUMemoryMode": "numa"}}
    planned = plan(bare_host("a", gpus=(GH200,)), gpu_driver_module_options=options)
    assert written(planned)[paths.MODULE_OPTIONS].endswith("options nvidia NVreg_CoherentGPUMemoryMode=numa\n")
    assert planned.warnings == []


@pytest.mark.parametrize("variables", [MIG, {"gpu_driver_version": "570.211.01"}])
def test_the_memory_mode_is_not_set_with_mig_or_before_it_exists_and_the_plan_says_so(variables):
    planned = plan(bare_host("a", gpus=(GH200,)), **variables)
    assert paths.MODULE_OPTIONS not in written(planned)
    assert codes(planned.warnings) == ["coherent_memory"]


def test_a_node_in_service_is_told_of_the_memory_mode_and_not_rebooted_for_it():
    planned = plan(converged(GH200))
    assert planned.work["driver"].texts == []
    assert ["NVreg_CoherentGPUMemoryMode" in warning.fix for warning in planned.warnings] == [True]


@pytest.mark.parametrize(
    ("loaded_with", "variables", "is_named"),
    [("", {}, True), ("driver", {}, False), ("driver", MIG, True), ("numa", {}, False)],
)
def test_the_memory_mode_of_a_preinstalled_driver_is_read_from_the_module(loaded_with, variables, is_named):
    facts = bare_host("a", gpus=(GH200,), driver=working_driver() | {"coherent_memory_mode": loaded_with})
    assert codes(plan(facts, **variables).warnings) == ["coherent_memory"] * is_named


@pytest.mark.parametrize(("variables", "expected"), [({}, []), (MIG, ["coherent_memory"])])
def test_the_operators_driver_sets_the_memory_mode_itself(variables, expected):
    assert codes(plan(bare_host("a", gpus=(GH200,)), gpu_driver_source="operator", **variables).warnings) == expected


@pytest.mark.parametrize(("source", "is_needed"), [("distribution", True), ("nvidia", False)])
def test_ubuntus_own_unit_is_made_to_turn_persistence_mode_on(source, is_needed):
    files = written(plan(bare_host("a"), gpu_driver_package_source=source))
    assert ("nvidia-smi -pm 1" in files.get(DROP_IN, "")) == is_needed


def test_a_node_in_service_gets_persistence_mode_with_no_restart_and_under_an_earlier_approval():
    before, after = (plan(converged(H100, without)) for without in ([DROP_IN], []))
    assert (list(written(before)), after.work["driver"].texts) == ([DROP_IN], [])
    assert not before.work["driver"].actions.keys() & {"services", "reloads_systemd", "reboot"}
    assert [step for step in before.steps if format_1.WORDING[step.kind] is not None] == after.steps


@pytest.mark.parametrize(("bound_to", "others"), [(None, []), ("vfio-pci", []), ("nouveau", ["nouveau"])])
def test_nouveau_is_in_the_way_only_if_it_holds_a_gpu(monkeypatch, bound_to, others):
    monkeypatch.setattr(os.path, "isdir", lambda path: path == "/sys/module/nouveau")
    monkeypatch.setattr(pci, "facts", lambda: {"gpus": [{"bound_to": bound_to}]})
    monkeypatch.setattr(initramfs, "facts", lambda _kernel: {})
    assert driver.facts({"targets": [], "next_boot": ""}, systemd=False)["conflicting_modules"] == others


def guest(tmp_path, vendor="10de", subsystem="1733", **changes):
    values = {"vendor": "10de", "device": L4, "class": "030200", "subsystem_vendor": vendor}
    (tmp_path / "gpu").mkdir()
    for name, value in (values | {"subsystem_device": subsystem}).items():
        (tmp_path / "gpu" / name).write_text(f"0x{value}\n")
    return bare_host("a", **changes) | pci.facts(str(tmp_path))


@pytest.mark.parametrize(
    ("vendor", "subsystem", "expected"),
    [("10de", "1733", ["vgpu_guest"]), ("10de", "2201", ["vgpu_guest"]), ("10de", "16ca", []), ("1028", "1733", [])],
)
def test_a_vgpu_is_refused_the_data_centre_driver(tmp_path, vendor, subsystem, expected):
    assert codes(plan(guest(tmp_path, vendor, subsystem)).blockers) == expected


def test_a_working_guest_driver_is_not_replaced(tmp_path):
    assert codes(plan(guest(tmp_path, driver=working_driver()), gpu_driver_source="host").blockers) == ["vgpu_guest"]


def test_a_vgpu_with_its_guest_driver_is_accepted(tmp_path):
    planned = plan(guest(tmp_path, driver=working_driver()))
    assert (planned.driver["source"], planned.blockers, planned.warnings) == ("preinstalled", [], [])


@pytest.mark.parametrize(
    ("values", "expected"), [({}, ["vgpu_guest"]), ({"driver": {"licensingConfig": {"secretName": "nls"}}}, [])]
)
def test_a_vgpu_needs_another_driver_from_the_operator_too(tmp_path, values, expected):
    assert codes(plan(guest(tmp_path), gpu_driver_source="operator", gpu_operator_values=values).warnings) == expected


def test_a_branch_that_does_not_list_the_gpu_is_refused_unless_it_already_runs_it():
    old = {"gpu_driver_version": "535.288.01"}
    assert codes(plan(bare_host("a", gpus=(H200,)), **old).blockers) == ["driver_unsuitable"]
    running = plan(converged(H200, **old), **old)
    assert (running.blockers, running.work["driver"].texts) == ([], [])


@pytest.mark.parametrize(("loaded", "expected"), [({}, ["driver_unsuitable"]), (working_driver("535.288.01"), [])])
def test_the_same_holds_for_the_operators_driver(loaded, expected):
    facts = bare_host("a", gpus=(H200,), driver=loaded | {"built": {}, "from_operator": bool(loaded)})
    nodes = [plan(facts, gpu_driver_source="operator")]
    assert codes(operator_driver.misfits("535.288.01", cluster(cluster_node("a")), nodes)) == expected


def test_also_while_its_pod_restarts():
    found = cluster(cluster_node("a", operands=["driver"]), policy={"driver_version": "535.288.01"})
    nodes = [plan(bare_host("a", gpus=(H200,)), gpu_driver_source="operator")]
    assert operator_driver.misfits("535.288.01", found, nodes) == []


@pytest.mark.parametrize(("bound_to", "fits"), [(None, False), ("nvidia", True)])
def test_the_same_holds_on_talos(bound_to, fits):
    facts = TalosFacts("v1.9.5", gpus=[Gpu("0000:3b:00.0", H200, bound_to)], driver_version="535.288.01")
    assert (
        choice.misfit(choice.Driver("lts", "open", "535.288.01"), facts, choice.Asked.by(read_settings())) is None
    ) == fits


@pytest.mark.parametrize(
    ("gpu", "version", "expected"),
    [("3021", None, ["gpu_untested"]), (H100, "630.10.01", ["driver_untested"]), ("2c3a", "620.85.02", [])],
)
def test_what_is_newer_than_the_tables_is_planned_with_a_warning(gpu, version, expected):
    planned = plan(bare_host("a", gpus=(gpu,)), gpu_driver_version=version)
    assert (planned.blockers, codes(planned.warnings), planned.driver["kernel_module"]) == ([], expected, "open")
