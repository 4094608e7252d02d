import dataclasses
from pathlib import Path

import pytest
import yaml
from ansible.module_utils.common.arg_spec import ArgumentSpecValidator
from ansible_collections.gpufleet.nvidia.plugins.plugin_utils._components.gpu_operator import plan as operator
from ansible_collections.gpufleet.nvidia.plugins.plugin_utils._model.findings import Blocked
from ansible_collections.gpufleet.nvidia.plugins.plugin_utils._settings import settings
from lab.paths import PROJECT

from tools.example_facts import read_settings


def faults(**variables):
    with pytest.raises(Blocked) as caught:
        read_settings(**variables)
    return [f"{finding.message} {finding.fix}" for finding in caught.value.findings]


@pytest.mark.parametrize("role", sorted((PROJECT / "roles").glob("gpu_*")), ids=lambda role: role.name)
def test_defaults_and_argument_specs_agree(role):
    options = yaml.safe_load((role / "meta/argument_specs.yml").read_text())["argument_specs"]["main"]["options"]
    defaults = yaml.safe_load((role / "defaults/main.yml").read_text())
    assert defaults == {name: option["default"] for name, option in options.items() if "default" in option}


def test_every_variable_is_typed_and_documented():
    typed = dataclasses.asdict(read_settings())
    grouped = {f"gpu_{group}_{name}" for group in settings.GROUPS for name in typed.pop(group)}
    derived = {"gpu_features", "gpu_mirror_lock", "gpu_mirror_untrusted", "gpu_network_certificates"}
    assert (grouped | {f"gpu_{name}" for name in typed}) - derived == set(settings.options())
    reference = (PROJECT / "docs/variables.md").read_text()
    assert [name for name in settings.options() if f"`{name}`" not in reference] == []
    assert operator.PINNED_VERSION in settings.options()["gpu_operator_version"]["description"]


@pytest.mark.parametrize(
    ("name", "meant"),
    [
        ("gpu_driver_verison", "gpu_driver_version"),
        ("gpu_allow_reboots", "gpu_allow_reboot"),
        ("gpu_alow_reboot", "gpu_allow_reboot"),
        ("gpu_cluster_enable", "gpu_cluster_enabled"),
        ("gpu_operator_value", "gpu_operator_values"),
        ("gpu_kube_config", "gpu_kubeconfig"),
        ("gpu_drivers_branch", "gpu_driver_branch"),
    ],
)
def test_a_misspelt_variable_is_refused_with_the_right_one(name, meant):
    (fault,) = faults(**{name: "x"})
    assert f"Did you mean {meant}?" in fault


def test_the_users_own_variables_only_warn_and_can_be_declared():
    variables = {"gpu_count": 8, "gpu_driver_team": "ml", "gpu_own_variables": ["gpu_driver_team"]}
    _, warnings = settings.read(list(variables), variables.get, Path.cwd())
    assert [warning.message for warning in warnings] == ["gpu_count is not a setting of gpufleet.nvidia."]


@pytest.mark.parametrize(
    ("variables", "phrase"),
    [
        ({"gpu_driver_version": 580.10}, "the number 580.1"),
        ({"gpu_driver_version": 580}, "gpu_driver_branch"),
        ({"gpu_toolkit_version": 1.20}, "the number 1.2"),
        ({"gpu_operator_version": 26.7}, "Put it in quotes"),
        ({"gpu_operator_values": {"driver": {"version": 580.10}}}, "driver.version as the number 580.1"),
        ({"gpu_driver_version": "580.178.04", "gpu_driver_branch": "595"}, "not in gpu_driver_branch"),
        ({"gpu_driver_source": "hots"}, "auto, host, operator, preinstalled"),
        ({"gpu_allow_reboot": "maybe"}, "true or false"),
        ({"gpu_max_unavailable": 0}, "from 1"),
        ({"gpu_operator_values": "driver.enabled=false"}, "must be a mapping"),
        ({"gpu_driver_repository": "http://mirror/a b"}, "URL"),
        ({"gpu_driver_repository": "http://mirror/a\ndeb http://other /"}, "URL"),
        ({"gpu_driver_device_ids": [2330]}, "quoted"),
        ({"gpu_registries": {"https://mirror": {}}}, "no scheme"),
        ({"gpu_registry_mirrors": {"nvcr.io": "mirror"}}, "an account on Docker Hub"),
        ({"gpu_registry_mirrors": {"nvcr.io": "https://mirror.example"}}, "is not host[:port][/path]"),
        ({"gpu_registry_mirrors": {"nvcr.io": "mirror.example/NVIDIA"}}, "upper-case"),
        ({"gpu_registry_mirrors": {"nvcr.io": None}}, "is not host[:port][/path]"),
        ({"gpu_verify_image": "mirror.example/sample:"}, "its tag is empty"),
        ({"gpu_image_check": False}, "is a bool"),
    ],
)
def test_a_wrong_value_gets_one_message(variables, phrase):
    (fault,) = faults(**variables)
    assert phrase in fault


@pytest.mark.parametrize(
    "variables",
    [
        {"gpu_driver_repository": "https://me:s3cret@mirror/cuda"},
        {"gpu_operator_chart": "https://me:s3cret@mirror/charts"},
        {"gpu_registries": {"mirror": {"pasword": "s3cret"}}},
        {"gpu_registries": {"mirror": "me:s3cret"}},
        {"gpu_registry_mirrors": {"nvcr.io": "me:s3cret@mirror.example"}},
    ],
)
def test_a_refusal_does_not_repeat_a_secret(variables):
    (fault,) = faults(**variables)
    assert "s3cret" not in fault


def test_text_from_surveys_means_what_it_says():
    found = read_settings(
        gpu_allow_reboot="false",
        gpu_verify_timeout=" 30 ",
        gpu_driver_branch=580,
        gpu_driver_version="",
        gpu_driver_key_fingerprint="eb69 3b30 35cd 5710 e231  e123 a4b4 6996 3bf8 63cc",
        gpu_operator_chart="charts/op.tgz",
    )
    assert (found.allow_reboot, found.verify_timeout, found.driver_branch, found.driver_version) == (
        False,
        30,
        "580",
        None,
    )
    assert found.driver_key_fingerprint == "EB693B3035CD5710E231E123A4B469963BF863CC"
    assert found.operator_chart == str(Path.cwd() / "charts/op.tgz")


@pytest.mark.parametrize(
    ("limit", "fleet", "size"), [(2, 10, 2), ("2", 10, 2), ("25%", 10, 2), ("10%", 3, 1), ("100%", 7, 7)]
)
def test_batch_size(limit, fleet, size):
    assert read_settings(gpu_max_unavailable=limit).batch_size(fleet) == size


@pytest.mark.parametrize("value", [" host ", "yes", " 30 ", 0, 1, 1.0, True, [], [None], {}, {"a": {}}], ids=repr)
def test_no_role_refuses_later_what_planning_let_through(value):
    refused = {}
    for name, option in settings.options().items():
        try:
            read_settings(**{name: value})
        except Blocked:
            continue
        if errors := ArgumentSpecValidator({name: option}).validate({name: value}).error_messages:
            refused[name] = errors
    assert refused == {}
