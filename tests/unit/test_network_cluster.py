import json
from dataclasses import replace
from types import SimpleNamespace

import pytest
from ansible_collections.gpufleet.nvidia.plugins.plugin_utils._components.gpu_operator import plan as operator
from ansible_collections.gpufleet.nvidia.plugins.plugin_utils._model.node_plan import NodePlan
from ansible_collections.gpufleet.nvidia.plugins.plugin_utils._planner import fleet, network_notes
from ansible_collections.gpufleet.nvidia.plugins.plugin_utils._saved import cluster as saved
from ansible_collections.gpufleet.nvidia.plugins.plugin_utils._settings import from_lock_file
from support import planning
from support.certificates import make
from support.planning import Planned, named
from support.saved_nodes import node

from tools.example_facts import read_settings

PROXY, WITH_LOGIN = "http://proxy.example:3128", "http://me:s3cret@proxy.example:3128"
NAMES = ["HTTP_PROXY", "HTTPS_PROXY", "NO_PROXY", "http_proxy", "https_proxy", "no_proxy"]
OURS = ("needs_internet", "needs_subscription", "network_not_applied", "ca_not_on_nodes")
REPOSITORY = {"driver": {"repoConfig": {"configMapName": "repo"}}}


@pytest.fixture(scope="module")
def ca(tmp_path_factory):
    return make(tmp_path_factory.mktemp("ca"), "ca")[0]


def planned(*systems, version="v26.7.0", values=None, **variables):
    nodes = [node(f"n{number}", system) for number, system in enumerate(systems or ["ubuntu22.04"])]
    variables = {"gpu_driver_source": "operator", "gpu_operator_version": version} | variables
    return Planned(nodes, version, gpu_operator_values=values or {}, **variables)


def env(result, part="driver"):
    return [(entry["name"], entry["value"]) for entry in result.values.get(part, {}).get("env", [])]


def ours(result):
    return [code for code in result.codes("warnings") if code in OURS]


@pytest.mark.parametrize("systems", [["ubuntu22.04"], ["ubuntu22.04", "ubuntu24.04"]])
def test_driver_pods_get_the_proxy_and_the_ca(systems, ca):
    result = planned(*systems, gpu_network_proxy=PROXY, gpu_network_ca_files=[str(ca)])
    given, (config_map,) = dict(env(result)), result.values["extraObjects"]
    assert (list(given), given["https_proxy"], result.blockers) == (NAMES, PROXY, [])
    for found in result.cluster["nodes"].values():
        assert {*found["addresses"], *found["pod_ranges"]} <= set(given["no_proxy"].split(","))
    assert result.values["driver"]["certConfig"]["name"] == config_map["metadata"]["name"]
    assert [(name[-4:], text) for name, text in config_map["data"].items()] == [(".crt", ca.read_text())]
    assert "range_unknown" in result.codes("warnings")


@pytest.mark.parametrize(
    "variables", [{"gpu_driver_source": "host"}, {"values": {"driver": {"usePrecompiled": True, "version": "580"}}}]
)
def test_pods_that_download_nothing_are_not_restarted_for_it(ca, variables):
    result = planned(gpu_network_proxy=WITH_LOGIN, gpu_network_ca_files=[str(ca)], **variables)
    assert (result.values, result.blockers) == (planned(**variables).values, [])


def test_the_users_own_variables_win_and_other_modules_get_ours():
    values = {"driver": {"env": [{"name": "no_proxy", "value": "mine"}]}, "gdrcopy": {"enabled": True}}
    result = planned(values=values, gpu_network_proxy=PROXY)
    assert [value for name, value in env(result) if name.lower() == "no_proxy"] == ["mine"]
    assert (list(dict(env(result, "gdrcopy"))), env(result, "gds")) == (NAMES, [])


@pytest.mark.parametrize(
    ("version", "values", "codes"),
    [
        ("v26.7.0", {}, ["proxy_login"]),
        ("v26.7.0", {"driver": {"secretEnv": "proxy"}}, []),
        ("v25.3.4", {"driver": {"secretEnv": "proxy"}}, ["proxy_login"]),
    ],
)
def test_a_login_never_enters_the_values(version, values, codes):
    result = planned(version=version, values=values, gpu_network_proxy=WITH_LOGIN)
    assert (result.codes(), list(dict(env(result)))) == (codes, ["NO_PROXY", "no_proxy"])
    assert "s3cret" not in json.dumps([result.plan, result.desired.computed_values])


def test_a_node_that_joins_leaves_the_drivers_as_they_are():
    def direct(count, installed, **variables):
        cluster = saved.cluster_of([node(f"n{number}") for number in range(count)], "nodes.yml")
        cluster["network"] = {"driver_no_proxy": installed}
        plans = [NodePlan(name, name) for name in cluster["nodes"]]
        for plan in plans:
            plan.driver["source"] = "operator"
        desired = operator.plan(read_settings(gpu_network_proxy=PROXY, **variables), cluster, plans, {})
        return desired.computed_values["driver"]["env"][2]["value"]

    first = direct(1, [])
    assert first == direct(2, [first]) != direct(2, [])
    assert ".corp" in direct(2, [first], gpu_network_no_proxy=[".corp"])


@pytest.mark.parametrize(
    ("systems", "version"), [(["rhel9.4"], "v26.7.0"), (["ubuntu22.04", "rhel9.4"], "v26.7.0"), ([], "v25.3.4")]
)
def test_where_the_ca_cannot_reach_driver_pods_the_plan_says_so(ca, systems, version):
    result = planned(*systems, version=version, gpu_network_ca_files=[str(ca)])
    assert (ours(result), result.values["driver"].get("certConfig")) == (["network_not_applied"], None)
    silenced = {"driver": {"certConfig": {"name": ""}}}
    assert ours(planned(*systems, version=version, values=silenced, gpu_network_ca_files=[str(ca)])) == []


def test_an_old_chart_package_is_refused_before_it_names_a_missing_config_map(ca):
    chart = {"gpu_operator_chart": "old.tgz", "gpu_operator_version": None}
    assert planned(version="v25.3.4", gpu_network_ca_files=[str(ca)], **chart).codes() == ["values_conflict"]


def exporting(**variables):
    settings = read_settings(**variables)
    return replace(settings, mirror=replace(settings.mirror, action="export"))


def disconnected(**variables):
    settings = read_settings(**variables)
    return replace(settings, mirror=replace(settings.mirror, lock_file="lock.json"))


@pytest.mark.parametrize(
    ("systems", "version", "values", "codes"),
    [
        (["ubuntu22.04"], "v26.7.0", {}, ["needs_internet"]),
        (["ubuntu22.04", "ubuntu24.04"], "v26.7.0", {}, ["needs_internet"]),
        (["ubuntu22.04"], "v26.7.0", REPOSITORY, []),
        (["ubuntu22.04"], "v26.7.0", {"driver": {"usePrecompiled": True, "version": "580"}}, []),
        (["rhel9.4"], "v26.7.0", {}, ["needs_internet", "needs_subscription"]),
        (["rhel9.4"], "v26.7.0", REPOSITORY, []),
        (["rhel9.4"], "v26.3.3", REPOSITORY, ["needs_subscription"]),
    ],
)
def test_what_a_disconnected_driver_pod_still_needs(monkeypatch, systems, version, values, codes):
    assert ours(planned(*systems, version=version, values=values)) == []
    monkeypatch.setattr(planning, "read_settings", exporting)
    result = planned(*systems, version=version, values=values)
    assert ours(result) == codes
    assert all(len(found["nodes"]) == len(systems) for found in result.warnings if found["code"] in OURS)


def plan_of(source, **fields):
    return NodePlan(source, driver={"source": source}, **fields)


def test_talos_and_okd_are_told_of_their_own_ways():
    nodes = [plan_of("talos"), plan_of("operator", platform="okd"), plan_of("host")]
    assert list(network_notes.warnings(read_settings(), None, nodes)) == []
    found = network_notes.warnings(read_settings(gpu_network_proxy=PROXY), None, nodes)
    assert [(one.nodes, one.message.split()[0]) for one in found] == [(["talos"], "Talos"), (["operator"], "OKD")]


def test_a_layers_build_names_what_it_would_download():
    nodes = [plan_of("okd", steps=named("boot"))]
    (found,) = network_notes.warnings(disconnected(gpu_driver_repository="https://mirror.example"), None, nodes)
    assert ("gpu_okd_headers_repository" in found.message, "gpu_driver_repository" in found.message) == (True, False)
    assert list(network_notes.warnings(disconnected(gpu_okd_image="mirror.example/os:1"), None, nodes)) == []


def test_a_mirrors_ca_that_the_nodes_do_not_get(ca, monkeypatch):
    monkeypatch.setattr(from_lock_file.lock_file, "read", lambda _path: SimpleNamespace(images=[], charts=[]))

    def codes(**variables):
        mirror = {
            "gpu_registry_mirrors": {"nvcr.io": "m.example/a"},
            "gpu_registries": {"m.example": {"ca_file": str(ca)}},
        }
        settings = disconnected(**mirror, **variables)
        settings = replace(settings, **from_lock_file.for_site(vars(settings), settings.verify_image))
        return [found.code for found in network_notes.warnings(settings, None, [plan_of("host")])]

    assert codes() == ["ca_not_on_nodes"]
    assert codes(gpu_network_ca_files=[str(ca)]) == []


def test_hosts_must_agree_as_the_drivers_take_one_value():
    settings = {"a": read_settings().variables(), "b": read_settings(gpu_network_proxy=PROXY).variables()}
    assert [found.message.split()[0] for found in fleet.disagreements(settings)] == ["gpu_network_proxy"]
