import json
from dataclasses import asdict

import pytest
from ansible_collections.gpufleet.nvidia.plugins.module_utils._kube.gpu_stack.device_plugin import NODE_LABEL
from ansible_collections.gpufleet.nvidia.plugins.module_utils._kube.helm import origin
from ansible_collections.gpufleet.nvidia.plugins.module_utils._kube.nodes import node_labels
from ansible_collections.gpufleet.nvidia.plugins.module_utils._kube.nodes.node_labels import DEPLOY, OPERANDS, REMOVED
from ansible_collections.gpufleet.nvidia.plugins.plugin_utils._components.gpu_operator import rejoin
from ansible_collections.gpufleet.nvidia.plugins.plugin_utils._model.node_plan import NodePlan
from ansible_collections.gpufleet.nvidia.plugins.plugin_utils._model.work import Work
from ansible_collections.gpufleet.nvidia.plugins.plugin_utils._planner.lifecycle import Outcome
from ansible_collections.gpufleet.nvidia.plugins.plugin_utils._planner.remove import fleet, report
from support.planning import gpu_release, named

from tools.example_facts import cluster, cluster_node, read_settings

POLICY = {"name": "cluster-policy"}
UNINSTALL = ["uninstall the release"]


def node(name, **changes):
    return NodePlan(name, name, drain=asdict(read_settings().drain), **changes)


def plan(nodes, *others, owner="ours", is_whole=True, **changes):
    found = {plan.name: cluster_node(plan.name, allocatable=1) for plan in nodes} | {one["name"]: one for one in others}
    teardown = {"releases": {"ns/op": owner}, "steps": UNINSTALL if owner == "ours" else [], "left": []}
    return fleet.plan(nodes, cluster(*found.values(), **{"policy": POLICY} | changes), teardown, is_whole, 1)


def codes(found):
    return [finding.code for finding in found]


def test_a_node_with_nothing_of_ours_is_still_drained_before_our_release_goes():
    result = plan([node("a")], cluster_node("cpu"))
    assert (result.departures["a"].leaves_release, result.departures["a"].order["evict"]) == (True, "gpu")
    assert (result.cluster_steps, result.warnings) == (UNINSTALL, [])


@pytest.mark.parametrize(
    ("other", "is_whole", "stays"),
    [
        ({}, False, True),
        ({"allocatable": 1}, True, True),
        ({"labels": {NODE_LABEL: "true"}}, True, True),
        ({"labels": {OPERANDS: "false", "nvidia.com/gpu.present": "true"}}, True, False),
        ({"labels": {OPERANDS: "false"}, "gpu_pods": ["ml/job"]}, True, True),
    ],
)
def test_the_release_stays_under_a_limit_and_for_nodes_that_need_it(other, is_whole, stays):
    result = plan([node("a")], cluster_node("b", **other), is_whole=is_whole)
    assert (result.cluster_steps, codes(result.warnings)) == (([], ["release_stays"]) if stays else (UNINSTALL, []))
    assert list(result.departures) == ["a"]


def test_a_release_that_was_taken_over_loses_only_the_nodes_that_lose_their_driver():
    result = plan([node("a"), node("b", steps=named("remove the driver"), disruption="drain")], owner="taken over")
    assert {host: found.leaves_release for host, found in result.departures.items()} == {"b": True}
    assert result.warnings[0].fix.endswith("helm uninstall --namespace ns op")


def test_a_node_that_is_out_has_no_maintenance_unless_its_run_was_cut_off_and_then_goes_first():
    record = {"gpufleet.nvidia/progress": json.dumps({"format": 1, "run": "r", "phase": "out"})}
    out, cut_off = (cluster_node(name, labels={REMOVED: "true"}) for name in "bc")
    result = plan([node(name) for name in "abc"], out, cut_off | {"annotations": record})
    assert list(result.departures) == ["c", "a"]


def test_okd_under_olm_is_only_told_the_steps():
    okd = node("a", platform="okd")
    result = plan([okd], owner="foreign", olm={"is_installed": True})
    assert (result.departures, result.cluster_steps, result.warnings) == ({}, [], [fleet.OLM])
    assert okd.warnings == [fleet.BY_HAND["okd"]]


def test_a_node_that_is_not_ready_blocks():
    down = node("a")
    plan([down], cluster_node("a", ready=False))
    assert codes(down.blockers) == ["node_not_ready"]


def test_provisioning_lets_a_node_back_in():
    labels = {f"{DEPLOY}driver": "false", f"{DEPLOY}device-plugin": "true"}
    labels |= node_labels.leaving(labels, has_operator=True)
    result = gpu_release()
    rejoin.plan(result, cluster(cluster_node("a", labels=labels), cluster_node("b")), [node("a"), node("b")])
    assert result.labels == {"nodes/a": dict.fromkeys([REMOVED, OPERANDS, f"{DEPLOY}device-plugin"])}


def test_an_opt_out_survives_a_repeated_removal_and_the_operators_clearing():
    before = {f"{DEPLOY}dcgm": "false", f"{DEPLOY}device-plugin": "true"}
    notes = origin.of_leaving_node(before)
    notes |= origin.of_leaving_node(before | node_labels.leaving(before, has_operator=True))
    cleared = cluster_node("a", labels={REMOVED: "true", OPERANDS: "false"}, annotations=notes)
    result = gpu_release()
    rejoin.plan(result, cluster(cleared), [node("a")])
    assert result.labels == {"nodes/a": {REMOVED: None, OPERANDS: None, f"{DEPLOY}dcgm": "false"}}


def test_a_newer_releases_record_of_opt_outs_is_a_blocker():
    out = cluster_node("a", labels={REMOVED: "true"}, annotations={origin.BEFORE_REMOVAL: '{"format": 2}'})
    result = gpu_release()
    rejoin.plan(result, cluster(out), [node("a")])
    assert [(found.code, found.nodes) for found in result.blockers] == [("record_unreadable", ["a"])]


@pytest.mark.parametrize("with_nfd", [True, False])
def test_only_the_releases_labels_come_off(with_nfd):
    nfd = {"feature.node.kubernetes.io/pci-10de.present": "true", "nvidia.com/gpu.product": "H100"}
    theirs = {"feature.node.kubernetes.io/by-hand": "x", "nvidia.com/gpu": "true", f"{DEPLOY}dcgm": "false"}
    labels = nfd | theirs | {"nvidia.com/gpu.present": "true", f"{DEPLOY}dcgm": "true", REMOVED: "true"}
    notes = {"nfd.node.kubernetes.io/feature-labels": "pci-10de.present,nvidia.com/gpu.product"}
    patch = node_labels.cleaning(
        {"metadata": {"labels": labels, "annotations": notes}}, {f"{DEPLOY}dcgm": "false"}, with_nfd
    )
    assert {name: value for name, value in (labels | patch["labels"]).items() if value} == theirs | (
        {} if with_nfd else nfd
    )
    assert ("annotations" in patch) == with_nfd


def test_the_summary_tells_removed_failed_and_waiting_nodes_apart():
    work = {"remove": Work(actions={"gone": ["driver"]})}
    nodes = [node(name, found_driver="580.1", steps=named("x"), work=work) for name in "abc"]
    outcomes = {"a": Outcome("done"), "b": Outcome("held", "It is not Ready.")}
    removal = fleet.Removal(departures={name: fleet.Departure() for name in "abc"})
    text = " ".join(report.summary(nodes, removal, outcomes, "", is_check=False).split())
    for row in (
        "a driver 580.1 - nothing",
        "b driver 580.1 cordoned",
        "c driver 580.1 unchanged run again",
        "b It is not Ready.",
    ):
        assert row in text
