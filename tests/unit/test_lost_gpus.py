"""A node's GPUs are recorded, and one that has fewer fails until the user confirms the count."""

import json

import pytest
from ansible_collections.gpufleet.nvidia.plugins.plugin_utils._host import verify as host_checks
from ansible_collections.gpufleet.nvidia.plugins.plugin_utils._host.concern import Host
from ansible_collections.gpufleet.nvidia.plugins.plugin_utils._model.node_plan import GpuCount
from ansible_collections.gpufleet.nvidia.plugins.plugin_utils._planner import node, rollout
from ansible_collections.gpufleet.nvidia.plugins.plugin_utils._workflows.doctor import hosts
from ansible_collections.gpufleet.nvidia.plugins.plugin_utils._workflows.plan import talos as talos_planning
from support import saved_nodes
from support.approving import Run
from support.planning import document
from support.sick_clusters import codes, examine, pod
from support.talos_fleet import site  # noqa: F401

from tools.example_facts import bare_host, cluster, cluster_node, plan_host, read_settings, working_driver

FILE, ANNOTATION = "/var/lib/gpufleet/gpus.json", "gpufleet.nvidia/gpus"
LOST = "The node has 2 of its 3 GPUs. Missing from the PCI bus: 0000:02:00.0."


def record(count, **more):
    addresses = [f"0000:{slot:02x}:00.0" for slot in range(count)]
    return json.dumps({"format": 1, "count": count, "addresses": addresses} | more)


def host(gpus, recorded=None, **changes):
    files = {FILE: recorded and record(recorded, hostname="a")}
    return bare_host("a", gpus=["2330"] * gpus, **{"driver": working_driver(gpus=gpus), "files": files} | changes)


def joined(recorded):
    return cluster(cluster_node("a", annotations={ANNOTATION: record(recorded)} if recorded else {}))


def planned(facts, found=None, **variables):
    return node.plan_host("a", "", read_settings(**variables), facts, found, ["verify"], {})


def verified(facts, plan):
    return " ".join(host_checks.problems(Host(read_settings(), facts, plan), ["driver"]))


def problems(facts, found=None, **variables):
    return verified(facts, planned(facts, found, **variables))


def written(plan):
    """The counts that go to the host and to the Node."""
    return [text and json.loads(text)["count"] for text in (plan.gpu_count.host_record, plan.gpu_count.node_record)]


@pytest.mark.parametrize(
    ("facts", "found", "variables"),
    [
        (host(2, 3), None, {}),
        (host(2), joined(3), {}),
        (host(2, 3), joined(None), {}),
        (host(2, 3, driver={}), joined(3), {"gpu_driver_source": "operator"}),
    ],
    ids=["no cluster", "the host was reinstalled", "the Node registered again", "the operator's driver"],
)
def test_a_node_with_fewer_gpus_than_were_recorded_fails_verification(facts, found, variables):
    said = problems(facts, found, **variables)
    assert LOST in said
    assert "gpu_verify_count=2" in said


def test_a_gpu_that_goes_during_the_run_is_missed_also_under_the_operators_driver():
    plan = planned(host(3, driver={}), joined(None), gpu_driver_source="operator")
    assert LOST in verified(host(2, driver={}), plan)


@pytest.mark.parametrize(
    ("gpus", "recorded", "confirmed", "said", "counts"),
    [
        (2, None, None, "", [2, 2]),
        (2, 2, None, "", [None, None]),
        (3, 2, None, "", [3, 3]),
        (2, 3, None, "2 of its 3", [None, None]),
        (2, 3, 2, "", [2, 2]),
        (1, 2, 2, "1 of its 2", [None, None]),
        (2, 3, 1, "2 of its 3", [None, None]),
        (3, 2, 2, "", [3, 3]),
        (2, None, 8, "2 of its 8", [2, 2]),
    ],
)
def test_the_record_grows_by_itself_and_shrinks_only_to_a_confirmed_count(gpus, recorded, confirmed, said, counts):
    case = host(gpus, recorded), joined(recorded)
    found = problems(*case, gpu_verify_count=confirmed)
    assert (said in found, bool(found)) == (True, bool(said))
    assert written(planned(*case, gpu_verify_count=confirmed)) == counts


def test_each_record_restores_the_other():
    assert written(planned(host(2, 3), joined(None))) == [None, 3]
    assert written(planned(host(2), joined(3))) == [3, None]


def test_passing_a_gpu_through_or_renumbering_the_bus_loses_none():
    facts = host(3, 3, driver=working_driver(gpus=2))
    facts["gpus"][2]["bound_to"] = "vfio-pci"
    assert (problems(facts), written(planned(facts))) == ("", [2, None])
    facts = host(2, 2)
    facts["gpus"][0]["address"] = "0000:80:00.0"
    assert problems(facts) == ""


def test_an_image_carries_no_count_to_other_machines():
    assert planned(host(2, kernel={"can_load_modules": False})).gpu_count == GpuCount()
    clone = host(2, files={FILE: record(8, hostname="builder")})
    assert (problems(clone), written(planned(clone))) == ("", [2, None])


@pytest.mark.parametrize("text", ["{", "[]", record(1, format=2), '{"format": 1, "count": "2", "addresses": []}'])
def test_a_record_that_cannot_be_read_blocks(text):
    (blocker,) = planned(host(2, files={FILE: text})).blockers
    assert (blocker.code, FILE in blocker.message) == ("record_unreadable", True)


def test_a_held_node_is_not_given_back_and_none_is_drained_in_vain():
    held = {"format": 1, "run": "1", "phase": "held", "target": "", "reason": "", "cordon": True, "is_first": False}
    found = joined(3)
    found["nodes"]["a"]["annotations"]["gpufleet.nvidia/progress"] = json.dumps(held | {"paused": {}, "operands": []})

    def blockers(facts, found, **variables):
        settings = read_settings(**variables)
        plans = [plan_host(facts, settings, found)]
        plan = document(plans, settings, rollout=rollout.plan(plans, found, 1))
        return [(blocker["code"], *blocker["nodes"]) for blocker in plan["blockers"]]

    assert blockers(host(2), found) == [("gpu_lost", "a")]
    assert blockers(host(2, driver={}), joined(3)) == [("gpu_lost", "a")]
    assert blockers(host(2), found, gpu_verify_count=2) == []


def test_the_first_record_is_no_step_and_leaves_the_fingerprint_alone():
    recorded = cluster(cluster_node("a", annotations={ANNOTATION: record(1)}))
    before, after = Run("plan", "a", cluster(cluster_node("a"))), Run("plan", "a", recorded)
    assert (written(before.nodes[0]), written(after.nodes[0])) == ([1, 1], [1, None])
    assert before.plan["fingerprint"] == after.plan["fingerprint"] is not None


def test_talos_is_held_to_its_nodes_record(site):  # noqa: F811
    site.add()
    count = len(site.converge().gpus)
    found = cluster_node("node", annotations={ANNOTATION: record(count + 1)})
    plan = site.plan(node=found)
    assert f"has {count} of its {count + 1} GPUs" in " ".join(talos_planning.problems(plan, site.settings()))
    assert f"has {count} of its {count + 1} GPUs" in site.apply(plan).problem
    assert site.apply(site.plan(node=found, gpu_verify_count=count)).problem is None


def saved(allocatable, **labels):
    found = saved_nodes.node(
        "a", allocatable=allocatable, labels={f"nvidia.com/gpu.{key}": value for key, value in labels.items()}
    )
    found["metadata"]["annotations"][ANNOTATION] = record(3)
    return [found, pod("standalone")]


def test_the_doctor_names_the_node_from_its_host_alone():
    (found,) = examine(hosts={"a": hosts.digest(host(2, 3), read_settings())})
    assert (found["code"], found["severity"], found["nodes"], found["message"]) == ("gpu_lost", "error", ["a"], LOST)


@pytest.mark.parametrize(
    ("objects", "is_lost"),
    [
        (saved(2), True),
        (saved(8, count="2", replicas="4"), True),
        (saved(3), False),
        (saved(12, count="3", replicas="4"), False),
        (saved(3, count="2", replicas="1"), False),
        (saved(21, count="21", product="A100-SXM4-40GB-MIG-1g.5gb"), False),
    ],
    ids=["capacity", "shared", "whole", "whole and shared", "two models", "MIG"],
)
def test_the_doctor_names_the_node_from_the_cluster_alone(objects, is_lost):
    assert codes(examine(*objects)) == [("gpu_lost", "a")] * is_lost


def test_an_approval_covers_the_confirmed_count():
    approved = Run("plan", "a")
    assert approved.then("provision", "a", gpu_verify_count=1).codes == ["plan_changed"]
    assert Run("plan", "a", gpu_verify_count=1).then("provision", "a", gpu_verify_count=1).codes == []


@pytest.mark.parametrize(
    "trouble",
    [{"unwritable": {FILE: "/var/lib is on a read-only file system"}}, {"free_bytes": {"/var/lib/gpufleet": 0}}],
)
def test_a_host_that_cannot_keep_the_record_does_not_stop_the_others(trouble):
    facts = host(2)
    facts["storage"] |= trouble
    plan = planned(facts, joined(None))
    assert (written(plan), plan.blockers) == ([None, 2], [])
    assert [found["code"] for found in document([plan])["warnings"]] == ["not_writable"]
