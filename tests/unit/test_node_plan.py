import json

import pytest
from ansible_collections.gpufleet.nvidia.plugins.module_utils._node import paths
from ansible_collections.gpufleet.nvidia.plugins.plugin_utils._host import interpreter
from ansible_collections.gpufleet.nvidia.plugins.plugin_utils._host.driver import verify
from ansible_collections.gpufleet.nvidia.plugins.plugin_utils._platforms.node_lookup import find_node
from support.planning import without_a_drain

from tools.example_facts import KERNEL, bare_host, cluster, cluster_node, plan_host, read_settings, working_driver

RECORD = paths.RECORD.format("driver")
MISMATCH = working_driver() | {
    "smi": {"path": "/usr/bin/nvidia-smi", "status": 18, "error": "Driver/library version mismatch"}
}


def codes(plan):
    return [blocker.code for blocker in plan.blockers]


def record(version="580.126.20", **changes):
    return {RECORD: json.dumps({"format": 1, "version": version, "kernel_module": "open", "packages": {}} | changes)}


@pytest.mark.parametrize(
    ("asked", "facts", "operands", "source", "blockers"),
    [
        ("auto", {}, [], "host", []),
        ("auto", {"driver": working_driver()}, [], "preinstalled", []),
        ("auto", {"driver": working_driver()}, ["driver"], "preinstalled", []),
        ("auto", {"driver": working_driver("580.126.20"), "files": record()}, [], "host", []),
        ("auto", {}, ["driver"], "operator", []),
        ("auto", {"driver": {"from_operator": True}}, [], "operator", []),
        ("auto", {"driver": MISMATCH}, [], "preinstalled", ["driver_broken"]),
        ("host", {"driver": MISMATCH}, [], "host", []),
        ("host", {}, ["driver"], "host", ["driver_conflict"]),
        ("host", {"driver": {"from_runfile": True}}, [], "host", ["driver_conflict"]),
        ("operator", {"driver": working_driver()}, [], "operator", ["driver_conflict"]),
        ("preinstalled", {}, [], "preinstalled", ["driver_broken"]),
    ],
)
def test_who_supplies_the_driver(asked, facts, operands, source, blockers):
    found = cluster(cluster_node("a", operands=operands))
    plan = plan_host(bare_host("a", **facts), read_settings(gpu_driver_source=asked), found)
    assert (plan.driver["source"], codes(plan)) == (source, blockers)


def test_a_toolkit_that_the_operator_runs_stays_with_it():
    found = cluster(cluster_node("a", operands=["toolkit"]))
    plan = plan_host(bare_host("a", driver=working_driver()), read_settings(), found)
    assert (plan.toolkit["source"], plan.texts) == ("operator", [])


def test_a_node_of_the_operator_only_loses_nouveau():
    facts = bare_host("a", driver={"conflicting_modules": ["nouveau"]})
    plan = plan_host(facts, read_settings(gpu_driver_source="operator", gpu_allow_reboot=True))
    assert (plan.texts, plan.disruption) == (["block nouveau", "reboot, because nouveau holds the GPUs"], "reboot")


@pytest.mark.parametrize(
    ("system_name", "machine", "gpu", "branch", "folder", "packages"),
    [
        ("debian 12", "x86_64", "1db1", None, "debian12/x86_64", ["nvidia-driver-cuda", "nvidia-kernel-dkms"]),
        ("ubuntu 22.04", "aarch64", "2342", None, "ubuntu2204/sbsa", ["libnvidia-compute-580", "nvidia-dkms-580-open"]),
        ("ubuntu 24.04", "x86_64", "2330", "595", "ubuntu2404/x86_64", ["libnvidia-compute", "nvidia-dkms-open"]),
    ],
)
def test_packages_by_platform(system_name, machine, gpu, branch, folder, packages):
    facts = bare_host("a", system_name, (gpu,), machine=machine)
    request = plan_host(facts, read_settings(gpu_driver_branch=branch)).package_requests["driver"]
    assert (request["url"].split("/repos/")[1], request["packages"]) == (folder, packages)


@pytest.mark.parametrize(
    ("variables", "version"),
    [
        ({}, "580.126.20"),
        ({"gpu_driver_branch": "580"}, "580.126.20"),
        ({"gpu_driver_version": "580.178.04"}, "580.178.04"),
    ],
)
def test_an_installed_version_moves_only_when_asked(variables, version):
    facts = bare_host("a", driver=working_driver("580.126.20"), files=record())
    plan = plan_host(facts, read_settings(**variables))
    assert (plan.driver["version"], "reboot_needed" in codes(plan)) == (version, version != "580.126.20")


@pytest.mark.parametrize(
    ("answer", "phrase"),
    [
        ({"removals": ["kubelet"]}, "would remove kubelet"),
        ({"held": ["linux-headers-generic"]}, "would change the held linux-headers-generic"),
        (
            {"installs": {"libnvidia-cfg1": "595.91.07-1", "nvidia-modprobe": "595.91.07-1"}},
            "of libnvidia-cfg1 595.91.07-1.",
        ),
    ],
)
def test_an_install_with_side_effects_is_blocked(answer, phrase):
    (blocker,) = plan_host(bare_host("a"), read_settings(), driver=answer).blockers
    assert phrase in blocker.message


@pytest.mark.parametrize(
    ("facts", "code"),
    [
        ({"files": {RECORD: "{"}}, "record_unreadable"),
        ({"files": record(format=2)}, "record_unreadable"),
        ({"containerd": {"version": None}}, "unsupported_runtime"),
        ({"kernel": {"targets": []}}, "no_kernel"),
    ],
)
def test_other_blockers(facts, code):
    assert codes(plan_host(bare_host("a", **facts), read_settings())) == [code]


def test_an_image_is_built_for_the_gpus_that_are_named():
    facts = bare_host("a", gpus=(), kernel={"can_load_modules": False}, containerd={"live": None})
    assert codes(plan_host(facts, read_settings())) == ["no_gpu"]
    plan = plan_host(facts, read_settings(gpu_driver_device_ids=["1db1"]))
    assert (codes(plan), plan.driver["kernel_module"], plan.disruption) == ([], "proprietary", "none")
    assert "load the driver" not in plan.texts


def test_a_gpu_that_is_passed_through_is_not_expected():
    facts = bare_host("a", gpus=("2330", "2330"))
    facts["gpus"][0]["bound_to"] = "vfio-pci"
    assert plan_host(facts, read_settings()).allocatable == 1


@pytest.mark.parametrize(
    ("names", "expected"),
    [
        (["A"], "a"),
        (["b"], "b.east"),
        (["a.corp.example"], "a"),
        (["c"], None),
        (["x", "10.0.0.9"], "c.west"),
        (["b.west"], None),
    ],
)
def test_finding_the_node(names, expected):
    found = cluster(*map(cluster_node, ["a", "b.east", "c.east"]), cluster_node("c.west", addresses=["10.0.0.9"]))
    assert (find_node(found, read_settings(), names) or {}).get("name") == expected


@pytest.mark.parametrize(
    ("driver", "phrase"),
    [
        (
            {"built": {KERNEL: {"version": "595.91.07", "kernel_module": "open"}}},
            "is loaded, but 595.91.07 (open) is installed",
        ),
        ({"loaded": None, "kernel_log": "NVRM: No NVIDIA GPU found."}, "NVRM: No NVIDIA GPU found."),
        ({"smi": {"path": "nvidia-smi", "gpus": 0, "error": None}}, "no usable GPU answers"),
        (MISMATCH, "version mismatch"),
        ({"persistence": {"log": "Failed to query NVIDIA devices"}}, "Failed to query NVIDIA devices"),
    ],
)
def test_verification_names_the_cause(driver, phrase):
    (fault,) = verify.driver_faults(bare_host("a", driver=working_driver() | driver), "host", 1)
    assert phrase in str(fault)


def test_python_versions():
    assert interpreter.judge("Python 3.6.8", "python3", "2.16.20") is None
    assert interpreter.judge("Python 3.8.10", "python3", "2.19.15") is None
    assert interpreter.judge("Python 3.8.10", "python3", "2.21.6").message.endswith("needs 3.9.")
    assert interpreter.judge("Python 3.7.16", "python3", "2.19.15").fix.endswith("ansible-core 2.17.")
    assert interpreter.judge("sh: python3: not found", "python3", "2.19.15").code == "python_missing"


def test_secure_boot_also_blocks_taking_over_a_signed_driver_of_the_same_version():
    facts = bare_host("a", "debian 12", secure_boot=True, driver=working_driver())
    assert codes(plan_host(facts, read_settings())) == []
    assert codes(plan_host(facts, read_settings(gpu_driver_source="host"))) == ["secure_boot"]


@pytest.mark.parametrize(
    ("systemd_cgroup", "cdi", "blockers"), [(True, False, ["node_busy"]), (True, True, []), (False, False, [])]
)
def test_packages_wait_for_pods_that_a_reload_would_cut_off(systemd_cgroup, cdi, blockers):
    live = {"handlers": {"runc": {"systemd_cgroup": systemd_cgroup}}}
    facts = bare_host("a", driver=working_driver(), containerd={"live": live})
    found = cluster(cluster_node("a", gpu_pods=["ml/job"]), policy={"cdi": cdi})
    assert codes(without_a_drain(plan_host(facts, read_settings(), found), found)) == blockers
