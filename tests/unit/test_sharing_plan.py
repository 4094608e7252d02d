import json
from dataclasses import asdict

import pytest
import yaml
from ansible_collections.gpufleet.nvidia.plugins.module_utils._kube.gpu_stack import mig, sharing_configs
from ansible_collections.gpufleet.nvidia.plugins.module_utils._kube.nodes import progress
from ansible_collections.gpufleet.nvidia.plugins.module_utils._shared.steps import worst
from ansible_collections.gpufleet.nvidia.plugins.plugin_utils._components import gpu
from ansible_collections.gpufleet.nvidia.plugins.plugin_utils._components.gpu_operator import plan as operator
from ansible_collections.gpufleet.nvidia.plugins.plugin_utils._components.release_spec import DEVICE_PLUGIN
from ansible_collections.gpufleet.nvidia.plugins.plugin_utils._components.sharing import host, review, slicing
from ansible_collections.gpufleet.nvidia.plugins.plugin_utils._model.findings import Blocked
from ansible_collections.gpufleet.nvidia.plugins.plugin_utils._model.node_plan import NodePlan, OwnerChange
from support.planning import gpu_release, render_plugin

from tools.example_facts import cluster, cluster_node, read_settings

LABEL, GPU = "nvidia.com/device-plugin.config", "nvidia.com/gpu"
SITE = ["driver", "toolkit", "runtime", "cluster"]
H100, A100, T4 = "2330", "20b0", "1eb8"
MIXED = {"mig": {"strategy": "mixed"}}
SMALL = {mig.PROFILE: "all-1g.10gb", mig.STATE: "success"}
THEIRS = "version: v1\nsharing: {timeSlicing: {resources: [{name: nvidia.com/gpu, replicas: 3}]}}"
LAYOUTS = """version: v1
mig-configs:
  all-disabled: [{devices: all, mig-enabled: false}]
  half:
    - {devices: [0], mig-enabled: false}
    - {devices: [1], device-filter: "0x233010DE", mig-enabled: true, mig-devices: {1g.10gb+me: 1, 3g.40gb: 1}}
"""
POLICY = {"name": "p", "release": "gpu-operator", "namespace": "gpu-operator", "driver_version": None}
POLICY |= dict.fromkeys(("pools", "cdi", "driver", "toolkit"), False)


def custom(layouts):
    return {"migManager": {"config": {"create": True, "name": "own", "data": {"config.yaml": layouts}}}}


CUSTOM = custom(LAYOUTS)


class Case:
    """The node a is in the run, and b is not."""

    def __init__(self, profile=None, replicas=None, values=None, gpus=(H100, H100), **more):
        given = {"gpu_sharing_mig_profile": profile, "gpu_sharing_replicas": replicas, "gpu_operator_values": values}
        given |= {name: value for name, value in more.items() if name.startswith("gpu_")}
        self.settings = settings = read_settings(**{name: value for name, value in given.items() if value})
        live = cluster_node("a", labels=more.get("labels", {}), annotations=more.get("annotations", {}))
        self.cluster = found = cluster(live, cluster_node("b", labels=more.get("other", {})), **more.get("live", {}))
        self.node = node = NodePlan("a", "a", gpus=list(gpus), sharing=asdict(settings.sharing), **more.get("node", {}))
        node.driver["source"] = node.toolkit["source"] = "host"
        host.plan(node, settings, found, more.get("scope", SITE))
        self.desired = operator.plan(settings, found, [node], {})
        maps = [f"ConfigMap/{name}" for name in more.get("rendered", ["own"])]
        preview = {"objects": [{"kind": "ClusterPolicy", "spec": values or {}}], "without_spec": maps}
        verdict = review.judge(settings, found, [node], preview, more.get("release", (26, 7, 0)))
        self.blockers = [f"{one.message} {one.fix}" for one in node.blockers + self.desired.blockers + verdict.blockers]
        self.warnings = [one.code for one in node.warnings + self.desired.warnings + verdict.warnings]
        self.config = self.desired.values(settings).get("devicePlugin", {}).get("config")


def with_map(name, data, values=None):
    return {"sharing": {"values": values or {}, "maps": {name: sharing_configs.summary(data)}}}


@pytest.mark.parametrize(
    ("given", "expected"),
    [
        ({}, 2),
        ({"replicas": 4}, 8),
        ({"profile": "all-1g.10gb"}, 14),
        ({"profile": "all-1g.10gb", "gpus": [A100], "gpu_allow_reboot": True}, 4),
        ({"profile": "all-1g.10gb", "replicas": 2}, 28),
        ({"profile": "all-1g.10gb", "gpu_verify_allocatable": 5}, 5),
        ({"profile": "all-3g.40gb", "values": MIXED}, {"nvidia.com/mig-3g.40gb": 4}),
        ({"profile": "all-3g.40gb", "values": MIXED, "node": {"platform": "okd"}}, {"nvidia.com/mig-3g.40gb": None}),
        (
            {"profile": "half", "replicas": 2, "values": MIXED | CUSTOM},
            {GPU: 2, "nvidia.com/mig-1g.10gb.me": 1, "nvidia.com/mig-3g.40gb": 1},
        ),
        ({"labels": SMALL | {LABEL: "gpufleet-shared-2"}}, 28),
        ({"labels": SMALL | {mig.STATE: "failed"}}, None),
        ({"labels": SMALL, "profile": "all-disabled"}, 2),
        ({"labels": SMALL, "live": with_map("x", {}, MIXED), "scope": ["verify"]}, {"nvidia.com/mig-1g.10gb": 14}),
        ({"labels": SMALL, "live": with_map("x", {}, MIXED)}, 14),
        ({"labels": SMALL, "live": with_map("x", {}, MIXED), "scope": SITE[:3]}, 14),
        ({"labels": {LABEL: "unknown"}}, None),
        (
            {
                "values": {
                    "devicePlugin": {"config": {"create": True, "name": "m", "default": "t", "data": {"t": THEIRS}}}
                }
            },
            6,
        ),
    ],
)
def test_what_verification_expects(given, expected):
    case = Case(**given)
    assert (case.node.allocatable, case.blockers) == (expected, [])


@pytest.mark.parametrize(
    ("given", "said"),
    [
        ({"gpus": [T4]}, "no MIG (device id 1eb8)"),
        ({"gpus": [T4, H100]}, "1eb8 has no MIG"),
        ({"gpus": [], "labels": {"nvidia.com/mig.capable": "false"}}, "have no MIG"),
        ({"profile": "all-1g.5gb"}, "one of all-1g.10gb, all-1g.10gb.me, all-1g.20gb"),
        ({"profile": "all-1g.23gb", "gpus": ["2901"], "release": (24, 9, 2)}, "v25.3.0 or later"),
        ({"profile": "all-1g.35gb", "gpus": ["233b"], "release": (25, 10, 1)}, "v26.3.0 or later"),
        ({"profile": "all-enabled"}, "that makes MIG devices"),
        ({"profile": "all-balanced"}, "Set mig.strategy to mixed"),
        ({"values": {"mig": {"strategy": "none"}}}, "under the MIG strategy none"),
        ({"values": {"migManager": {"enabled": False}}}, "MIG manager, which is off"),
        ({"labels": {"nvidia.com/gpu.deploy.mig-manager": "false"}}, "keeps the MIG manager off"),
        ({"values": CUSTOM}, "own lacks all-1g.10gb. It has all-disabled, half."),
        (
            {"profile": "half", "values": MIXED | custom(LAYOUTS.replace("all-", "no-"))},
            "all-disabled, which is restored",
        ),
        ({"profile": "half", "values": MIXED | CUSTOM, "rendered": []}, "Nothing would make the ConfigMap own"),
        ({"node": {"platform": "talos"}, "values": {"migManager": {"version": "v0.15.0"}}}, "waits for systemd"),
        ({"node": {"platform": "talos"}, "values": {"migManager": {"version": "v0.13.0-ubi9"}}}, "waits for systemd"),
        ({"values": MIXED, "replicas": 2}, "leaves none"),
        ({"gpus": [A100]}, "gpu_allow_reboot=true"),
        ({"node": {"move": OwnerChange("operator", [], "{}", [])}}, "in one run"),
        ({"annotations": {mig.RECORD: '{"format": 2, "previous": "x"}'}}, "newer release"),
    ],
)
def test_a_profile_that_cannot_work_is_blocked(given, said):
    (blocker,) = Case(**{"profile": "all-1g.10gb"} | given).blockers
    assert said in blocker


def test_the_standalone_plugin_has_no_mig():
    case = Case("all-1g.10gb")
    desired = gpu_release(component=DEVICE_PLUGIN)
    found = gpu.foresee(case.settings, case.cluster, [case.node], desired, render_plugin({}))
    assert "without a MIG manager" in found.blockers[0].message


@pytest.mark.parametrize(
    ("given", "hook"),
    [
        ({}, ("drain", "all-disabled", False)),
        ({"gpus": [A100]}, ("reboot", "all-disabled", True)),
        ({"gpus": [A100], "labels": SMALL | {mig.PROFILE: "all-1g.5gb"}}, ("drain", "all-1g.5gb", False)),
        ({"gpus": [A100], "node": {"platform": "talos"}}, ("drain", "all-disabled", False)),
        (
            {"values": {"migManager": {"env": [{"name": "WITH_REBOOT", "value": "true"}]}}},
            ("reboot", "all-disabled", False),
        ),
        ({"labels": SMALL | {mig.STATE: "failed"}}, ("drain", "all-disabled", False)),
        (
            {"labels": SMALL, "annotations": {mig.RECORD: '{"format": 1, "previous": "all-3g.40gb"}'}},
            ("drain", "all-3g.40gb", False),
        ),
        (
            {"labels": SMALL, "profile": None, "annotations": {mig.RECORD: '{"format": 1, "previous": "x"}'}},
            ("drain", "x", False),
        ),
        (
            {"labels": SMALL, "node": {"platform": "okd"}, "annotations": {progress.ANNOTATION: "{}"}},
            ("drain", "all-1g.10gb", False),
        ),
        ({"labels": SMALL, "annotations": {progress.ANNOTATION: "{}"}}, None),
        ({"labels": SMALL}, None),
        ({"labels": SMALL, "profile": None}, None),
        ({"profile": "all-disabled", "gpus": [T4]}, None),
        ({"scope": ["verify"]}, None),
    ],
)
def test_the_hook(given, hook):
    change = Case(**{"profile": "all-1g.10gb", "gpu_allow_reboot": True} | given).node.after_chart
    disruption = change and worst(*(step.disruption for step in change.steps))
    assert (change and (disruption, change.previous, change.may_reboot)) == hook


def test_what_cannot_be_checked_or_done_is_said():
    assert Case("all-1g.10gb", gpus=["2339"]).warnings == ["mig_unchecked"]
    assert Case("all-1g.10gb", scope=["cluster"]).warnings == ["options_ignored"]


def test_talos_may_try_another_manager():
    case = Case("all-1g.10gb", values={"migManager": {"version": "v0.16.0"}}, node={"platform": "talos"})
    assert (case.blockers, case.warnings) == ([], ["mig_unchecked"])


def test_the_name_that_the_crd_fills_in_is_the_default_config():
    live = with_map("x", {}, {"migManager": {"config": {"name": "default-mig-parted-config"}}})
    case = Case("all-1g.10gb", live=live | {"olm": {"is_installed": True}})
    assert (case.blockers, case.node.allocatable) == ([], 14)


def test_a_layout_in_use_cannot_change_under_its_name():
    in_use = {mig.PROFILE: "half", mig.STATE: "success"}
    live = with_map("own", {"config.yaml": LAYOUTS}, MIXED | {"migManager": {"config": {"name": "own"}}})
    given = {"labels": in_use, "other": in_use, "live": live | {"policy": POLICY}}
    case = Case(values=MIXED | custom(LAYOUTS.replace("3g.40gb", "4g.40gb")), **given)
    assert "would be applied without a drain" in case.blockers[0]
    assert case.warnings == ["mig_unchecked"]
    case = Case(values=MIXED | custom(LAYOUTS + "  other: []"), **given)
    assert (case.blockers, case.warnings) == ([], [])


def test_a_strategy_that_the_old_profile_cannot_have_leaves_no_way_back():
    assert Case("all-1g.10gb", labels=SMALL | {mig.PROFILE: "all-balanced"}).warnings == ["no_way_back"]


def test_going_back_expects_the_old_profile_with_the_new_replicas():
    assert Case("all-1g.10gb", 3).node.after_chart.previous_allocatable == 6


def test_no_sharing_adds_nothing():
    for case in (Case(), Case(replicas=1)):
        assert (case.config, case.desired.labels_after) == (None, {})


def test_the_configs_of_other_nodes_of_earlier_runs_and_of_the_user_stay():
    own = {"devicePlugin": {"config": {"create": True, "name": "m", "data": {"t": THEIRS}}}}
    live = with_map("m", {"gpufleet-shared-9": slicing.config_text(9)})
    case = Case(None, 4, own, other={LABEL: "gpufleet-shared-2"}, labels={LABEL: "t"}, live=live)
    assert (case.config["name"], set(case.config["data"])) == ("m", {"t", *(f"gpufleet-shared-{n}" for n in (2, 4, 9))})
    shared = yaml.safe_load(case.config["data"]["gpufleet-shared-4"])["sharing"]
    assert shared == {"timeSlicing": {"resources": [{"name": GPU, "replicas": 4}]}}
    assert case.desired.labels_after == {"nodes/a": {LABEL: "gpufleet-shared-4"}}
    assert (case.node.after_chart, case.warnings, case.blockers) == (None, ["options_ignored"], [])


def test_one_replica_removes_our_label_or_overrides_a_sharing_default():
    assert Case(None, 1, labels={LABEL: "gpufleet-shared-4"}).desired.labels_after == {"nodes/a": {LABEL: None}}
    own = {"devicePlugin": {"config": {"create": True, "name": "m", "default": "t", "data": {"t": THEIRS}}}}
    case = Case(None, 1, own)
    assert (json.loads(case.config["data"]["gpufleet-shared-1"]), case.node.allocatable) == ({"version": "v1"}, 2)


def test_a_config_map_that_the_chart_does_not_make_must_have_the_config():
    own = {"devicePlugin": {"config": {"name": "m"}}}
    assert "gpu-operator/m is your own, and lacks gpufleet-shared-4" in Case(None, 4, own).blockers[0]
    case = Case(None, 4, own, live=with_map("m", {"gpufleet-shared-4": slicing.config_text(4)}))
    assert (case.blockers, case.config) == ([], {"name": "m"})
    assert "kubectl create configmap" in Case(None, 4, live={"olm": {"is_installed": True}}).blockers[0]
    assert "config.create" in Case(None, 4, {"devicePlugin": {"config": {"create": False}}}).blockers[0]


@pytest.mark.parametrize(
    ("own", "default"), [({}, None), ({"t": THEIRS}, "t"), ({"default": THEIRS, "u": THEIRS}, "default")]
)
def test_the_standalone_plugins_other_nodes_keep_their_config(own, default):
    case, desired = (
        Case(None, 4, gpu_device_plugin_values={"config": {"map": own}}),
        gpu_release(component=DEVICE_PLUGIN),
    )
    slicing.plan(desired, case.settings, case.cluster, [case.node])
    config = desired.values(case.settings)["config"]
    assert set(config["map"]) == {"gpufleet-shared-4", *own}
    assert (config.get("default"), config["fallbackStrategies"]) == (default, ["empty"])


@pytest.mark.parametrize("text", ["[", "version: v1\nsharing: 3", "version: v1\nsharing: {mps: {resources: [1]}}", 7])
def test_a_broken_config_promises_no_sharing(text):
    assert sharing_configs.summary({"c": text})["replicas"].get("c") in (None, 1)


@pytest.mark.parametrize("given", [{"gpu_sharing_mig_profile": "1g.10gb+me"}, {"gpu_sharing_replicas": 1001}])
def test_bad_settings(given):
    with pytest.raises(Blocked, match=next(iter(given))):
        read_settings(**given)
