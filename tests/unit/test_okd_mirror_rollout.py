"""What new mirror rules do to the nodes of every pool, and what would keep them from arriving."""

import pytest
from ansible_collections.gpufleet.nvidia.plugins.plugin_utils._model.node_plan import NodePlan
from ansible_collections.gpufleet.nvidia.plugins.plugin_utils._workflows.plan import images as image_checking
from support.okd_clusters import DIGEST, cluster_of, node, pool
from support.openshift import version

from tools.example_facts import read_settings

BY_TAG, BY_DIGEST = "r.example/gpu/driver:1", f"r.example/gpu/driver@{DIGEST}"
BUILT = {"os_config": {"name": "gpu", "record": None, "spec": {}}}
BUSY = {"gpu_pods": ["ml/train"], "allocatable": 1}


def planned(ref, release="4.20.0", gpu=None, b=None, c=None, rules=(), **variables):
    """The run has only a. a and b are in the pool gpu, and c is a worker."""
    nodes = [node("a", "worker", "gpu"), node("b", "worker", "gpu"), node("c")]
    known = {"worker": pool("worker"), "gpu": pool("gpu", **gpu or {})}
    cluster = cluster_of(*nodes, version(release), *rules, pools=known)
    cluster["nodes"]["b"] |= b or {}
    cluster["nodes"]["c"] |= c or {}
    settings = read_settings(gpu_registry_mirrors={"r.example": "m.example"}, **variables)
    plan = NodePlan("a", "a", platform="okd")
    work = image_checking.plan_mirrors(settings, cluster, [plan], [{"ref": ref}])
    return work, {found.code: found for found in work.blockers}, plan


@pytest.mark.parametrize(
    ("state", "code"), [({"paused": True}, "pool_paused"), ({"degraded": "disk full"}, "pool_degraded")]
)
def test_rules_cannot_reach_a_node_through_a_stuck_pool(state, code):
    assert planned(BY_DIGEST, gpu=state)[1][code].nodes == ["a"]
    assert planned("other.example/x:1", gpu=state)[1] == {}


def test_a_drain_is_blocked_by_gpu_pods_outside_the_run():
    assert planned(BY_TAG, c=BUSY, gpu_allow_reboot=True)[1]["node_busy"].nodes == ["c"]
    assert planned(BY_DIGEST, c=BUSY)[1] == {}


def test_before_4_20_any_rule_reboots_a_pool_whose_image_the_cluster_builds():
    assert planned(BY_DIGEST, "4.19.3", BUILT)[1]["reboot_needed"].nodes == ["a", "b"]
    assert planned(BY_DIGEST, "4.19.3", BUILT, b=BUSY, gpu_allow_reboot=True)[1]["node_busy"].nodes == ["b"]
    work, blockers, plan = planned(BY_DIGEST, "4.19.3", BUILT, c=BUSY, gpu_allow_reboot=True)
    assert (blockers, plan.disruption, work.actions["mirror_idle_nodes"]) == ({}, "reboot", ["a", "b"])
    for release, state in (("4.20.0", BUILT), ("4.19.3", {})):
        work, blockers, plan = planned(BY_DIGEST, release, state)
        assert (blockers, plan.disruption, work.actions["mirror_idle_nodes"]) == ({}, "none", [])


@pytest.mark.parametrize("state", [{"ready": False}, {"is_cordoned": True}])
def test_a_node_that_is_out_of_service_would_hold_its_pool_up(state):
    assert planned(BY_DIGEST, c=state)[1]["node_not_ready"].nodes == ["c"]


def test_a_run_that_was_cut_off_has_all_that_the_role_reads():
    first = planned(BY_DIGEST)[0].actions
    again, blockers, _plan = planned(BY_DIGEST, gpu={"is_settled": False}, b=BUSY, rules=first["mirror_sets"])
    assert (again.actions, blockers) == (first, {})
