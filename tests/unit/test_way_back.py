"""A made-up node goes through changes of driver, failures and rollbacks. Only the planner and the store are real."""

import pytest
from ansible_collections.gpufleet.nvidia.plugins.module_utils._node import paths
from ansible_collections.gpufleet.nvidia.plugins.plugin_utils._host.toolkit import plan as toolkit
from ansible_collections.gpufleet.nvidia.plugins.plugin_utils._model import records
from ansible_collections.gpufleet.nvidia.plugins.plugin_utils._model.findings import Blocked
from support.driver_changes import STEPS, Node, any_key  # noqa: F401

from tools import example_packages
from tools.example_facts import KERNEL, bare_host, read_settings

OLD, NEW, THIRD = "580.126.20", "580.178.04", "595.91.07"
pytestmark = pytest.mark.usefixtures("any_key")
OPTIONS = {"nvidia": {"NVreg_EnableGpuFirmware": 0}}


def codes(findings):
    return [finding.code for finding in findings]


def test_a_settled_node_has_no_steps_and_an_upgrade_announces_itself_first():
    node = Node(OLD)
    assert (node.plan().texts, "commits" in node.plan().actions) == ([], False)
    actions = node.plan(gpu_driver_version=NEW).actions
    assert (actions["way_back"], actions["files"][0]["path"], "unverified" in actions) == (OLD, paths.PROGRESS, False)


@pytest.mark.parametrize("step", STEPS[1:-1])
def test_a_killed_change_is_finished_and_then_rolled_back(step):
    node = Node(OLD).as_released()
    node.run(node.plan(gpu_driver_version=THIRD), until=step)
    work = node.plan(gpu_driver_version=THIRD)
    assert (work.actions["unverified"], work.actions["way_back"], bool(work.texts)) == (True, OLD, True)
    assert (work.package_request is None, "initramfs" in work.actions) == (step != "progress", step != "reboot")
    node.run(work)
    assert node.is_settled_on(THIRD)
    node.run(node.plan(going_back="asked"))
    assert node.is_settled_on(OLD)


@pytest.mark.parametrize("how", ["asked", "automatic"])
@pytest.mark.parametrize("step", STEPS[1:-1])
def test_an_unverified_change_is_undone_without_a_repository_and_with_a_swap_only_after_one(step, how):
    node = Node(OLD, NEW)
    node.run(node.plan(gpu_driver_version=THIRD), until=step)
    work = node.plan(going_back=how, gpu_driver_version=THIRD)
    assert (work.package_request, "download" in work.actions) == (None, False)
    assert ({"asked": "reload", "automatic": "reboot"}[how] in work.actions, codes(work.warnings)) == (
        step == "reboot",
        ["rollback_not_in_inventory"],
    )
    node.run(work)
    assert node.is_settled_on(NEW)
    assert node.plan(going_back="asked").actions["module"]["version"] == OLD, "the failed driver is no way back"


@pytest.mark.parametrize("step", STEPS[1:-1])
def test_a_third_version_keeps_the_settled_one_as_its_way_back(step):
    node = Node(OLD)
    node.run(node.plan(gpu_driver_version=NEW), until=step)
    work = node.plan(gpu_driver_version=THIRD)
    node.run(work)
    assert work.actions["way_back"] == node.plan(going_back="asked").actions["module"]["version"] == OLD


@pytest.mark.parametrize("step", STEPS[1:])
def test_a_second_rollback_finishes_the_first_and_never_flips_forward(step):
    node = Node(OLD, THIRD)
    node.run(node.plan(going_back="asked"), until=step)
    node.run(node.plan(going_back="asked"))
    assert node.is_settled_on(OLD)
    again = node.plan(going_back="asked")
    assert (again.texts, codes(again.warnings)) == ([], ["no_previous_driver"])


def test_an_automatic_rollback_leaves_a_committed_driver_and_returns_to_it_from_a_failed_rollback():
    node = Node(OLD, NEW)
    assert node.plan(going_back="automatic").texts == []
    node.run(node.plan(going_back="asked"), until="reboot")
    node.run(node.plan(going_back="automatic"))
    assert node.is_settled_on(NEW)


def test_module_options_go_back_too_and_need_no_reboot_if_they_were_never_loaded():
    node = Node(OLD)
    node.run(node.plan(gpu_driver_module_options=OPTIONS), until="packages")
    assert "reload" in node.plan(gpu_driver_module_options=OPTIONS).actions
    undone = node.plan(going_back="automatic", gpu_driver_module_options=OPTIONS)
    assert (undone.actions["remove"], undone.disruption) == ([paths.MODULE_OPTIONS], "none")
    node.run(node.plan(gpu_driver_module_options=OPTIONS))
    assert codes(node.plan(going_back="asked", gpu_allow_reboot=False).blockers) == ["reboot_needed"]


@pytest.mark.parametrize("answer", [{"unobtainable": ["libnvidia-compute-580"]}, {"foreign": ["libcuda1:i386"]}])
def test_a_way_back_that_cannot_be_had_blocks_unless_it_is_waived(answer):
    node = Node(OLD).as_released()
    assert codes(node.plan(answer=answer, gpu_driver_version=NEW).blockers) == ["no_way_back"]
    work = node.plan(answer=answer, gpu_driver_version=NEW, gpu_driver_require_way_back=False)
    late = ["builds_when_drained"] * ("foreign" in answer)
    assert (work.blockers, codes(work.warnings), "way_back" in work.actions) == ([], ["no_way_back", *late], False)


def test_a_half_installed_driver_of_the_first_release_is_no_way_back():
    node = Node(OLD)
    node.run(node.plan(gpu_driver_version=NEW), until="half")
    work = node.as_released().plan(gpu_driver_version=THIRD)
    assert (codes(work.warnings), "way_back" in work.actions) == (["no_way_back"], False)


def test_too_little_room_blocks():
    room = {"path": "/usr", "needed": 900 * 2**20 + 1, "free": 2**27}
    (blocker,) = Node(OLD).plan(answer={"shortages": [room]}, gpu_driver_version=NEW).blockers
    assert "about 901 MiB on the file system of /usr, which has 128 MiB free" in blocker.message


@pytest.mark.parametrize(
    ("versions", "damage", "phrase"),
    [
        ((), lambda node: None, "No earlier driver"),
        ((OLD,), lambda node: None, "No earlier driver"),
        ((OLD, NEW), lambda node: node.facts["packages"]["stored"].clear(), "lacks the files of libnvidia-compute-580"),
        ((OLD, NEW), lambda node: node.facts["kernel"]["with_headers"].clear(), f"no module for kernel {KERNEL}"),
        ((OLD, NEW), lambda node: node.files.update({paths.PROGRESS: "{"}), "is damaged"),
        ((OLD, NEW), lambda node: node.files.update({paths.PROGRESS: '{"format": 2}'}), "from a newer release"),
    ],
)
def test_what_blocks_a_rollback(versions, damage, phrase):
    node = Node(*versions)
    damage(node)
    with pytest.raises(Blocked, match=phrase):
        node.plan(going_back="asked")


def test_a_rollback_does_not_take_another_package_along():
    (blocker,) = Node(OLD, THIRD).plan(going_back="asked", answer={"removals": ["site-monitor"]}).blockers
    assert "It would remove site-monitor." in blocker.message


def test_a_toolkit_is_downloaded_beforehand_when_it_changes():
    def actions(facts):
        settings = read_settings(gpu_toolkit_version="1.20.0")
        request = toolkit.plan_for_host(facts, settings, None)[0].package_request
        return toolkit.plan_for_host(facts, settings, example_packages.answer(request))[0].actions

    assert "download" not in actions(bare_host("a"))
    older = {paths.RECORD.format("toolkit"): records.Record("1.19.1", {}).text()}
    assert "libnvidia-container1=1.20.0-1" in actions(bare_host("a", files=older))["download"]["packages"]


@pytest.mark.parametrize("earlier", [(), (OLD,)], ids=["installation", "upgrade"])
def test_a_run_that_only_verifies_again_changes_no_file(earlier):
    node = Node(*earlier)
    node.run(node.plan(gpu_driver_version=NEW), until="reboot")
    before, work = dict(node.files), node.plan(gpu_driver_version=NEW)
    node.run(work, until="reboot")
    assert (len(work.texts), node.files) == (1, before)
    node.run(work)
    assert node.is_settled_on(NEW)
