"""A plan for a fleet that is partly busy and partly broken."""

import json

import pytest
from ansible_collections.gpufleet.nvidia.plugins.module_utils._kube.nodes import progress
from ansible_collections.gpufleet.nvidia.plugins.plugin_utils._model.findings import Finding
from ansible_collections.gpufleet.nvidia.plugins.plugin_utils._model.node_plan import NodePlan
from ansible_collections.gpufleet.nvidia.plugins.plugin_utils._planner import passing
from ansible_collections.gpufleet.nvidia.plugins.plugin_utils._workflows import state
from support.mixed_fleet import BARE, DOWN, JOB, NEWER, OUT, Mixed, waiting_for, with_pod

from tools.example_facts import KERNEL, bare_host, cluster, cluster_node, working_driver


@pytest.fixture(autouse=True)
def elsewhere(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def upgrade(nodes, will_apply=False, **given):
    return Mixed(nodes, gpu_driver_version=NEWER, **given).run(will_apply=will_apply)


def queue(fleet):
    found = state.run_plan(fleet.runner()).rollout.queue
    return "".join(found.joining), "".join(found.leaving)


def test_each_nodes_own_trouble_skips_only_that_node():
    fleet = upgrade({"a": BARE, "b": DOWN, "c": DOWN, "d": OUT, "e": {}, "f": {}}, dead="cd")
    assert fleet.left == {"a": "busy", "b": "broken", "c": "unreachable", "d": "out"}
    assert (fleet.codes(), fleet.order, set(fleet.result["to_leave"])) == ([], ["e*", "f"], set("abcd"))
    assert fleet.result["ansible_stats"]["data"]["gpufleet_plan"]["passed_by"] == list("bcda")


def test_partial_ok_marks_no_host():
    assert upgrade({"a": DOWN, "b": {}}, gpu_rollout_partial_ok=True).result["to_leave"] == {}


@pytest.mark.parametrize(("trouble", "code"), [(BARE, "drain_bare_pod"), (DOWN, "node_not_ready"), (OUT, "node_out")])
def test_a_plan_that_would_pass_every_node_by_is_blocked(trouble, code):
    assert upgrade({"a": trouble}).codes() == [code]


@pytest.mark.parametrize(("phase", "passed_by"), [(None, ["a"]), ("held", [])])
def test_a_talos_node_that_its_upgrade_has_broken_still_stops_everyone(phase, passed_by):
    noted = {progress.ANNOTATION: progress.Progress("failed", phase).text()} if phase else {}
    broken = NodePlan("a", "a", platform="talos", blockers=[Finding("driver_broken", "", "")])
    found = cluster(cluster_node("a", annotations=noted), cluster_node("b"))
    assert list(passing.unfit([broken, NodePlan("b", "b", platform="talos")], found, [])) == passed_by


def test_trouble_with_the_settings_still_stops_everyone():
    assert "reboot_needed" in upgrade({"a": BARE, "b": {}}, gpu_allow_reboot=False).codes()


@pytest.mark.parametrize(
    ("limit", "codes", "order"), [(2, ["no_room"], None), (3, [], ["c*", "d", "e"]), (4, [], ["c*", "de"])]
)
def test_nodes_that_are_out_count_against_the_limit(limit, codes, order):
    fleet = upgrade({"a": DOWN, "b": OUT, "c": {}, "d": {}, "e": {}}, gpu_max_unavailable=limit)
    assert (fleet.codes(), None if codes else fleet.order) == (codes, order)


def test_idle_nodes_go_first_and_one_whose_driver_does_not_work_is_no_canary():
    fleet = Mixed({"a": JOB, "b": {}, "c": with_pod("web"), "d": {}, "e": {}}, gpu_driver_version=NEWER)
    fleet.facts["b"]["driver"]["smi"] |= {"gpus": 0}
    assert fleet.run().order == ["d*", "e", "c", "a", "b"]


def test_only_so_many_busy_nodes_wait_and_those_that_wait_already_come_first():
    nodes = {"a": JOB, "b": BARE, "c": JOB | waiting_for("provision"), "d": {}}
    fleet = upgrade(nodes, gpu_rollout_max_waiting=2, gpu_max_unavailable=1)
    assert fleet.left == {"a": "emptying", "b": "busy", "c": "emptying"}
    assert (queue(fleet), fleet.order, fleet.codes()) == (("a", ""), ["d*"], [])


def test_a_node_that_would_never_empty_is_not_cordoned():
    job = with_pod("tune", "drain_emptydir")
    job["notable_pods"][0]["can_finish"] = True
    assert queue(upgrade({"a": with_pod("web", "drain_emptydir"), "b": job}, gpu_rollout_max_waiting=2)) == ("b", "")


def test_a_node_that_has_emptied_goes_before_the_other_idle_ones():
    assert upgrade({"a": {}, "b": waiting_for("provision")}).order == ["b*", "a"]


@pytest.mark.parametrize(
    ("action", "given", "leaving"),
    [
        ("provision", {}, ""),
        ("provision", {"gpu_rollout_max_waiting": 0}, "a"),
        ("patch", {"gpu_rollout_max_waiting": 0}, ""),
    ],
)
def test_only_a_run_that_says_so_releases_its_own_waiting_nodes(action, given, leaving):
    assert queue(upgrade({"a": JOB | waiting_for(action), "b": {}}, **given)) == ("", leaving)


def test_a_waiting_node_with_nothing_left_to_do_is_uncordoned():
    fleet = Mixed({"a": JOB | waiting_for("reboot")}, gpu_maintain_action="reboot", gpu_maintain_only_needed=True)
    assert queue(fleet.run("maintain")) == ("", "a")


def test_a_busy_node_that_a_killed_run_has_cordoned_is_taken_so_that_it_is_given_back():
    taken = {"annotations": {progress.ANNOTATION: progress.Progress("killed", "draining").text()}}
    fleet = upgrade({"a": BARE | taken, "b": {}})
    assert (fleet.codes(), fleet.order[0]) == ([], "a")


def test_an_approval_holds_for_a_node_that_was_busy_and_passes_by_one_that_was_broken():
    approved = json.dumps(upgrade({"a": BARE, "b": DOWN, "c": {}}).plan)
    fleet = upgrade({"a": {}, "b": {}, "c": BARE}, will_apply=True, gpu_plan_approved=approved)
    assert (fleet.codes(), fleet.left, fleet.order) == ([], {"b": "postponed", "c": "busy"}, ["a*"])


def test_nodes_with_the_same_steps_are_one_block_whatever_their_pods_are_called():
    shown = upgrade({name: with_pod(f"web-{name}") for name in "abc"}).shown[0]
    assert (shown.count("the driver's source is"), "ml/web" in shown) == (1, False)
    assert "  - evict all pods but those of DaemonSets\n" in shown
    assert "(with GPUs now: ml/web)" in upgrade({"a": with_pod("web")}).shown[0]


@pytest.mark.parametrize("will_apply", [False, True])
def test_drift_fails_only_a_plan(will_apply):
    result = upgrade({"a": {}}, will_apply, gpu_plan_fail_on_drift=True).result
    assert ("there are steps for a" in result.get("refusal", "")) is not will_apply


def test_approval_covers_a_hooks_content_and_not_its_place(tmp_path):
    def with_hook(name, text, **given):
        (tmp_path / name).write_text(text)
        return upgrade({"a": {}}, gpu_hooks={"before_drain": name}, **given)

    approved = {"gpu_plan_approved": json.dumps(with_hook("one.yml", "[]").plan), "will_apply": True}
    assert with_hook("other.yml", "[]", **approved).codes() == []
    assert with_hook("one.yml", "[{ping: }]", **approved).codes() == ["plan_changed"]


@pytest.mark.parametrize(
    "hooks", [{"before_drain": "missing.yml"}, {"before_drain": "."}, {"before": "a.yml"}, {"on_failure": []}]
)
def test_a_wrong_hook_blocks_the_plan(hooks):
    assert set(upgrade({"a": {}, "b": {}}, gpu_hooks=hooks).codes()) == {"bad_setting"}


@pytest.mark.parametrize(("source", "codes"), [("operator", ["plan_changed"]), ("host", [])])
def test_approval_covers_the_samples_image_where_it_reads_health_with_privileges(source, codes):
    def reboot(**given):
        fleet = Mixed({"a": {}}, gpu_maintain_action="reboot", **given)
        if source == "operator":
            fleet.facts["a"] = bare_host(
                "a", driver=working_driver() | {"from_operator": True, "built": {KERNEL: None}}
            )
        return fleet.run("maintain")

    approved = json.dumps(reboot(is_check=True).plan)
    assert reboot(gpu_plan_approved=approved).codes() == []
    for other in (
        {"gpu_verify_image": "other.example/image:1"},
        {"gpu_registry_mirrors": {"nvcr.io": "other.example"}},
    ):
        assert reboot(gpu_plan_approved=approved, **other).codes() == codes


def test_a_plan_with_a_release_has_that_image_among_its_own():
    approved = json.dumps(upgrade({"a": {}}).plan)
    fleet = upgrade({"a": {}}, True, gpu_plan_approved=approved, gpu_verify_image="other.example/image:1")
    assert [it["message"] for it in fleet.plan["blockers"]] == [
        "These images were not approved: other.example/image:1."
    ]
