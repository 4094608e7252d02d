"""Which clusters get the standalone device plugin, and the move from it to the operator."""

import pytest
from ansible_collections.gpufleet.nvidia.plugins.plugin_utils._components.gpu_operator import plan as operator
from ansible_collections.gpufleet.nvidia.plugins.plugin_utils._components.review import reworded
from ansible_collections.gpufleet.nvidia.plugins.plugin_utils._components.unread import Asked
from ansible_collections.gpufleet.nvidia.plugins.plugin_utils._model.findings import Blocked
from ansible_collections.gpufleet.nvidia.plugins.plugin_utils._platforms import immutable
from ansible_collections.gpufleet.nvidia.plugins.plugin_utils._saved import cluster as saved
from support.planning import Planned
from support.saved_nodes import node

from tools.example_facts import read_settings

LABEL = "gpufleet.nvidia/device-plugin"
NOTHING = {"installed_version": None, "is_ours": False, "namespace_labels": None, "handler": None}
NOTHING |= {"owns_runtime_class": False}
OURS = {"installed_version": "0.17.4", "is_ours": True, "handler": "nvidia", "owns_runtime_class": True}
OURS |= {"namespace_labels": {"pod-security.kubernetes.io/enforce": "privileged"}}
POLICY = {"name": "cluster-policy", "release": "gpu-operator", "namespace": "gpu-operator", "driver_version": None}
POLICY |= {"driver": False, "toolkit": False, "pools": False, "cdi": True}


def test_old_talos_gets_the_plugin_and_its_runtime_class():
    planned = Planned([node("a", "talos1.6"), node("cpu", "talos1.6", gpu=False)])
    assert (planned.plan["component"], planned.codes()) == ("device-plugin", [])
    assert planned.values["runtimeClassName"] == planned.plan["cluster"]["runtime_class"] == "nvidia"
    assert planned.desired.labels.keys() == {"namespaces/nvidia-device-plugin", "nodes/a"}
    assert (planned.desired.plugin_state, planned.desired.chart_version) == ("present", "0.20.0")
    assert "nvcr.io/nvidia/k8s-device-plugin:v0.20.0" in planned.requests


def test_the_plugins_image_is_checked_only_for_the_gpu_nodes_architecture():
    planned = Planned([node("a", "talos1.6"), node("cpu", "talos1.6", gpu=False, architecture="arm64")])
    assert planned.requests["nvcr.io/nvidia/k8s-device-plugin:v0.20.0"] == ["amd64"]


def test_an_installed_plugin_keeps_its_version_and_needs_no_step():
    planned = Planned([node("a", "talos1.6", labels={LABEL: "true"})], live={"device_plugin": OURS})
    assert (planned.desired.steps, planned.desired.plugin_state, planned.desired.chart_version) == ([], None, "0.17.4")


@pytest.mark.parametrize("other", ["ubuntu22.04", "talos1.13"])
def test_the_plugin_also_serves_the_old_nodes_neighbours(other):
    planned = Planned([node("a", "talos1.6"), node("b", other)])
    assert (planned.plan["component"], planned.codes()) == ("device-plugin", [])
    assert planned.desired.labels["nodes/b"] == {LABEL: "true"}


def test_new_talos_beside_ubuntu_gets_the_operator_without_its_driver():
    planned = Planned([node("a", "talos1.13"), node("b")])
    assert (planned.plan["component"], planned.codes()) == ("gpu-operator", [])
    assert [planned.values[part]["enabled"] for part in ("driver", "toolkit")] == [False, False]
    assert planned.values["hostPaths"] == {"driverInstallDir": "/usr/local"}


def intent_for(nodes, in_run, left_out=(), asked=None, **live):
    cluster = saved.cluster_of(nodes, "nodes.yml") | {"is_saved": False} | live
    plans, _verdict = saved.plan_nodes(cluster, [], asked or {}, Asked())
    chosen = [plan for plan in plans if plan.name in in_run]
    return operator.plan(read_settings(), cluster, chosen, dict.fromkeys(left_out, Asked()))


@pytest.mark.parametrize(
    ("talos", "phrase"), [("talos1.6", "either the operator or"), ("talos1.13", "driverInstallDir")]
)
def test_talos_beside_the_operators_driver_says_why_not(talos, phrase):
    (blocker,) = intent_for([node("a", talos), node("b")], "ab", asked={"b": Asked("operator")}).blockers
    assert (blocker.code, phrase in blocker.message) == ("operator_incompatible", True)
    assert "gpu_driver_source=host" in blocker.fix


def test_old_talos_does_not_displace_an_operator():
    result = intent_for([node("a", "talos1.6"), node("b")], "ab", policy=POLICY)
    assert (result.component, [(found.code, found.nodes) for found in result.blockers]) == (
        "gpu-operator",
        [("operator_incompatible", ["a"])],
    )


@pytest.mark.parametrize(
    ("left_out", "installed", "component"),
    [("a", NOTHING, "device-plugin"), ("", NOTHING, "gpu-operator"), ("", OURS, "device-plugin")],
)
def test_a_limit_does_not_flip_the_component(left_out, installed, component):
    nodes = [node("a", "talos1.6", allocatable=1), node("b", "talos1.13")]
    result = intent_for(nodes, "b", left_out, device_plugin=installed)
    assert (result.component, result.blockers) == (component, [])
    assert "nodes/a" not in result.labels


@pytest.mark.parametrize(
    ("installed", "labels"),
    [(OURS, {LABEL: "true"}), (NOTHING | {"owns_runtime_class": True}, {}), (NOTHING, {LABEL: "true"})],
)
def test_the_operator_removes_the_plugin_first_and_finishes_a_removal(installed, labels):
    planned = Planned([node("a", "talos1.13", labels=labels, allocatable=1)], live={"device_plugin": installed})
    assert (planned.plan["component"], planned.desired.plugin_state, planned.codes()) == ("gpu-operator", "absent", [])
    assert planned.desired.steps[0].text.startswith("remove the standalone device plugin")


@pytest.mark.parametrize(
    ("system", "other", "installed", "is_blocked"),
    [
        ("talos1.6", "kube-system/nvidia-device-plugin", NOTHING, True),
        ("talos1.6", "nvidia-device-plugin/nvidia-device-plugin", OURS | {"is_ours": False}, False),
        ("talos1.13", "nvidia-device-plugin/nvidia-device-plugin", OURS | {"is_ours": False}, True),
    ],
)
def test_someone_elses_plugin_is_taken_over_by_name_and_never_removed(system, other, installed, is_blocked):
    planned = Planned(
        [node("a", system)], live={"device_plugin": installed, "a": {"conflicts": {"device-plugin": other}}}
    )
    assert planned.codes() == ["device_plugin_conflict"] * is_blocked


def test_a_runtime_class_with_another_handler_blocks():
    planned = Planned([node("a", "talos1.6")], live={"device_plugin": NOTHING | {"handler": "runc"}})
    assert planned.codes() == ["device_plugin_conflict"]


@pytest.mark.parametrize(
    "values", [{"runtimeClassName": None}, {"devicePlugin": {"enabled": False}}, {"namespaceOverride": "other"}]
)
def test_values_that_defeat_the_plugin_block(values):
    assert Planned([node("a", "talos1.6")], gpu_device_plugin_values=values).codes() == ["values_conflict"]


def test_a_taint_names_the_plugins_own_setting():
    taint = {"key": "dedicated", "effect": "NoSchedule"}
    (blocker,) = reworded(Planned([node("a", "talos1.6", taints=[taint])]).review.blockers, "device-plugin")
    assert "keep the device plugin off" in blocker.message
    assert "to tolerations in gpu_device_plugin_values" in blocker.fix
    tolerant = {"tolerations": [{"operator": "Exists"}]}
    assert Planned([node("a", "talos1.6", taints=[taint])], gpu_device_plugin_values=tolerant).codes() == []


@pytest.mark.parametrize(
    ("system", "source", "platform"),
    [("talos1.6", "auto", "talos"), ("talos1.13", "host", "talos"), ("ubuntu22.04", "auto", None)],
)
def test_a_hosts_platform_comes_from_its_node(system, source, platform):
    cluster = saved.cluster_of([node("a", system, nfd=False)], "nodes.yml")
    settings = read_settings(gpu_driver_source=source)
    assert immutable.platform_of_host(settings, ["driver"], cluster, cluster["nodes"]["a"]) == platform
    assert bool(immutable.may_lack_ssh(False, cluster, None)) == bool(platform)
    assert immutable.may_lack_ssh(False, cluster, cluster["nodes"]["a"]) is None


@pytest.mark.parametrize("source", ["talos", "okd"])
def test_a_source_for_another_system_is_refused(source):
    cluster = saved.cluster_of([node("a")], "nodes.yml")
    with pytest.raises(Blocked, match="but the Node runs Ubuntu"):
        immutable.platform_of_host(read_settings(gpu_driver_source=source), ["driver"], cluster, cluster["nodes"]["a"])


@pytest.mark.parametrize(("system", "component"), [("talos1.6", "device-plugin"), ("talos1.13", "gpu-operator")])
def test_an_old_node_outside_gpu_nodes_keeps_the_plugin_while_it_is_down(system, component):
    nodes = [node("a", system, nfd=False, labels={LABEL: "true"}), node("b", "talos1.13")]
    result = intent_for(nodes, "b", device_plugin=OURS)
    assert (result.component, result.plugin_state == "absent") == (component, component == "gpu-operator")


@pytest.mark.parametrize(
    ("others", "codes", "directory"),
    [
        (["talos1.6"], ["operator_incompatible"], None),
        (["talos1.13"], [], "/usr/local"),
        (["talos1.6", "ubuntu22.04"], [], None),
    ],
)
def test_a_first_run_on_localhost_sees_that_all_candidates_are_talos(others, codes, directory):
    result = intent_for([node(f"n{n}", system, nfd=False) for n, system in enumerate(others)], [])
    assert [found.code for found in result.blockers] == codes
    assert result.computed_values.get("hostPaths", {}).get("driverInstallDir") == directory
