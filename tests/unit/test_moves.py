import json

import pytest
from ansible_collections.gpufleet.nvidia.plugins.module_utils._kube.api.errors import ClusterError
from ansible_collections.gpufleet.nvidia.plugins.module_utils._kube.gpu_stack import move as node_move
from ansible_collections.gpufleet.nvidia.plugins.module_utils._kube.nodes import progress
from ansible_collections.gpufleet.nvidia.plugins.module_utils._node import paths
from ansible_collections.gpufleet.nvidia.plugins.module_utils._shared.steps import texts
from ansible_collections.gpufleet.nvidia.plugins.plugin_utils._components.gpu_operator import plan as operator
from ansible_collections.gpufleet.nvidia.plugins.plugin_utils._components.move_record import Move
from ansible_collections.gpufleet.nvidia.plugins.plugin_utils._components.unread import Asked
from ansible_collections.gpufleet.nvidia.plugins.plugin_utils._host.driver import modprobe
from ansible_collections.gpufleet.nvidia.plugins.plugin_utils._model.findings import Blocked
from ansible_collections.gpufleet.nvidia.plugins.plugin_utils._model.node_marks import DEPLOY_LABELS
from ansible_collections.gpufleet.nvidia.plugins.plugin_utils._planner import rollout
from ansible_collections.gpufleet.nvidia.plugins.plugin_utils._planner.moves import labels as move_labels
from ansible_collections.gpufleet.nvidia.plugins.plugin_utils._planner.moves import plan as moves

from tools.example_facts import bare_host, cluster, cluster_node, plan_host, read_settings, working_driver

DRIVER, TOOLKIT = DEPLOY_LABELS.values()
OLD, PACKAGE = "580.126.20", "nvidia-dkms-open"
GPU = {"feature.node.kubernetes.io/pci-10de.present": "true"}
IN, OUT = (GPU | dict.fromkeys((DRIVER, TOOLKIT), value) for value in ("true", "false"))
OPERATORS = {"loaded": {"version": "595.91.07", "kernel_module": "open"}, "from_operator": True}
STATE = {
    **dict.fromkeys(("initramfs_pending", "reboot_pending"), False),
    **{key: [] for key in ("originals", "gpu_users", "generated")},
    **{"has_state": True, "ours": [PACKAGE], "removable": [PACKAGE], "rpm_keys": {}},
}


def ours(found=None, options=None, **changes):
    record = {"format": 1, "version": OLD, "kernel_module": "open", "packages": {PACKAGE: OLD}, "found": found or {}}
    files = {paths.RECORD.format("driver"): json.dumps(record), paths.NOUVEAU_BLOCK: modprobe.NOUVEAU_BLOCK}
    return bare_host(
        "a",
        driver=working_driver(OLD) | {"initramfs": "current"},
        files=files | {paths.MODULE_OPTIONS: options},
        packages={"installed": {PACKAGE: {"version": OLD, "held": True, "configured": True}}},
        **changes,
    )


def operators():
    return bare_host("a", driver=OPERATORS, toolkit={"from_operator": True})


def served(name="a", **changes):
    return cluster_node(name, labels=IN, operands=["driver", "toolkit"], allocatable=1, **changes)


def opted_out(name="a", **changes):
    return cluster_node(name, labels=OUT, allocatable=1, **changes)


def moving(record, name="a"):
    text = record if isinstance(record, str) else record.text()
    return cluster_node(name, labels=OUT, annotations={node_move.RECORD: text})


def fleet(*nodes, is_on=True, cdi=False):
    policy = {"name": "p", "release": "gpu-operator", "namespace": "gpu-operator", "pools": False, "cdi": cdi}
    return cluster(*nodes, policy=policy | {"driver": is_on, "toolkit": is_on, "driver_version": None})


def host(facts, found, asked, state=None, answer=None, **variables):
    def planner(settings, facts, seen):
        return plan_host(facts, settings, seen, driver=answer or {})

    settings = read_settings(**{"gpu_driver_source": asked, "gpu_allow_reboot": True} | variables)
    return moves.Host(settings, facts, found, found["nodes"]["a"], planner, lambda: STATE | (state or {}))


def plan(facts, node, asked, may_move=True, **more):
    return moves.plan(host(facts, fleet(node), asked, **more), may_move)


def desired(facts, found, asked, left_out=None, **variables):
    about = host(facts, found, asked, **variables)
    nodes = [moves.plan(about, True)]
    result = operator.plan(about.settings, found, nodes, left_out or {})
    move_labels.hold_back(result, found, nodes)
    return result


def codes(found):
    return [blocker.code for blocker in found.blockers]


def node_labels(found):
    return {target: labels for target, labels in found.labels.items() if target.startswith("nodes/")}


@pytest.mark.parametrize(
    ("facts", "node", "asked", "may_move", "blockers"),
    [
        (operators(), served(), "auto", True, []),
        (ours(), opted_out(), "auto", True, []),
        (operators(), served(), "operator", True, []),
        (ours(), opted_out(), "host", True, []),
        (operators(), served(), "preinstalled", True, ["driver_conflict"]),
        (operators(), served(), "host", False, ["driver_conflict"]),
        (ours(), opted_out(), "operator", False, ["driver_conflict"]),
        (bare_host("a", driver=working_driver()), opted_out(), "operator", True, ["driver_conflict"]),
        (bare_host("a", driver=working_driver() | OPERATORS), served(), "host", True, ["driver_conflict"]),
    ],
)
def test_what_does_not_move(facts, node, asked, may_move, blockers):
    planned = plan(facts, node, asked, may_move)
    assert (planned.move, planned.after_chart, codes(planned)) == (None, None, blockers)


def test_a_move_to_the_host_is_planned_for_the_host_that_the_operator_has_left():
    planned = plan(operators(), served(), "host")
    assert (planned.move.to, planned.move.parts, codes(planned)) == ("host", ["driver", "toolkit"], [])
    assert (planned.driver["source"], planned.toolkit["source"], planned.found_driver) == ("host", "host", "595.91.07")
    assert all(planned.work[part].texts for part in ("driver", "toolkit", "runtime"))
    assert "download" in planned.work["driver"].actions


def test_a_move_to_the_operator_changes_nothing_before_the_cluster():
    planned = plan(ours(), opted_out(), "operator")
    assert (codes(planned), planned.driver["source"], planned.found_driver) == ([], "operator", OLD)
    assert f"remove driver {OLD} (1 packages): {PACKAGE}" in texts(planned.after_chart.steps)
    assert paths.NOUVEAU_BLOCK not in " ".join(texts(planned.after_chart.steps))
    order = rollout.plan([planned], fleet(opted_out()), 1)
    assert (order.at_once, order.before_chart.hosts, order.after_chart.hosts, planned.disruption) == (
        [],
        [],
        ["a"],
        "reboot",
    )


@pytest.mark.parametrize(("facts", "node", "to"), [(operators(), served(), "host"), (ours(), opted_out(), "operator")])
def test_a_move_needs_a_reboot(facts, node, to):
    assert codes(plan(facts, node, to, gpu_allow_reboot=False)) == ["reboot_needed"]


@pytest.mark.parametrize(
    ("facts", "more", "code"),
    [
        (ours(found={PACKAGE: "550.90.07"}), {}, "driver_conflict"),
        (ours(), {"state": {"removable": []}}, "driver_conflict"),
        (ours(secure_boot=True), {}, "secure_boot"),
        (ours(), {"answer": {"removals": ["slurm"]}}, "no_way_back"),
    ],
)
def test_what_keeps_a_node_from_the_operator(facts, more, code):
    assert codes(plan(facts, opted_out(), "operator", **more)) == [code]


def test_the_way_back_can_be_waived():
    more = {"answer": {"removals": ["slurm"]}, "gpu_driver_require_way_back": False}
    planned = plan(ours(), opted_out(), "operator", **more)
    assert (codes(planned), [found.code for found in planned.warnings]) == ([], ["no_way_back"])


def test_going_back_installs_what_the_host_had_whatever_is_asked_now():
    options = {"nvidia": {"NVreg_RegistryDwords": "A=1;B=2", "NVreg_EnableGpuFirmware": "0"}}
    facts = ours(options=modprobe.options_text(options, is_debian=True))
    move = Move.from_text(plan(facts, opted_out(), "operator").after_chart.record)
    about = host(bare_host("a"), fleet(served()), "operator", gpu_driver_version="595.91.07")
    back = moves.plan_stage(about, move, "host")
    assert (codes(back), back.driver["version"], back.toolkit["source"]) == ([], OLD, "host")
    assert move.host_settings(about.settings).driver_module_options == options


def test_a_toolkit_that_was_the_operators_stays_so_in_both_directions():
    node = cluster_node("a", labels=OUT | {TOOLKIT: "true"}, operands=["toolkit"])
    change = plan(ours(), node, "operator").after_chart
    back = moves.plan_stage(host(bare_host("a"), fleet(node), "operator"), Move.from_text(change.record), "host")
    assert (change.parts, back.toolkit["source"]) == (["driver"], "operator")


def test_a_handler_that_the_operators_toolkit_left_behind_fails_the_move():
    binary = "/usr/local/nvidia/toolkit/nvidia-container-runtime"
    handler = {"type": "io.containerd.runc.v2", "binary": binary, "systemd_cgroup": False}
    facts = bare_host("a", containerd={"live": {"handlers": {"nvidia": handler}}})
    assert codes(moves.plan_stage(host(facts, fleet(served()), "host"), Move("host"), "host")) == ["runtime_config"]


@pytest.mark.parametrize("begun", ["host", "operator"])
@pytest.mark.parametrize("asked", ["host", "operator"])
@pytest.mark.parametrize(
    "facts", [operators(), bare_host("a", driver={"loaded": OPERATORS["loaded"]}), bare_host("a"), ours()]
)
def test_a_move_that_was_cut_off_is_finished_or_turned_back(facts, asked, begun):
    move = Move(begun, way_back={"gpu_driver_version": OLD} if begun == "operator" else {})
    planned = plan(facts, moving(move), asked)
    assert codes(planned) == []
    assert planned.moves_to(asked).record == Move(asked, way_back=move.way_back).text()


@pytest.mark.parametrize("begun", ["operator", "host"])
def test_a_node_that_turns_back_gets_its_old_version_unless_another_is_asked(begun):
    node = moving(Move(begun, way_back={"gpu_driver_version": OLD}))
    assert plan(bare_host("a"), node, "host").driver["version"] == OLD
    assert plan(bare_host("a"), node, "host", gpu_driver_version="580.178.04").driver["version"] == "580.178.04"


def test_a_moved_node_that_was_not_given_back_keeps_its_new_toolkit():
    node = opted_out(operands=["driver", "toolkit"], annotations={progress.ANNOTATION: "{}"})
    planned = plan(ours(), node, "host")
    assert (codes(planned), planned.move, planned.toolkit["source"]) == ([], None, "host")


def test_auto_does_not_guess_where_a_cut_off_move_should_end():
    assert codes(plan(bare_host("a"), moving(Move("operator")), "auto")) == ["move_unfinished"]


@pytest.mark.parametrize(
    "text",
    ["{", "[]", '{"format": 2}', *(m.text() for m in (Move("x"), Move("host", way_back={"gpu_x": 1})))],
)
def test_a_record_that_cannot_be_read(text):
    with pytest.raises(Blocked) as raised:
        plan(ours(), moving(text), "host")
    assert raised.value.findings[0].code == "record_unreadable"


@pytest.mark.parametrize(("labels", "planned"), [(OUT, {}), (IN, {"nodes/a": {DRIVER: "false", TOOLKIT: "false"}})])
def test_a_node_stays_opted_out_while_the_chart_gets_its_driver(labels, planned):
    found = desired(ours(), fleet(cluster_node("a", labels=labels, allocatable=1), is_on=False), "operator")
    assert (found.computed_values["driver"]["enabled"], node_labels(found)) == (True, planned)
    assert [step for step in texts(found.steps) if step.startswith("set ")] == [
        f"set {label}=false on a" for label in planned.get("nodes/a", ())
    ]


def test_a_node_outside_the_run_is_not_handed_to_the_operator():
    found = fleet(opted_out(), cluster_node("b", labels=IN, allocatable=1), is_on=False)
    labels = node_labels(desired(ours(), found, "operator", {"b": Asked("operator")}))
    assert labels == {"nodes/b": {DRIVER: "false", TOOLKIT: "false"}}


@pytest.mark.parametrize(
    ("other", "is_enabled"), [(opted_out("b"), False), (served("b"), True), (moving(Move("host"), "b"), True)]
)
def test_the_charts_driver_stays_as_it_is_until_the_last_node_has_moved(other, is_enabled):
    found = desired(operators(), fleet(served(), other), "host", {"b": Asked("host", OLD)}, gpu_driver_version=OLD)
    assert (found.computed_values["driver"], node_labels(found)) == ({"enabled": is_enabled}, {})


@pytest.mark.parametrize(
    ("facts", "nodes", "asked", "blockers"),
    [
        (ours(), [opted_out()], "operator", ["cdi_unsupported"]),
        (operators(), [served(), served("b")], "host", ["cdi_unsupported"]),
        (operators(), [served()], "host", []),
    ],
)
def test_cdi_in_a_fleet_that_is_half_moved(facts, nodes, asked, blockers):
    assert codes(desired(facts, fleet(*nodes, cdi=True), asked)) == blockers
    accepted = {"cdi": {"enabled": False}}
    assert codes(desired(facts, fleet(*nodes, cdi=True), asked, gpu_operator_values=accepted)) == []


def test_a_terminating_toolkit_pod_is_waited_for():
    class Api:
        def items(self, _path, **_query):
            labels = {"app": "nvidia-container-toolkit-daemonset"}
            return [{"metadata": {"namespace": "n", "name": "p", "labels": labels, "deletionTimestamp": "now"}}]

    node_move.wait_until_left(Api(), "a", [DRIVER], timeout=-1)
    with pytest.raises(ClusterError, match=r"had not left a .* n/p"):
        node_move.wait_until_left(Api(), "a", [DRIVER, TOOLKIT], timeout=-1)
