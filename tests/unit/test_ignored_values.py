"""A value or a setting that would do nothing, or be changed, is named in the plan."""

from types import SimpleNamespace

import pytest
from ansible_collections.gpufleet.nvidia.plugins.module_utils._kube import preview
from ansible_collections.gpufleet.nvidia.plugins.module_utils._kube.helm import pull_secret, release, rights
from ansible_collections.gpufleet.nvidia.plugins.plugin_utils._components.gpu_operator import plan as operator
from ansible_collections.gpufleet.nvidia.plugins.plugin_utils._planner import access
from ansible_collections.gpufleet.nvidia.plugins.plugin_utils._planner.fleet import FleetPlan, PlannedRelease
from support.planning import Planned
from support.saved_nodes import node

from tools.example_facts import bare_host, cluster, cluster_node, plan_host, read_settings, working_driver

ON = {"enabled": True}


def warnings(facts=None, **variables):
    settings, found = read_settings(**variables), cluster(cluster_node("a"))
    host = plan_host(bare_host("a", **facts or {}), settings, found)
    found = host.warnings + operator.plan(settings, found, [host], {}).warnings
    return [warning.message for warning in found if warning.code == "options_ignored"]


@pytest.mark.parametrize(
    ("values", "path"),
    [
        ({"driver": {"rdma": ON}}, "driver.rdma.enabled"),
        ({"gds": ON}, "gds.enabled"),
        ({"gdrcopy": ON}, "gdrcopy.enabled"),
        ({"driver": {"kernelModuleConfig": {"name": "mine"}}}, "driver.kernelModuleConfig"),
        ({"toolkit": {"env": []}}, "toolkit.env"),
    ],
)
def test_values_for_the_operators_driver_or_toolkit_do_nothing_on_a_host(values, path):
    (message,) = warnings(gpu_operator_values=values)
    assert path in message
    assert warnings(gpu_operator_values=values, gpu_driver_source="operator") == []


@pytest.mark.parametrize(
    ("name", "value", "others"),
    [
        ("gpu_toolkit_version", "1.20.0", {}),
        ("gpu_runtime_default", True, {}),
        ("gpu_driver_package_source", "distribution", {}),
        ("gpu_device_plugin_values", {"migStrategy": "mixed"}, {}),
        ("gpu_device_plugin_version", "0.20.0", {}),
        ("gpu_driver_kernel_module", "open", {"gpu_operator_values": {"driver": {"kernelModuleType": "proprietary"}}}),
    ],
)
def test_settings_that_the_operators_nodes_do_not_follow(name, value, others):
    (message,) = warnings(gpu_driver_source="operator", **{name: value}, **others)
    assert name in message


def test_a_preinstalled_driver_keeps_its_flavour():
    (message,) = warnings({"driver": working_driver()}, gpu_driver_kernel_module="proprietary")
    assert "the preinstalled open driver stays" in message
    assert warnings({"driver": working_driver()}, gpu_driver_kernel_module="open") == []


def made_up_release(installed=None, values=None, hooks=(), crds=()):
    """One that was installed by hand with these values, on a cluster that serves Jobs and CRDs."""
    kinds = [("Job", "jobs", True), ("CustomResourceDefinition", "customresourcedefinitions", False)]
    served = [dict(zip(("kind", "name", "namespaced"), kind, strict=True)) for kind in kinds]
    return SimpleNamespace(
        installed=SimpleNamespace(values=installed, is_ours=False, chart_version="v26.7.0"),
        chart=SimpleNamespace(version="v26.7.0"),
        values=values,
        namespace="op",
        rendering=None,
        rendered=SimpleNamespace(objects=[], hooks=list(hooks), crds=list(crds)),
        api=SimpleNamespace(resources=lambda _version: served),
        changes=lambda: changes([]),
    )


def changes(steps, crds=()):
    return release.Changes(steps, list(crds), [], pull_secret.Work([], []))


def test_a_take_over_names_the_values_that_it_changes_unasked(monkeypatch):
    monkeypatch.setattr(preview, "without_cluster", lambda _rendering: {})
    old = {"operator": {"upgradeCRD": True, "password": "old-secret"}, "mig": {"strategy": "single"}}
    asked = {"mig": {"strategy": "mixed"}}
    new = {"operator": {"upgradeCRD": False, "password": "new-secret"}} | asked
    planned = Planned([node("a")], preview=preview.preview(made_up_release(old, new)), gpu_operator_values=asked)
    (message,) = (found["message"] for found in planned.warnings if "operator.upgradeCRD" in found["message"])
    assert "operator.upgradeCRD from true to false" in message
    assert "mig.strategy" not in message
    assert "secret" not in message


def test_only_the_users_own_unknown_values_are_named():
    unknown = {"unknown_values": [["extraObjects"], ["mig", "stratgy"]]}
    planned = Planned([node("a")], preview=unknown, gpu_operator_values={"mig": {"stratgy": "mixed"}})
    (message,) = (found["message"] for found in planned.warnings if found["code"] == "options_ignored")
    assert "does not read mig.stratgy in" in message


def test_the_hooks_that_will_run_and_a_new_crd_need_their_rights():
    def job(event):
        metadata = {"name": event, "namespace": event, "annotations": {"helm.sh/hook": event}}
        return {"apiVersion": "batch/v1", "kind": "Job", "metadata": metadata}

    spec = {"group": "nvidia.com", "names": {"kind": "Thing", "plural": "things"}, "scope": "Cluster"}
    crd = {"apiVersion": "apiextensions.k8s.io/v1", "kind": "CustomResourceDefinition", "metadata": {"name": "things"}}
    found = made_up_release(hooks=[job("pre-upgrade"), job("pre-delete")], crds=[crd | {"spec": spec}])
    new = release.drift.Difference("CustomResourceDefinition/things", None, crd)
    needs = rights.of_release(found, changes(["move"], [new]))
    assert [right for right in needs if "jobs" in right] == [
        [verb, "batch", "jobs", "pre-upgrade"] for verb in ("create", "delete")
    ]
    assert ["patch", "apiextensions.k8s.io", "customresourcedefinitions", ""] in needs


def test_a_run_with_steps_needs_the_right_to_start_the_sample():
    settings, found = read_settings(), cluster(cluster_node("a"))
    hosts = [plan_host(bare_host("a"), settings, found)]
    releases = [PlannedRelease(operator.plan(settings, found, hosts, {}))]
    needs = access.needs(FleetPlan(nodes=hosts, releases=releases), found)
    assert ["create", "", "pods", "gpu-operator"] in needs
