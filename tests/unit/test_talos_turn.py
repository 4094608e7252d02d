from dataclasses import asdict
from types import SimpleNamespace

import pytest
from ansible_collections.gpufleet.nvidia.plugins.module_utils._kube.nodes import progress
from ansible_collections.gpufleet.nvidia.plugins.plugin_utils._model.findings import Finding
from ansible_collections.gpufleet.nvidia.plugins.plugin_utils._model.node_plan import NodePlan
from ansible_collections.gpufleet.nvidia.plugins.plugin_utils._planner.drain import talos
from ansible_collections.gpufleet.nvidia.plugins.plugin_utils._workflows.apply import talos_turn

from tools.example_facts import cluster, cluster_node, read_settings


def test_upgrades_and_unfinished_nodes_get_an_order():
    plans = [NodePlan(name, name, drain=asdict(read_settings().drain)) for name in ("up", "cut", "done")]
    for plan in plans:
        plan.work["talos"]["talosctl"] = {}
    plans[0].disruption, plans[0].blockers = "reboot", [Finding("node_busy", "", "")]
    cut = cluster_node("cut", annotations={progress.ANNOTATION: progress.Progress("old").text()})
    assert talos.plan(plans, cluster(cluster_node("up"), cut, cluster_node("done"))) == ["up", "cut"]
    assert (plans[0].work["talos"]["order"]["evict"], plans[0].blockers) == ("all", [])
    assert [bool(plan.work["talos"]["steps"]) for plan in plans] == [True, True, False]


@pytest.mark.parametrize(
    ("refused", "problem", "expected"),
    [
        (None, None, "take out upgrade back"),
        ("take", None, "take"),
        ("out", None, "take out back!"),
        (None, "error pulling upgrade image", "take out upgrade back!"),
        (None, "The node has not come back", "take out upgrade hold"),
    ],
)
def test_only_a_node_that_may_be_broken_is_held(refused, problem, expected):
    seen = []

    def upgrade():
        seen.append("upgrade")
        change.changed, change.problem = True, problem

    def move(state, failed=False, **_more):
        seen.append(state + "!" * failed)
        return {"failed": state == refused, "msg": "No.", "is_unfinished": False}

    change = SimpleNamespace(work={}, changed=False, problem=None, run=upgrade)
    talos_turn.run(change, move, lambda: None)
    assert (" ".join(seen), bool(change.problem)) == (expected, bool(refused or problem))
