import json
from types import SimpleNamespace

import pytest
from ansible_collections.gpufleet.nvidia.plugins.module_utils._kube import survey
from ansible_collections.gpufleet.nvidia.plugins.module_utils._kube.api.client import Api
from ansible_collections.gpufleet.nvidia.plugins.module_utils._kube.api.errors import ClusterError
from ansible_collections.gpufleet.nvidia.plugins.module_utils._kube.api.module import CONNECTION
from ansible_collections.gpufleet.nvidia.plugins.module_utils._kube.maintenance import heartbeat, node_gate
from ansible_collections.gpufleet.nvidia.plugins.module_utils._kube.maintenance.eviction import Drain
from ansible_collections.gpufleet.nvidia.plugins.module_utils._kube.nodes import (
    drain_rules,
    operands,
    progress,
    projection,
)
from ansible_collections.gpufleet.nvidia.plugins.module_utils._shared import label_selectors
from ansible_collections.gpufleet.nvidia.plugins.plugin_utils._model.findings import Blocked
from ansible_collections.gpufleet.nvidia.plugins.plugin_utils._model.node_marks import is_unfinished
from ansible_collections.gpufleet.nvidia.plugins.plugin_utils._planner.drain import service
from support.draining import planned

from tools.example_facts import cluster, cluster_node, read_settings

SCRATCH = [{"emptyDir": {}}]
PLUGIN = f"{operands.DEPLOY}device-plugin"


def pod(name, owner="ReplicaSet", gpus=1, phase="Running", **spec):
    owners = [{"kind": owner, "controller": True}] if owner else []
    metadata = {"name": name, "namespace": "ml", "uid": name, "labels": {"app": name}, "ownerReferences": owners}
    containers = [{"resources": {"limits": {"nvidia.com/gpu": str(gpus)}}}]
    status = {"phase": phase, "conditions": [{"type": "Ready", "status": "True"}]}
    return {"metadata": metadata, "spec": {"nodeName": "a", "containers": containers} | spec, "status": status}


def budget(name, expected, desired, allowed=0):
    status = {"expectedPods": expected, "desiredHealthy": desired, "disruptionsAllowed": allowed}
    return {"metadata": {"name": name, "namespace": "ml"}, "spec": {"selector": {}}, "status": status}


class Listing:
    """Answers a list by the last part of its path, and lets an evicted pod go at once."""

    say = print

    def __init__(self, **collections):
        self.collections = collections

    def items(self, path, **_query):
        return list(self.collections.get(path.rsplit("/", 1)[1], []))

    def watch(self, _selection, _seconds):
        return False

    def call(self, _method, _path, body):
        self.collections["pods"] = [
            one for one in self.items("/pods") if one["metadata"]["uid"] != body["metadata"]["name"]
        ]


def plan(*pods, budgets=(), claims=(), disruption="drain", found=None, **more):
    with_gpus = [drain_rules.pod_name(one) for one in pods if drain_rules.uses_gpu(one)]
    node = cluster_node("a", **{"allocatable": 1, "gpu_pods": with_gpus} | (found or {}))
    survey._note_pods(Listing(poddisruptionbudgets=budgets, resourceclaims=claims), {"a": node}, list(pods))
    return planned(cluster(node), "a", disruption, **more)


def codes(work):
    return [finding.code for finding in work.blockers], [finding.code for finding in work.warnings]


def unfinished(**record):
    return {"annotations": {progress.ANNOTATION: progress.Progress("old", **record).text()}}


@pytest.mark.parametrize(
    ("disruption", "ends_all_pods", "evict"),
    [
        ("none", True, "none"),
        ("runtime_restart", False, "none"),
        ("runtime_restart", True, "all"),
        ("drain", False, "gpu"),
        ("reboot", False, "all"),
    ],
)
def test_a_change_gets_no_more_of_a_drain_than_it_needs(disruption, ends_all_pods, evict):
    work = plan(disruption=disruption, ends_all_pods=ends_all_pods)
    assert (work.actions["evict"], work.actions["pause"], bool(work.texts)) == (evict, *[evict != "none"] * 2)


def test_data_and_bare_pods_go_only_by_opt_in():
    pods = pod("bare", owner=None), pod("scratch", volumes=SCRATCH)
    assert codes(plan(*pods)) == (["drain_bare_pod", "drain_emptydir"], [])
    assert codes(plan(*pods, gpu_drain_delete_bare_pods=True)) == (["drain_emptydir"], [])
    assert codes(plan(*pods, gpu_drain_delete_emptydir_data=True, gpu_drain_wait_for="app=bare")) == ([], [])


def test_a_sample_pod_that_a_killed_run_left_is_no_obstacle():
    sample = pod("sample", owner=None)
    sample["metadata"]["labels"] = {drain_rules.SAMPLE_LABEL: "true"}
    assert codes(plan(sample)) == ([], [])
    with pytest.raises(ClusterError, match=r"its GPUs: ml/job\."):
        node_gate.require_idle(Listing(pods=[sample, pod("job")]), "a")


@pytest.mark.parametrize(
    ("budgets", "phase", "expected"),
    [
        ([budget("x", 3, 2, allowed=1)], "Running", ([], [])),
        ([budget("x", 3, 2)], "Running", ([], ["drain_budget_waits"])),
        ([budget("x", 2, 2)], "Running", (["drain_budget_never"], [])),
        ([budget("x", 2, 2)], "Pending", ([], [])),
        ([budget("x", 3, 2, 1), budget("y", 3, 2, 1)], "Running", (["drain_two_budgets"], [])),
    ],
)
def test_budgets(budgets, phase, expected):
    assert codes(plan(pod("job", phase=phase), budgets=budgets)) == expected


def test_pods_without_gpus_matter_only_to_a_reboot_and_never_block_a_first_installation():
    web = pod("web", owner=None, gpus=0)
    assert codes(plan(web)) == ([], [])
    assert codes(plan(web, disruption="reboot")) == (["drain_bare_pod"], [])
    first = plan(web, disruption="reboot", found_driver=None, found={"allocatable": 0})
    assert codes(first) == ([], ["drain_bare_pod"])
    api = Listing(pods=[web, pod("other", gpus=0), pod("agent", owner="DaemonSet", gpus=0)])
    assert Drain(api, "a", first.actions, lambda: None).evict(1) == ["ml/other"]


@pytest.mark.parametrize(
    ("driver", "found", "is_first"),
    [
        (None, {"allocatable": 1}, False),
        (None, {"allocatable": 0} | unfinished(), False),
        ("580.126.20", {"allocatable": 0} | unfinished(is_first=True), True),
    ],
)
def test_an_installation_is_a_first_one_by_how_it_began(driver, found, is_first):
    work = plan(pod("web", owner=None, gpus=0), disruption="reboot", found_driver=driver, found=found)
    assert codes(work)[is_first] == ["drain_bare_pod"]


def test_a_first_installation_waits_for_a_budget_that_only_needs_time():
    class Refusing(Listing):
        refusals = 2

        def call(self, *request):
            self.refusals -= 1
            if self.refusals >= 0:
                raise ClusterError("cluster_error", "POST failed: Cannot evict pod.", status=429)
            super().call(*request)

    order = plan(disruption="reboot", found_driver=None, found={"allocatable": 0}).actions
    api = Refusing(pods=[pod("dns", gpus=0)], poddisruptionbudgets=[budget("dns", 2, 1)])
    assert Drain(api, "a", order, lambda: None).evict(20) == ["ml/dns"]


@pytest.mark.parametrize(
    ("status", "causes", "said"),
    [
        (403, [{"reason": "NamespaceTerminating"}], r"Still there: ml/a \(its namespace is being deleted\)"),
        (403, None, "refused: Not now"),
        (500, None, r"Still there: ml/a \(Not now\)"),
    ],
)
def test_a_refused_eviction_is_judged_by_its_status(status, causes, said):
    client = Api(dict.fromkeys(CONNECTION) | {"host": "https://api.invalid", "api_key": "x"})
    body = json.dumps({"message": "Not now", "details": {"causes": causes}})

    class Refusing(Listing):
        def call(self, method, path, _body):
            raise client._refusal(SimpleNamespace(status=status, body=body), method, path)

    with pytest.raises(ClusterError, match=said):
        Drain(Refusing(pods=[pod("a")]), "a", plan().actions, lambda: None).evict(0)


def test_an_obstacle_that_came_after_the_plan_stops_the_drain_before_any_eviction():
    api = Listing(pods=[pod("first"), pod("late", volumes=SCRATCH)])
    with pytest.raises(ClusterError, match="would lose their emptyDir data: ml/late"):
        Drain(api, "a", plan().actions, lambda: None).evict(1)
    assert len(api.items("/pods")) == 2


def test_a_job_is_waited_for_until_its_own_timeout():
    work = plan(pod("train"), gpu_drain_wait_for="app in (train, tune)")
    assert "wait for pods with app in (train, tune) to finish (now: ml/train)" in work.texts
    with pytest.raises(ClusterError, match=r"ml/train did not finish .* gpu_drain_wait_timeout"):
        Drain(Listing(pods=[pod("train")]), "a", work.actions, lambda: None).await_jobs(0)


def test_claims_and_the_runtime_class_count_as_using_gpus():
    def claim(user, driver):
        return {
            "status": {"reservedFor": [{"uid": user}], "allocation": {"devices": {"results": [{"driver": driver}]}}}
        }

    pods = [pod(name, gpus=0, resourceClaims=[{"name": "x"}]) for name in ("dra", "nic")]
    claims = [claim("dra", "gpu.nvidia.com"), claim("nic", "dra.net")]
    work = plan(*pods, pod("class", gpus=0, runtimeClassName="nvidia"), claims=claims)
    assert "evict the pods that use GPUs (now: ml/dra, ml/class)" in work.texts


def test_only_daemon_sets_that_cannot_be_paused_are_mentioned():
    (warning,) = plan(pod("miner", "DaemonSet"), pod("plugin", "DaemonSet", nodeSelector={PLUGIN: "true"})).warnings
    assert warning.message.endswith("no drain moves them: ml/miner.")


def test_without_draining_gpu_pods_block():
    work = plan(pod("job"), gpu_drain_enabled=False)
    assert codes(work) == (["node_busy"], [])
    assert [work.actions[key] for key in ("evict", "pause", "must_be_idle")] == ["none", False, True]


def test_the_survey_keeps_little_of_nodes_that_show_no_gpu():
    pods = [pod(f"p{number}", gpus=0, volumes=SCRATCH) for number in range(50)]
    for labels, kept in ({}, survey.MOST_NOTABLE_PODS), ({f"{projection.NFD}cpu-model.id": "1"}, 0):
        node = cluster_node("a", labels=labels)
        survey._note_pods(Listing(), {"a": node}, pods)
        assert len(node["notable_pods"]) == kept


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("a=1", True),
        ("a==2", False),
        ("a!=2,x.io/b", True),
        ("!a", False),
        ("a in (1, 2),c notin (3)", True),
        ("c=", False),
    ],
)
def test_selectors(text, expected):
    assert label_selectors.matches(label_selectors.parse(text), {"a": "1", "x.io/b": ""}) is expected


@pytest.mark.parametrize("text", ["app: train", "a=1,", "a in ()", "a in (1", "=1"])
def test_a_bad_selector_is_a_bad_setting(text):
    with pytest.raises(Blocked, match="gpu_drain_wait_for has"):
        read_settings(gpu_drain_wait_for=text)


@pytest.mark.parametrize(
    ("text", "said"), [(json.dumps({"format": 2}), "newer"), ("[", "damaged"), ('{"format": 1}', "damaged")]
)
def test_a_record_that_cannot_be_read_blocks(text, said):
    found = projection.project_node({"metadata": {"name": "a", "annotations": {progress.ANNOTATION: text}}})
    (blocker,) = planned(cluster(found), "a", "none").blockers
    assert (blocker.code, said in blocker.message, is_unfinished(found)) == ("record_unreadable", True, True)


def test_a_paused_node_is_planned_as_it_will_be_and_other_peoples_values_stay():
    dcgm, nvsm = f"{operands.DEPLOY}dcgm", f"{operands.DEPLOY}nvsm"
    before = {PLUGIN: "true", dcgm: "true", nvsm: "false", operands.PLUGIN_LABEL: "true"}
    paused = operands.to_pause(before, operands.STAGES[0])
    assert before.keys() - paused.keys() == {nvsm}
    metadata = {"name": "a", "labels": {PLUGIN: operands.PAUSED, dcgm: "false", nvsm: "false"}}
    found = projection.project_node({"metadata": metadata | unfinished(paused=paused, operands=["toolkit"])})
    assert (found["labels"], found["operands"]) == (before | {dcgm: "false"}, ["toolkit"])


@pytest.mark.parametrize(
    ("limit", "other", "changing", "room", "expected"),
    [
        (3, {}, "ab", 3, ([], [])),
        (1, {"is_cordoned": True}, "ab", 1, (["no_room"], [])),
        (1, {"is_cordoned": True}, "x", 1, ([], [])),
        (1, {"is_cordoned": True}, "xa", 1, (["no_room"], [])),
        (1, {"is_cordoned": True, "allocatable": 0}, "ab", 1, ([], [])),
        (2, {"ready": False}, "ab", 1, ([], ["little_room"])),
        (1, unfinished(), "ab", 1, (["no_room"], [])),
        (1, unfinished() | {"is_cordoned": True, "is_cordon_ours": True}, "xa", 1, ([], [])),
        (1, unfinished() | {"turn": "at work"}, "ab", 1, ([], [])),
        (1, {"labels": {projection.UPGRADE_STATE: "upgrade-required"}}, "ab", 1, ([], [])),
        (1, {"labels": {projection.UPGRADE_STATE: "drain-required"}}, "ab", 1, ([], ["little_room"])),
        (1, {"labels": {projection.UPGRADE_STATE: "upgrade-failed"}}, "ab", 1, (["no_room"], [])),
    ],
)
def test_room(limit, other, changing, room, expected):
    found = cluster(cluster_node("a"), cluster_node("b"), cluster_node("x", **{"allocatable": 1} | other))
    size, verdict = service.room(limit, found, ["a", "b"], list(changing))
    assert (size, codes(verdict)) == (room, expected)


def test_the_heartbeat_renews_until_the_playbook_ends_and_then_lets_go(monkeypatch):
    holders, answers = [], iter([True, False, False, True])
    monkeypatch.setattr(heartbeat, "_renew", lambda _api, _run, holder: holders.append(holder) or next(answers))
    for name in ("RENEW_SECONDS", "RETRY_SECONDS"):
        monkeypatch.setattr(heartbeat, name, 0)
    heartbeat.beat(None, "run", lambda: len(holders) < 2)
    assert holders == ["run", "run", None, None]
