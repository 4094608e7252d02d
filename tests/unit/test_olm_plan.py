"""Whether the operator comes by OLM, which release, and what the plan then says."""

import json

import pytest
import yaml
from ansible_collections.gpufleet.nvidia.plugins.module_utils._kube.api.errors import ClusterError
from ansible_collections.gpufleet.nvidia.plugins.module_utils._kube.helm import schema
from ansible_collections.gpufleet.nvidia.plugins.module_utils._kube.olm import objects as olm_objects
from ansible_collections.gpufleet.nvidia.plugins.module_utils._kube.olm import values as olm_values
from ansible_collections.gpufleet.nvidia.plugins.plugin_utils._model.findings import Blocked
from support.olm_cluster import CHANNELS, EXAMPLE, NAMESPACE, PACKAGE, Planned, catalog, csv, image, made_by_hand
from support.shared_data import shared

from tools.example_facts import read_settings

DOWN = {"packagemanifests": ClusterError("cluster_error", "The service is unavailable.", status=503)}
NO_OFFER = {"packagemanifests": []}
OFF = {"enabled": False}
# Without the Driver Toolkit, which has tests of its own.
OPERATORS_DRIVER = {
    "gpu_driver_source": "operator",
    "gpu_operator_values": {"operator": {"use_ocp_driver_toolkit": False}},
}
PROXY = [{"name": "HTTPS_PROXY", "value": "http://robot:hunter2@proxy.example"}]


def by_hand(version="26.3.3", policy=None, **subscription):
    return {
        "operatorgroups": [made_by_hand("OperatorGroup", targetNamespaces=[NAMESPACE])],
        "subscriptions": [made_by_hand("Subscription", **{"channel": "stable"} | subscription)],
        "clusterserviceversions": [csv(version)],
        "clusterpolicies": [
            made_by_hand("ClusterPolicy", **EXAMPLE | {"driver": OFF, "toolkit": OFF} | (policy or {}))
        ],
    }


def ours(version="26.3.3", policy=None, mark="1", **subscription):
    pinned = {"installPlanApproval": "Manual", "startingCSV": f"{PACKAGE}.v{version}"}
    objects = by_hand(version, policy, **pinned | subscription)
    for plural in ("operatorgroups", "subscriptions", "clusterpolicies"):
        objects[plural][0]["metadata"]["annotations"] = {olm_objects.MARK: mark}
    return objects


@pytest.fixture(scope="module")
def real_crd():
    text = shared("crds/nvidia.com_clusterpolicies.yaml").read_text()
    return yaml.load(text, getattr(yaml, "CSafeLoader", yaml.SafeLoader))


@pytest.mark.parametrize(
    ("given", "is_olm"),
    [
        ({}, True),
        ({"objects": NO_OFFER}, False),
        ({"live": {"olm": None}}, False),
        ({"gpu_olm_install": "never"}, False),
        ({"gpu_olm_install": "never", "objects": DOWN}, False),
        ({"live": {"installed_version": "v26.3.3"}, "objects": DOWN}, False),
        ({"gpu_operator_chart": "oci://mirror.example/gpu-operator"}, False),
        ({"gpu_operator_chart": "oci://mirror.example/gpu-operator", "gpu_olm_install": "always"}, True),
        ({"gpu_operator_chart": "oci://mirror.example/gpu-operator", "objects": by_hand() | DOWN}, True),
    ],
)
def test_what_is_installed_keeps_its_installer_and_else_a_catalog_wins(given, is_olm):
    planned = Planned(**given)
    assert (planned.is_olm, planned.blockers) == (is_olm, {})


@pytest.mark.parametrize(
    ("given", "code", "said"),
    [
        ({"gpu_olm_install": "always", "objects": NO_OFFER}, "olm_unavailable", "No catalog offers"),
        ({"gpu_olm_channel": "stable", "live": {"olm": None}}, "olm_unavailable", "no OpenShift with OLM"),
        ({"objects": DOWN}, "olm_unavailable", "The service is unavailable"),
        ({"gpu_olm_install": "never", "objects": by_hand()}, "operator_conflict", "installed by OLM"),
        ({"gpu_olm_install": "always", "live": {"installed_version": "v26.3.3"}}, "operator_conflict", "by Helm"),
        ({"gpu_olm_catalog": "mine"}, "olm_unavailable", "one that does: certified-operators"),
        ({"objects": {"packagemanifests": [catalog("a"), catalog("b")]}}, "olm_unavailable", "Several catalogs"),
        ({"gpu_olm_channel": "fast"}, "olm_unavailable", "one of stable, v26.7, v26.3"),
        ({"gpu_operator_version": "v25.3.4"}, "olm_unavailable", "one of v26.7.0, v26.3.3"),
        ({"gpu_operator_version": "v26.7.0", "gpu_olm_channel": "v26.3"}, "olm_unavailable", "in its channel v26.3"),
        ({"gpu_operator_version": "v26.3.2"}, "olm_unavailable", "gpu_operator_version=v26.3.3. Or install it unch"),
        ({"gpu_operator_version": "v26.3.2", "objects": ours()}, "olm_unavailable", "cannot go back"),
        ({"gpu_operator_version": "v26.3.2", "objects": ours("25.3.4")}, "olm_unavailable", "only to the newest"),
        ({"objects": ours(mark="2")}, "record_unreadable", "format 2"),
        ({"nfd": False}, "nfd_missing", "Node Feature Discovery Operator"),
        ({"nfd": False, "gpu_operator_values": {"nfd": {"enabled": True}}}, "nfd_missing", "from OLM brings no"),
        ({"gpu_operator_values": {"cdi": {"enabled": "yes"}}}, "values_invalid", "cdi.enabled must be true or false"),
        ({"gpu_operator_values": {"gfd": "off"}}, "values_invalid", "gfd must be a mapping"),
        ({"gpu_operator_values": {"operator": {"env": [{"value": 1}]}}}, "values_invalid", "must be a string"),
        ({"gpu_operator_values": {"operator": {"tolerations": ["all"]}}}, "values_invalid", "a list of mappings"),
        (OPERATORS_DRIVER | {"gpu_driver_branch": "580"}, "driver_unsuitable", "Set gpu_driver_version"),
        (
            {
                "gpu_driver_source": "operator",
                "gpu_operator_values": {"driver": {"nvidiaDriverCRD": {"enabled": True}}},
            },
            "values_conflict",
            "only the chart creates one",
        ),
    ],
)
def test_blockers(given, code, said):
    assert said in Planned(**given).blockers[code]


@pytest.mark.parametrize(
    ("objects", "said"),
    [
        ({"subscriptions": [made_by_hand("Subscription", "elsewhere")]}, "gpu_operator_namespace=elsewhere"),
        ({"subscriptions": [made_by_hand("Subscription"), made_by_hand("Subscription", "b")]}, "2 Subscriptions"),
        ({"clusterserviceversions": [csv("26.3.3")]}, "has no Subscription"),
        ({"operatorgroups": [made_by_hand("OperatorGroup")]}, "does not name exactly one namespace"),
        ({"operatorgroups": [made_by_hand("OperatorGroup")] * 2}, "2 OperatorGroups"),
        ({"subscriptions": [made_by_hand("Subscription", name="nfd")]}, "nfd in gpu-operator would share"),
    ],
)
def test_what_olm_would_stumble_over(objects, said):
    assert said in Planned(objects).blockers["operator_conflict"]


def test_a_channel_contradicts_never():
    with pytest.raises(Blocked, match="gpu_olm_channel is set, but gpu_olm_install is never"):
        read_settings(gpu_olm_install="never", gpu_olm_channel="stable")


def test_a_first_install_checks_each_image_by_digest():
    planned = Planned({"clusterserviceversions": [csv("26.3.3", reason="Copied")]}, **OPERATORS_DRIVER)
    assert planned.texts == [
        f"create OperatorGroup/{PACKAGE}",
        f"create Subscription/{PACKAGE}",
        f"install {PACKAGE}.v26.7.0 by OLM, from the channel v26.7 of certified-operators",
        "create ClusterPolicy/gpu-cluster-policy",
    ]
    names = ("gpu-operator", "driver", "cloud-native/k8s-driver-manager", "k8s/container-toolkit", "k8s-device-plugin")
    assert planned.images == {image(name, "26.7.0") for name in (*names, "k8s/dcgm-exporter")}
    assert (planned.blockers, planned.warnings) == ({}, {})


def test_every_driver_is_checked_when_the_catalog_does_not_say_which_is_the_default():
    objects = {"packagemanifests": [catalog(names_driver=False)]}
    drivers = {image("driver", branch) for branch in ("a", "b", "26.7.0")}
    assert drivers <= Planned(objects, **OPERATORS_DRIVER).images
    assert not drivers & Planned(objects).images


@pytest.mark.parametrize(
    ("offers", "variables", "chosen"),
    [
        ([catalog(channels=CHANNELS | {"v27.3": ["27.3.0"]}, default="v27.3")], {}, ("v26.7", "26.7.0")),
        ([catalog(channels={"v25.3": ["25.3.4"], "v26.3": ["26.3.3"]}, default="v25.3")], {}, ("v25.3", "25.3.4")),
        ([catalog("other", {"a": ["26.3.0"]}), catalog()], {"gpu_operator_version": "26.3.3"}, ("v26.3", "26.3.3")),
        ([catalog("other", {"a": ["26.3.0"]}), catalog()], {"gpu_olm_catalog": "other"}, ("a", "26.3.0")),
        ([catalog("mirrored")], {"gpu_olm_channel": "stable"}, ("stable", "26.7.0")),
    ],
)
def test_the_channel_and_the_release(offers, variables, chosen):
    target = Planned({"packagemanifests": offers}, **variables).target
    assert (target["channel"], target["bundle"]["version"]) == chosen


def test_a_release_that_the_catalog_does_not_describe_borrows_no_verdict_on_images():
    planned = Planned(gpu_operator_version="v26.3.2", gpu_image_check="warn")
    assert (planned.target["channel"], planned.preview["version"]) == ("v26.3", "v26.3.2")
    assert (planned.images, planned.review.allowed_nodes, list(planned.warnings)) == (set(), None, ["image_unchecked"])


def test_a_version_moves_only_when_asked():
    settled = Planned(ours())
    assert (settled.texts, settled.warnings) == ([], {})
    assert image("gpu-operator", "26.3.3") in settled.images
    assert Planned(ours(), gpu_olm_channel="v26.7").texts == ["update Subscription/theirs (spec.channel)"]
    assert Planned(ours(channel="v26.3"), gpu_operator_version="v26.7.0").texts == [
        "update Subscription/theirs (spec.channel, spec.startingCSV)",
        f"upgrade v26.3.3 to {PACKAGE}.v26.7.0 by OLM, from the channel v26.7 of certified-operators",
    ]
    unfinished = Planned(ours() | {"clusterserviceversions": [csv("26.3.3", "Failed")]})
    assert unfinished.texts == [f"wait for {PACKAGE}.v26.3.3, which is Failed"]


@pytest.mark.parametrize(
    ("running", "said"), [("26.3.3", "moves its driver"), ("26.7.0", "for the change of driver.manager.image")]
)
def test_an_upgrade_says_that_it_restarts_drivers(running, said):
    on_node = {"operands": ["driver", "toolkit"], "driver_image": image("driver", running)}
    objects = ours(policy=EXAMPLE | OPERATORS_DRIVER["gpu_operator_values"])
    upgrade = Planned(objects, on_node=on_node, gpu_operator_version="v26.7.0", **OPERATORS_DRIVER)
    assert said in upgrade.review.restarts["gpu-1"].text
    assert bool(Planned(objects, on_node=on_node, **OPERATORS_DRIVER).review.restarts) == (running != "26.3.3")


def test_drift_is_undone_in_our_objects_and_kept_in_anyone_elses():
    edits = {"policy": {"mig": {"strategy": "mixed"}}, "installPlanApproval": "Automatic"}
    assert Planned(ours(**edits)).texts == [
        "update Subscription/theirs (spec.installPlanApproval)",
        "update ClusterPolicy/theirs (spec.mig)",
    ]
    theirs = Planned(by_hand(**edits))
    assert (theirs.texts, list(theirs.warnings)) == ([], ["olm_automatic"])
    asked = Planned(by_hand(**edits), gpu_operator_version="v26.3.3", gpu_operator_values={"gfd": OFF})
    assert (asked.spec["mig"], asked.spec["gfd"], asked.warnings) == ({"strategy": "mixed"}, OFF, {})
    assert "spec.installPlanApproval" in Planned(by_hand(**edits), gpu_olm_channel="v26.7").texts[0]


def test_an_image_named_in_part_gets_the_rest_from_the_release():
    values = {"toolkit": {"repository": "mirror.example/k8s"}, "gfd": {"image": "mirror.example/gfd:1"}}
    values["operator"] = {
        "use_ocp_driver_toolkit": False,
        "env": [{"name": "VALIDATOR_IMAGE", "value": "a.example/v:1"}],
    }
    planned = Planned(gpu_driver_source="operator", gpu_driver_version="580.95.05", gpu_operator_values=values)
    assert planned.images >= {
        "nvcr.io/nvidia/driver:580.95.05-rhcos4.17",
        image("k8s/container-toolkit", "26.7.0").replace("nvcr.io/nvidia", "mirror.example"),
        "mirror.example/gfd:1",
        "a.example/v:1",
    }


def test_values_with_no_place_are_named():
    values = {
        "operator": {"version": "v26.3.0", "logging": {"level": "debug"}, "cleanupCRD": False},
        "devicePlugin": {"config": {"name": "sharing", "create": True, "data": {"any": "version: v1"}}},
        "extraObjects": [{"kind": "ConfigMap"}],
        "platform": {"openshift": True},
        "drivr": OFF,
    }
    said = Planned(gpu_operator_values=values).blockers["values_conflict"]
    assert said.startswith(
        "Under OLM nothing would act on the values devicePlugin.config.create, devicePlugin.config.data.any, "
        "operator.version, operator.logging.level, extraObjects, drivr.enabled. "
    )


def test_the_operators_tolerations_go_to_the_subscription():
    taint = {"key": "dedicated", "effect": "NoSchedule"}
    values = {"daemonsets": {"tolerations": [{"operator": "Exists"}]}}
    assert "operator.tolerations" in str(Planned(on_node={"taints": [taint]}, gpu_operator_values=values).blockers)
    values["operator"] = values["daemonsets"]
    planned = Planned(ours(), on_node={"taints": [taint]}, gpu_operator_values=values)
    assert (planned.blockers, planned.texts[0]) == ({}, "update Subscription/theirs (spec.config)")


def test_secrets_are_neither_shown_nor_taken_for_drift():
    objects = ours(policy={"gfd": {"enabled": True, "env": PROXY}}, config={"env": PROXY})
    objects["clusterpolicies"][0]["metadata"]["annotations"]["last-applied"] = '{"token": "hunter2"}'
    planned = Planned(
        objects,
        gpu_operator_values={"gfd": {"env": PROXY}, "operator": {"env": PROXY}},
        gpu_registries={"nvcr.io": {"username": "robot", "password": "hunter2"}},
    )
    assert (planned.texts, list(planned.warnings)) == ([], ["pull_secret_unused"])
    assert "hunter2" not in json.dumps([planned.cluster, planned.preview, planned.actions])


def test_the_real_crd_takes_what_the_chart_renames_or_quotes(real_crd):
    driver = {"version": 580, "nvidiaDriverCRD": OFF, "upgradePolicy": {"gpuPodDeletion": {"force": True}}}
    values = {"driver": driver, "daemonsets": {"rollingUpdate": {"maxUnavailable": 2}}}
    spec = olm_values.translate(values | {section: {} for section in olm_values.SECTIONS if section not in values}).spec
    assert not list(schema.faults({"apiVersion": "nvidia.com/v1", "kind": "ClusterPolicy", "spec": spec}, [real_crd]))
    assert spec["driver"] == {
        "version": "580",
        "useNvidiaDriverCRD": False,
        "upgradePolicy": {"podDeletion": {"force": True}},
    }


def test_once_installed_the_crd_judges_the_values_and_its_defaults_are_no_drift(real_crd):
    stored = {"operator": {"runtimeClass": "nvidia"}, "driver": OFF | {"kernelModuleType": "auto"}}
    stored["toolkit"] = OFF | {"installDir": "/usr/local/nvidia"}
    stored["cdi"] = {"enabled": True, "default": False, "nriPluginEnabled": False}
    objects = ours(policy=stored) | {"crd": real_crd}
    misspelt = Planned(objects, gpu_operator_values={"gfd": {"colour": "red"}})
    assert misspelt.texts == []
    assert "spec.gfd.colour is not a field" in misspelt.warnings["field_dropped"]
    rejected = Planned(objects, gpu_operator_values={"mig": {"strategy": "all"}})
    assert "must be one of" in rejected.blockers["values_invalid"]
