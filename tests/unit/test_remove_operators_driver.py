"""The operator's driver pod unloads its module when it ends, and the removal's summary must say so."""

import pytest
from ansible_collections.gpufleet.nvidia.plugins.plugin_utils._model.node_plan import NodePlan
from ansible_collections.gpufleet.nvidia.plugins.plugin_utils._planner.lifecycle import Outcome, State
from ansible_collections.gpufleet.nvidia.plugins.plugin_utils._planner.remove import host, report
from ansible_collections.gpufleet.nvidia.plugins.plugin_utils._planner.remove.fleet import Departure, Removal

from tools.example_facts import bare_host, read_settings, working_driver

NOTHING_OF_OURS = dict.fromkeys(["has_state", "initramfs_pending", "reboot_pending"], False) | {
    **{key: [] for key in ("originals", "gpu_users", "generated", "ours", "removable")},
    "rpm_keys": {},
}


@pytest.mark.parametrize(
    ("from_operator", "leaves", "after"),
    [(True, True, "-"), (True, False, "driver 580.1"), (False, True, "driver 580.1")],
)
def test_the_operators_driver_goes_when_its_node_leaves_the_release(from_operator, leaves, after):
    facts = bare_host("a", driver=working_driver() | {"from_operator": from_operator})
    node = NodePlan("a", "a", found_driver="580.1")
    node.include("remove", host.plan(facts, NOTHING_OF_OURS, read_settings()))
    removal = Removal(departures={"a": Departure(leaves_release=leaves)})
    text = report.summary([node], removal, {"a": Outcome(State.DONE.value)}, "", is_check=False)
    assert f"a driver 580.1 {after} nothing" in " ".join(text.split())
