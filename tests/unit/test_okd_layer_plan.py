import json
from types import SimpleNamespace

import pytest
from ansible_collections.gpufleet.nvidia.plugins.module_utils._kube.openshift.machine_configs import RECORD, ROLE
from ansible_collections.gpufleet.nvidia.plugins.module_utils._kube.openshift.pool_state import MCO
from ansible_collections.gpufleet.nvidia.plugins.plugin_utils._components.unread import Asked
from ansible_collections.gpufleet.nvidia.plugins.plugin_utils._host.okd import obstacles
from ansible_collections.gpufleet.nvidia.plugins.plugin_utils._model.findings import Blocked
from ansible_collections.gpufleet.nvidia.plugins.plugin_utils._saved import cluster as saved
from ansible_collections.gpufleet.nvidia.plugins.plugin_utils._workflows.plan import okd as okd_planning
from support import okd_clusters
from support.okd_clusters import DIGEST, NFD, OTHER_DIGEST, LayerPlan, cluster_of, node, pool

from tools.example_facts import read_settings

TAG = "registry.example/os:1"
ONLY_A = {"a": {}}


def changed(cluster, name, **state):
    cluster["nodes"][name] |= state
    return cluster


def with_pool(cluster, name, **state):
    known = cluster["openshift"]["pools"]
    known[name] = known.get(name, pool(name)) | state
    return cluster


def layered(**variables):
    return LayerPlan(cluster_of(), **variables).applied()


def test_nodes_join_only_after_the_image_is_built():
    plan = LayerPlan(cluster_of(), gpu_max_unavailable="25%")
    prepare, join = plan.stages
    assert not plan.blockers
    assert [found["kind"] for found in prepare["objects"]] == ["MachineConfigPool", "MachineOSConfig"]
    assert "nodes" not in prepare["goal"]
    assert (
        [found["metadata"]["name"] for found in join["objects"]]
        == join["idle_nodes"]
        == join["goal"]["nodes"]
        == ["a", "b"]
    )
    assert plan.objects["MachineConfigPool"]["spec"]["maxUnavailable"] == "25%"
    assert plan.nodes["a"].driver == {
        "source": "okd",
        "branch": "580",
        "version": "580.178.04",
        "kernel_module": "open",
    }
    assert (plan.nodes["a"].disruption, plan.nodes["a"].toolkit["version"]) == ("reboot", "1.20.0")
    assert plan.warnings.keys() == {"gpu_unknown", "secure_boot"}


def test_a_repeat_asks_nothing_and_keeps_its_versions(monkeypatch):
    cluster = changed(layered(gpu_driver_device_ids=["1db1"]), "a", allocatable=1, gpu_pods=["x/y"])
    monkeypatch.setitem(okd_clusters.OFFERED, "kmod", ["580.999.1"])
    cluster["openshift"] |= {"version": "4.21.0", "base_image": "newer"}
    plan = LayerPlan(cluster, gpu_allow_reboot=False)
    assert (plan.work.texts, plan.asked, plan.blockers, plan.warnings) == ([], [], {}, {})
    assert plan.nodes["a"].driver["kernel_module"] == "proprietary"
    assert (plan.nodes["a"].driver["version"], plan.nodes["a"].disruption) == ("580.178.04", "none")


def test_a_new_branch_moves_the_driver_and_not_the_toolkit():
    plan = LayerPlan(layered(gpu_toolkit_version="1.19.1"), ONLY_A, gpu_driver_branch="595")
    assert "dkms-595.91.07" in plan.containerfile
    assert "toolkit-1.19.1" in plan.containerfile
    (stage,) = plan.stages
    assert stage["idle_nodes"] == ["a", "b"]
    assert plan.warnings["pool_shared"].nodes == ["b"]


def test_gpu_pods_count_on_the_pools_nodes_outside_the_run():
    plan = LayerPlan(changed(layered(), "b", gpu_pods=["ml/train"]), ONLY_A, gpu_driver_branch="595")
    assert plan.blockers["node_busy"].nodes == ["b"]


def test_a_new_node_disturbs_only_itself():
    cluster = LayerPlan(cluster_of(), ONLY_A).applied()
    plan = LayerPlan(changed(cluster, "a", gpu_pods=["ml/train"]))
    assert not plan.blockers
    assert list(plan.objects) == ["Node"]
    assert [plan.nodes[name].disruption for name in "ab"] == ["none", "reboot"]


def test_a_node_that_has_the_role_already_is_counted():
    cluster = changed(cluster_of(node("a"), node("b", "worker", "gpu")), "b", gpu_pods=["ml/train"])
    assert LayerPlan(cluster, ONLY_A).blockers["node_busy"].nodes == ["b"]


def test_a_run_that_was_cut_off_waits_again():
    cluster = changed(layered(), "b", ready=False, is_cordoned=True, annotations={f"{MCO}/state": "Rebooting"})
    plan = LayerPlan(cluster, gpu_allow_reboot=False)
    (stage,) = plan.stages
    assert (plan.blockers, stage["objects"], stage["goal"]["nodes"]) == ({}, [], ["a", "b"])
    assert [bool(plan.nodes[name].texts) for name in "ab"] == [False, True]


def test_a_new_limit_reboots_nothing():
    plan = LayerPlan(layered(), gpu_max_unavailable=2, gpu_allow_reboot=False)
    assert (plan.blockers, list(plan.objects), plan.stages[0]["goal"]) == ({}, ["MachineConfigPool"], None)
    assert plan.objects["MachineConfigPool"]["spec"].keys() == {
        "maxUnavailable",
        "nodeSelector",
        "machineConfigSelector",
    }


def test_someone_elses_pool_keeps_its_selectors():
    cluster = with_pool(cluster_of(node("a", "worker", "infra")), "infra")
    assert "gpu_okd_pool=infra" in LayerPlan(cluster).blockers["pool_conflict"].fix
    plan = LayerPlan(cluster, gpu_okd_pool="infra", gpu_max_unavailable=2)
    assert (plan.blockers, plan.objects["MachineConfigPool"]["spec"]) == ({}, {"maxUnavailable": 2})


def test_a_compact_cluster_uses_the_master_pool_last_and_keeps_its_limit():
    masters = [node(name, "master", "worker", gpu=name == "m1") for name in ("m1", "m2", "m3")]
    plan = LayerPlan(cluster_of(*masters, node("a")), {"m1": {}, "a": {}}, gpu_max_unavailable=3)
    assert [stage["goal"]["pool"] for stage in plan.stages] == ["gpu", "gpu", "master"]
    assert [found["kind"] for found in plan.stages[-1]["objects"]] == ["MachineOSConfig"]
    assert plan.warnings["pool_shared"].nodes == ["m2", "m3"]


def test_a_single_node_is_warned_of_the_outage():
    assert "API server" in LayerPlan(cluster_of(node("a", "master", "worker"))).warnings["pool_shared"].message


RHCOS = node("a", system="Red Hat Enterprise Linux CoreOS 9.6.20250523-0 (Plow)", kernel="5.14.0-570.19.1.el9_6.x86_64")
THEIRS = {"name": "50-theirs", "labels": {ROLE: "worker"}, "record": None, "image": "x"}
BY_EXPRESSION = {"matchExpressions": [{"key": "rack", "operator": "Exists"}]}


@pytest.mark.parametrize(
    ("cluster", "variables", "code", "said"),
    [
        (cluster_of(), {"gpu_allow_reboot": False}, "reboot_needed", "gpu_allow_reboot"),
        (cluster_of(can_build=False), {}, "layer_image_needed", "4.19"),
        (cluster_of(has_registry=False), {}, "layer_unbuildable", "gpu_okd_push_image"),
        (cluster_of(), {"gpu_okd_push_image": "r.example/os"}, "layer_unbuildable", "gpu_okd_push_secret"),
        (cluster_of(), {"gpu_okd_push_secret": "absent"}, "layer_unbuildable", "no registry Secret absent"),
        (cluster_of(RHCOS), {}, "layer_unbuildable", "etc-pki-entitlement"),
        (changed(cluster_of(), "b", architecture="arm64"), {}, "layer_unbuildable", "amd64 and arm64"),
        (cluster_of(), {"gpu_driver_repository": "http://r/" + "x" * 900}, "layer_unbuildable", "4096"),
        (cluster_of(is_upgrading=True), {}, "cluster_upgrading", "4.20"),
        (cluster_of(pins=[THEIRS]), {}, "layer_conflict", "MachineConfig 50-theirs"),
        (with_pool(cluster_of(), "worker", os_config=THEIRS), {}, "layer_conflict", "MachineOSConfig 50-theirs"),
        (with_pool(cluster_of(), "worker", paused=True), {}, "pool_paused", "worker"),
        (with_pool(cluster_of(), "gpu", degraded="disk full"), {}, "pool_degraded", "disk full"),
        (with_pool(cluster_of(), "gpu", node_selector=BY_EXPRESSION), {}, "pool_conflict", "plain labels"),
        (with_pool(layered(), "gpu", target=None, build_failure="No"), {}, "layer_build_failed", "rebuild="),
        (layered(), {"gpu_okd_image": TAG}, "layer_conflict", "oc delete machineosconfig gpu"),
        (changed(cluster_of(), "a", is_cordoned=True), {}, "node_not_ready", "Uncordon"),
        (changed(cluster_of(), "a", ready=False), {}, "node_not_ready", "not Ready"),
        (cluster_of(node("a", kernel="5.14.0-570.el9.aarch64+64k")), {}, "unsupported_system", "+64k"),
        (cluster_of(node("a", gpu=False)), {}, "no_gpu", "NFD"),
        (cluster_of(pools={}), {}, "unsupported_system", "hosted"),
        (cluster_of(refusal="Refused."), {}, "cluster_denied", "cluster-admin"),
        (cluster_of(), {"gpu_driver_version": "580.1.1"}, "version_unavailable", "580.9.1, 580.178.04"),
        (cluster_of(), {"gpu_driver_branch": "570"}, "version_unavailable", "branch 570"),
        (cluster_of(), {"gpu_toolkit_version": "1.17.8"}, "bad_setting", "1.18"),
        (cluster_of(), {"gpu_driver_repository": "file:///srv"}, "bad_setting", "HTTP"),
        (cluster_of(), {"gpu_driver_device_ids": ["1db1"], "gpu_driver_branch": "595"}, "driver_unsuitable", "Volta"),
        (
            cluster_of(),
            {"gpu_driver_device_ids": ["2901"], "gpu_okd_fabric_manager": True},
            "fabric_manager_needed",
            "NVLSM",
        ),
        (layered(), {"gpu_driver_source": "operator"}, "driver_conflict", "has a layer"),
    ],
)
def test_what_can_be_foreseen_blocks(cluster, variables, code, said):
    plan = LayerPlan(cluster, **variables)
    assert list(plan.blockers) == [code]
    assert said in f"{plan.blockers[code].message} {plan.blockers[code].fix}"


def test_the_hosts_of_one_pool_must_agree():
    plan = LayerPlan(cluster_of(), {"a": {}, "b": {"gpu_driver_branch": "595"}})
    assert plan.blockers["bad_setting"].nodes == ["b"]


def test_a_master_with_the_operators_driver_gets_no_second_one():
    cluster = changed(cluster_of(node("a", "master"), node("b", "master")), "b", operands=["driver"])
    assert LayerPlan(cluster, ONLY_A).blockers["driver_conflict"].nodes == ["b"]


def test_a_degraded_pool_can_be_given_another_layer():
    cluster = with_pool(layered(gpu_okd_image=TAG), "gpu", degraded="bad image", refuses_builds=True, target=None)
    assert "pool_degraded" in LayerPlan(cluster).blockers
    plan = LayerPlan(cluster, gpu_okd_image=f"registry.example/os@{OTHER_DIGEST}")
    assert (plan.blockers, plan.stages[0]["goal"]["known_trouble"]) == ({}, "bad image")


def test_the_cluster_builds_nothing_for_a_pool_with_a_degraded_node():
    cluster = with_pool(layered(), "gpu", degraded="bad image", refuses_builds=True, target=None)
    assert "oc delete machineosconfig gpu" in LayerPlan(cluster, gpu_driver_branch="595").blockers["pool_degraded"].fix
    cluster = with_pool(cluster, "gpu", degraded="Failed to build", build_failure="No", refuses_builds=False)
    assert not LayerPlan(cluster, gpu_driver_branch="595").blockers


def test_a_pin_does_not_reach_the_pools_that_inherit_its_role():
    cluster = with_pool(cluster_of(node("a"), node("b", "worker", "infra")), "infra")
    plan = LayerPlan(cluster, ONLY_A, gpu_okd_pool="worker", gpu_okd_image=TAG)
    assert "infra" in plan.blockers["pool_conflict"].message
    assert not LayerPlan(cluster, ONLY_A, gpu_okd_pool="worker").blockers
    assert not LayerPlan(cluster, ONLY_A, gpu_okd_image=TAG).blockers


def test_a_paused_pool_with_nothing_to_do_only_warns():
    plan = LayerPlan(with_pool(layered(), "gpu", paused=True))
    assert (plan.blockers, list(plan.warnings)) == ({}, ["pool_paused"])


def test_mirror_rules_cannot_pass_a_paused_pool():
    plans = list(LayerPlan(cluster_of(), ONLY_A, gpu_driver_source="operator").nodes.values())
    assert obstacles.of_mirrors(with_pool(cluster_of(), "master", paused=True), plans) == []
    (found,) = obstacles.of_mirrors(with_pool(cluster_of(), "worker", paused=True), plans)
    assert (found.code, found.nodes) == ("pool_paused", ["a"])


def test_a_repository_out_of_the_controllers_reach_needs_named_versions():
    assert (
        "gpu_driver_version" in LayerPlan(cluster_of(), repository_error="No route").blockers["repository_unusable"].fix
    )
    plan = LayerPlan(
        cluster_of(), repository_error="No route", gpu_driver_version="580.1.1", gpu_toolkit_version="1.21.0"
    )
    assert not plan.blockers
    assert "repository_unusable" in plan.warnings


@pytest.mark.parametrize(
    "record", ['{"format": 2, "branch": "580", "kernel_module": "open"}', "[]", "{", '{"format": 1}']
)
def test_a_record_that_cannot_be_read_blocks(record):
    cluster = layered()
    cluster["openshift"]["pools"]["gpu"]["os_config"]["record"] = record
    assert list(LayerPlan(cluster).blockers) == ["layer_conflict"]


def test_an_old_cluster_gets_the_containerfile_with_its_blocker():
    text = LayerPlan(cluster_of(can_build=False)).work.files["Containerfile.gpu"]
    assert f"ARG BASE=quay.example/os@{DIGEST}\n" in text


def test_a_tag_is_pinned_and_does_not_move_by_itself():
    plan = LayerPlan(cluster_of(can_build=False), gpu_okd_image=TAG)
    config = plan.objects["MachineConfig"]
    assert config["spec"] == {"osImageURL": f"registry.example/os@{DIGEST}"}
    assert config["metadata"]["labels"] == {ROLE: "gpu"}
    assert json.loads(config["metadata"]["annotations"][RECORD])["image"] == TAG
    assert [image["ref"] for image in plan.work.images] == [f"registry.example/os@{DIGEST}"]
    moved = LayerPlan(plan.applied(), image={"digest": OTHER_DIGEST}, gpu_okd_image=TAG)
    assert moved.work.texts == []
    assert OTHER_DIGEST in moved.warnings["layer_outdated"].message
    assert LayerPlan(plan.applied()).work.texts == []
    by_digest = LayerPlan(plan.applied(), gpu_okd_image=f"registry.example/os@{DIGEST}", gpu_allow_reboot=False)
    assert (by_digest.blockers, by_digest.nodes["a"].disruption) == ({}, "none")


def test_a_pinned_image_is_outdated_by_an_upgrade_until_it_is_replaced():
    cluster = layered(gpu_okd_image=TAG)
    assert not LayerPlan(cluster, gpu_okd_image=TAG).warnings
    assert (
        "settings" in LayerPlan(cluster, gpu_okd_image=TAG, gpu_driver_branch="595").warnings["layer_outdated"].message
    )
    cluster["openshift"] |= {"version": "4.21.0", "base_image": f"quay.example/os@{OTHER_DIGEST}"}
    plan = LayerPlan(cluster, gpu_okd_image=TAG)
    assert "4.20.0-okd-scos.8, and the cluster is now at 4.21.0" in plan.warnings["layer_outdated"].message
    assert OTHER_DIGEST in plan.work.files["Containerfile.gpu"]
    assert not LayerPlan(cluster, gpu_okd_image=f"registry.example/os@{OTHER_DIGEST}").warnings


@pytest.mark.parametrize(
    ("variables", "answer", "code"),
    [
        ({"gpu_okd_image": TAG}, {"status": "missing", "digest": None}, "layer_image_needed"),
        ({"gpu_okd_image": TAG, "gpu_image_check": "skip"}, {}, "layer_image_needed"),
        ({"gpu_okd_image": f"{TAG}@{DIGEST}"}, {"status": "missing", "digest": None}, "image_missing"),
        (
            {"gpu_okd_image": TAG},
            {"status": "wrong_platform", "architectures": ["arm64"], "missing_architectures": ["amd64"]},
            "image_wrong_platform",
        ),
    ],
)
def test_an_image_that_cannot_boot_blocks(variables, answer, code):
    plan = LayerPlan(cluster_of(), image=answer, **variables)
    assert (list(plan.blockers), list(plan.work.files)) == ([code], ["Containerfile.gpu"])


@pytest.mark.parametrize(
    ("asked", "state", "source", "blockers"),
    [
        ("auto", {"operands": ["driver"]}, "operator", []),
        ("auto", {"allocatable": 2}, "preinstalled", []),
        ("operator", {}, "operator", []),
        ("okd", {"operands": ["driver"]}, "okd", []),
        ("host", {"operands": ["driver"], "allocatable": 2}, "okd", ["driver_conflict"]),
    ],
)
def test_who_supplies_the_driver(asked, state, source, blockers):
    plan = LayerPlan(changed(cluster_of(node("a")), "a", **state), gpu_driver_source=asked)
    assert (plan.nodes["a"].driver["source"], list(plan.blockers)) == (source, blockers)
    assert bool(plan.stages) == (source == "okd" and not blockers)


def test_device_ids_come_from_nfd_where_it_shows_them():
    cluster = cluster_of(node("a"))
    cluster["nodes"]["a"]["labels"][f"{NFD}pci-0302_10de_1db1.present"] = "true"
    assert "kmod-nvidia-latest-dkms-580.178.04" in LayerPlan(cluster).containerfile


def test_saved_nodes_get_an_outline_and_no_blocker():
    objects, settings = [node("a")], read_settings()
    cluster = saved.cluster_of(objects, "nodes.yml")
    plans, _verdict = saved.plan_nodes(cluster, objects, {}, Asked.by(settings))
    work = okd_planning.plan_layer(SimpleNamespace(settings=settings), cluster, plans)
    assert (work.blockers, work.actions, plans[0].disruption) == ([], {}, "reboot")
    assert "ARG BASE\n" in work.files["Containerfile.gpu"]


@pytest.mark.parametrize(
    "variables",
    [
        {"gpu_okd_pool": "master"},
        {"gpu_okd_pool": "../x"},
        {"gpu_okd_image": "Not An Image"},
        {"gpu_okd_builder_image": "a\nRUN b"},
        {"gpu_okd_push_image": "r.example/a/b/c"},
        {"gpu_okd_push_image": f"r.example/a@{DIGEST}"},
        {"gpu_okd_headers_repository": "https://me:secret@r.example"},
        {"gpu_okd_image": TAG, "gpu_okd_push_secret": "mine"},
    ],
)
def test_bad_settings_are_refused(variables):
    with pytest.raises(Blocked, match=next(iter(variables))) as raised:
        read_settings(**variables)
    assert "me:secret" not in str(raised.value)
