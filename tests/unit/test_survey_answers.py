"""A survey gives text, and an empty one for an optional question that was not answered."""

import json
import re

import pytest
import yaml
from ansible_collections.gpufleet.nvidia.plugins.plugin_utils._model.findings import Blocked
from ansible_collections.gpufleet.nvidia.plugins.plugin_utils._settings import settings
from lab.paths import PROJECT
from support.approving import as_awx_passes

from tools.example_facts import read_settings

MAPPINGS = {
    "gpu_hooks": {"before_drain": "hooks/silence.yml"},
    "gpu_device_plugin_values": {"gfd": {"enabled": False}, "tolerations": [{"operator": "Exists"}]},
    "gpu_driver_module_options": {"nvidia": {"NVreg_EnableGpuFirmware": 0}},
    "gpu_rdma_ports": {"400": 8},
    "gpu_nic_operator_selectors": {"deviceIDs": ["1021"]},
    "gpu_nic_operator_values": {"operator": {"useDTK": False}},
    "gpu_operator_values": {"driver": {"version": "580.10"}, "mig": {"strategy": None}},
    "gpu_registries": {"mirror.example:5000": {"username": "robot", "password": "012", "plain_http": True}},
    "gpu_registry_mirrors": {"nvcr.io": "mirror.example/nvcr"},
}
LISTS = {
    "gpu_driver_device_ids": ["2330", "20b0"],
    "gpu_driver_units": ["gpu-clocks.service", "exporter"],
    "gpu_network_ca_files": [],
    "gpu_network_no_proxy": ["[fd00::1]:443", ".corp.example"],
    "gpu_rdma_imex_peers": ["10.0.0.1", "10.0.0.2"],
    "gpu_own_variables": ["gpu_team", "gpu_rack"],
    "gpu_talos_endpoints": ["10.0.0.1", "10.0.0.2"],
}
TASK_FILES = [*PROJECT.glob("playbooks/**/*.yml"), *PROJECT.glob("roles/*/tasks/*.yml")]


def answers(name, option):
    """Each value of the setting's own type, with the ways of typing it."""
    if option["type"] == "bool":
        return [(True, ["true", "True", "yes"]), (False, ["false", "False", "no", " false\n"])]
    if option["type"] == "int":
        return [(2, ["2", " 2\n"])]
    if option["type"] == "dict":
        value = MAPPINGS[name]
        return [(value, [json.dumps(value), json.dumps(value, indent="\t"), yaml.safe_dump(value)])]
    if option["type"] == "list":
        value = LISTS[name]
        return [(value, [", ".join(value), "\r\n".join(value), json.dumps(value), yaml.safe_dump(value)])]
    return [(2, ["2"])] if name == "gpu_max_unavailable" else []


@pytest.mark.parametrize("name", settings.options())
def test_text_means_what_it_says_and_no_text_means_the_default(name):
    for empty in ({name: ""}, {name: " \n"}, {name: None}, as_awx_passes({name: ""})):
        if name in (*MAPPINGS, "gpu_cluster_enabled", "gpu_plan_require_approval"):
            with pytest.raises(Blocked, match=f"{name} has no value"):
                read_settings(**empty)
        else:
            assert read_settings(**empty) == read_settings()
    for value, texts in answers(name, settings.options()[name]):
        for text in texts:
            assert read_settings(**{name: text}) == read_settings(**{name: value}), text
            assert read_settings(**as_awx_passes({name: text})) == read_settings(**{name: value}), text


@pytest.mark.parametrize(
    "text", ['{"m.example": {"password": "s3cret"', "m.example:\n password: s3cret\n- x", "s3cret"]
)
def test_text_that_is_no_mapping_is_refused_without_being_quoted(text):
    with pytest.raises(Blocked, match="JSON") as caught:
        read_settings(gpu_registries=text)
    assert "s3cret" not in str(caught.value)


def test_no_task_reads_a_setting_whose_text_it_would_misread():
    typed = [name for name, option in settings.options().items() if option["type"] != "str"]
    # As an attribute, it is a key of the checked settings.
    pattern = re.compile(rf"(?m)^[^#\n]*(?<![\w.])(?<!selectattr\(')({'|'.join(typed)})\b")
    assert [(path.name, name) for path in TASK_FILES for name in pattern.findall(path.read_text())] == []


def mappings(data):
    if isinstance(data, dict):
        yield data
    for item in data.values() if isinstance(data, dict) else data if isinstance(data, list) else ():
        yield from mappings(item)


def test_the_playbooks_neither_prompt_nor_leave_answers_to_ansibles_own_validation():
    """That refuses an empty answer and YAML, and only when the role's turn has come."""
    found = []
    for path in TASK_FILES:
        for task in mappings(yaml.safe_load(path.read_text())):
            assert not task.keys() & {"vars_prompt", "ansible.builtin.pause"}, path
            role = task.get("ansible.builtin.import_role") or task.get("ansible.builtin.include_role") or {}
            is_validated = role and role.get("rolespec_validate", True) and "tasks_from" not in role
            names = [*task.get("roles", []), *([role["name"]] if is_validated else [])]
            found += [f"{path.relative_to(PROJECT)}: {name}" for name in names if "nvidia.gpu_" in str(name)]
    assert found == []
