"""Schematics and their two filters."""

import copy
import itertools
import json
from datetime import date

import pytest
import yaml
from ansible.errors import AnsibleFilterError
from ansible.parsing.dataloader import DataLoader
from ansible_collections.gpufleet.nvidia.plugins.filter.talos_schematic import talos_schematic
from ansible_collections.gpufleet.nvidia.plugins.filter.talos_schematic_id import talos_schematic_id
from ansible_collections.gpufleet.nvidia.plugins.plugin_utils._schematics import schematic
from lab.paths import PROJECT
from lab.standins import image_factory

# From the Image Factory's own tests and Sidero's guides.
PUBLISHED = {
    "376567988ad370138ad8b2698212367b8edcb69b5fd68c80be1f2ec7d603b4ba": "customization: {}\n",
    "9cba8e32753f91a16c1837ab8abf356af021706ef284aef07380780177d9a06c": (
        "customization:\n    extraKernelArgs:\n        - noapic\n        - nolapic\n"
    ),
    "d308a2a5ee2277bed5fbaa104fcbc8d59122abfa737df987a95b4ca763459a7f": (
        "customization:\n    meta:\n        - key: 10\n          value: foo\n"
    ),
    "fa8e05f142a851d3ee568eb0a8e5841eaf6b0ebc8df9a63df16ac5ed2c04f3e6": (
        "customization:\n    secureboot:\n        includeWellKnownCertificates: true\n"
    ),
    "ee21ef4a5ef808a9b7484cc0dda0f25075021691c8c09a276591eedb638ea1f9": (
        "overlay:\n    image: siderolabs/sbc-raspberrypi\n    name: rpi_generic\ncustomization: {}\n"
    ),
    "b8e8fbbe1b520989e6c52c8dc8303070cb42095997e76e812fa8892393e1d176": (
        "customization:\n    extraKernelArgs:\n        - net.ifnames=0\n    systemExtensions:\n"
        "        officialExtensions:\n            - siderolabs/gvisor\n            - siderolabs/intel-ucode\n"
    ),
    "92833e9ddd9bb9e11b2464fa5525429f01866306d52ebd882ee08d7918f6d1ea": (
        "customization:\n    diskImage:\n        sectorSize: 4096\n"
    ),
}
# What the factory's pkg/schematic (v1.5.0), built with go.yaml.in/yaml/v4 v4.0.0-rc.4, wrote for each input.
RECORDED = [json.loads(line) for line in (PROJECT / "tests/data/talos-schematics.jsonl").read_text().splitlines()]
OPEN, CLOSED = "nvidia-open-gpu-kernel-modules", "nonfree-kmod-nvidia"
TOOLKIT, FABRIC = "nvidia-container-toolkit", "nvidia-fabricmanager"


def having(*names):
    return {"customization": {"systemExtensions": {"officialExtensions": [f"siderolabs/{name}" for name in names]}}}


@pytest.mark.parametrize(("expected", "text"), PUBLISHED.items(), ids=[key[:8] for key in PUBLISHED])
def test_published_ids_however_the_schematic_is_written(expected, text):
    mapping = yaml.safe_load(text)
    from_windows = "\ufeff---\r\n# ours\r\n" + yaml.safe_dump(mapping).replace("\n", "\r\n")
    assert schematic.canonical(mapping) == image_factory.render(mapping) == text
    for given in (text, mapping, json.dumps(mapping, indent="\t"), from_windows, DataLoader().load(text)):
        assert talos_schematic_id(given) == expected


@pytest.mark.parametrize("case", RECORDED, ids=lambda case: case["name"])
def test_the_text_is_what_go_writes(case):
    assert schematic.canonical(case["given"]) == case["canonical"]
    assert schematic.canonical(schematic.parse(case["given"])) == case["canonical"]


@pytest.mark.parametrize("empty", [None, "", " \n", "# none\n", "---\n", "null", {}, {"customization": None}])
def test_nothing_is_the_plain_image(empty):
    assert talos_schematic_id(empty) == next(iter(PUBLISHED))


def test_a_date_in_a_mapping_is_a_timestamp():
    assert "a: 2001-12-14T00:00:00Z\n" in schematic.canonical({"overlay": {"options": {"a": date(2001, 12, 14)}}})


@pytest.mark.parametrize(
    ("given", "complaint"),
    [
        ({"customisation": {}}, "has the key customisation, .* Did you mean customization"),
        ({"customization": {"x": 1}}, "customization in the schematic has the key x, .* Its keys are embedded"),
        ({"customization": {"extraKernelArgs": "s3cret"}}, "customization.extraKernelArgs in the .* must be a list"),
        ({"customization": {"extraKernelArgs": [{"s3cret": 1}]}}, r"extraKernelArgs\[0\] .* must be text"),
        ({"customization": {"secureboot": {"enrollKeys": False}}}, "enrollKeys .* put it in quotes"),
        ({"customization": {"secureboot": {"includeWellKnownCertificates": "true"}}}, "true or false"),
        ({"customization": {"meta": [{"key": 256}]}}, "from 0 to 255"),
        ({"customization": {"meta": [{"key": "10"}]}}, "from 0 to 255, without quotes"),
        ({"customization": {"diskImage": {"sectorSize": -1}}}, "whole number"),
        ({"customization": {"bootloader": "lilo"}}, "one of none, dual-boot, sd-boot, grub"),
        ({"owner": "\udc80"}, "valid UTF-8"),
        (["siderolabs/zfs"], "must be a mapping"),
        ("schematic.yaml", "not its id or a file's name"),
        ("owner: a\ns3cret: [", "not valid YAML on line"),
        ("owner: a\nowner: s3cret", "repeats a key on line 2"),
        ("owner: a\n---\nowner: b", "several YAML documents"),
        ("owner: {{ s3cret }}", "unfilled template"),
        ("owner: !vault s3cret", "tag that is not supported"),
        ("owner: \0", "character that YAML forbids"),
        ("overlay: {<<: a}", "merges something"),
        ("overlay: &a {options: *a}", "nested deeper"),
        pytest.param("[" * 600 + "]" * 600, "nested deeper", id="deep"),
    ],
)
def test_bad_schematics_are_refused_without_quoting_values(given, complaint):
    with pytest.raises(AnsibleFilterError, match=complaint) as raised:
        talos_schematic_id(given)
    assert "s3cret" not in str(raised.value)


@pytest.mark.parametrize(
    ("before", "arguments", "after"),
    [
        ([], ["v1.6.1"], [OPEN, TOOLKIT]),
        (["zfs"], ["1.7.7", "proprietary", "lts", "yes"], ["zfs", CLOSED, TOOLKIT, FABRIC]),
        ([], ["v1.8.0-alpha.1", "open", "lts", "false"], [f"{OPEN}-lts", f"{TOOLKIT}-lts"]),
        ([], ["1.10", "open", "production"], [f"{OPEN}-production", f"{TOOLKIT}-production"]),
        (
            ["zfs", f"{TOOLKIT}-production", "gvisor", f"{OPEN}-production", "nvidia-gdrdrv-device", "zfs"],
            ["v1.13.9", "proprietary"],
            ["zfs", f"{TOOLKIT}-lts", "gvisor", f"{CLOSED}-lts", "nvidia-gdrdrv-device", "zfs"],
        ),
        ([FABRIC, TOOLKIT, OPEN], ["v1.9.6"], [f"{FABRIC}-lts", f"{TOOLKIT}-lts", f"{OPEN}-lts"]),
        (["nvidia-fabric-manager-lts"], ["v1.9.6"], [f"{FABRIC}-lts", f"{OPEN}-lts", f"{TOOLKIT}-lts"]),
        ([f"{TOOLKIT}-lts", f"{OPEN}-lts"], ["v1.7.7"], [TOOLKIT, OPEN]),
        ([f"{CLOSED}-lts", "zfs", f"{OPEN}-lts"], ["v1.13.9"], ["zfs", f"{OPEN}-lts", f"{TOOLKIT}-lts"]),
        ([CLOSED, "zfs", f"{OPEN}-production"], ["v1.13.9"], [f"{OPEN}-lts", "zfs", f"{TOOLKIT}-lts"]),
    ],
)
def test_only_nvidia_entries_change(before, arguments, after):
    result = talos_schematic(having(*before), *arguments)
    assert result == {"schematic": having(*after), "id": talos_schematic_id(having(*after))}
    assert talos_schematic(result["schematic"], *arguments) == result


def test_the_rest_is_kept_and_the_input_is_not_changed():
    given = having("zfs") | {"overlay": {"image": "i", "name": "n", "options": {"a": [1]}}}
    given["customization"] |= {"extraKernelArgs": ["b", "a"], "bootloader": "grub"}
    before = copy.deepcopy(given)
    result = schematic.with_nvidia(given, "v1.13.9")
    assert given == before
    before["customization"] |= having("zfs", f"{OPEN}-lts", f"{TOOLKIT}-lts")["customization"]
    assert result == before


def test_a_right_schematic_keeps_its_id_in_any_order():
    for names in itertools.permutations(["zfs", f"{OPEN}-lts", f"{TOOLKIT}-lts", f"{FABRIC}-lts"]):
        assert talos_schematic(having(*names), "v1.12.6")["id"] == talos_schematic_id(having(*names))


def test_the_nvidia_part():
    names = (f"{CLOSED}-production", f"{TOOLKIT}-production")
    assert schematic.nvidia_part(["zfs", *names]) == schematic.NvidiaPart(
        "proprietary", "production", True, False, names
    )
    assert schematic.nvidia_part(None) == schematic.NvidiaPart(None, None, False, False, ())
    old, mixed = (schematic.nvidia_part(having(OPEN, other)) for other in (FABRIC, f"{CLOSED}-production"))
    assert (old.kernel_module, old.channel, old.toolkit, old.fabric_manager) == ("open", "lts", False, True)
    assert (mixed.kernel_module, mixed.channel) == (None, None)


@pytest.mark.parametrize(
    ("arguments", "complaint"),
    [
        ([], "None is not a Talos version"),
        ([1.10], "1.1 is not a Talos version. Give one in quotes"),
        (["latest"], "not a Talos version"),
        (["v1.5.5"], "older than 1.6"),
        (["v1.7.7", "open", "production"], "has no production driver"),
        (["v1.13.9", "auto"], "must be open or proprietary"),
        (["v1.13.9", ["open"]], "must be open or proprietary"),
        (["v1.13.9", "open", "beta"], "must be lts or production"),
        (["v1.13.9", "open", "lts", "maybe"], "fabric_manager is 'maybe'"),
        (["v1.13.9", "open", "lts", []], "must be true or false"),
    ],
)
def test_bad_arguments(arguments, complaint):
    with pytest.raises(AnsibleFilterError, match=complaint):
        talos_schematic({}, *arguments)
