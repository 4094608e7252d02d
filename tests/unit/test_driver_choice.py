import csv

import pytest
from ansible.errors import AnsibleFilterError
from ansible_collections.gpufleet.nvidia.plugins.filter.driver_choice import driver_choice
from support.shared_data import shared


@pytest.mark.parametrize(
    ("ids", "branch", "expected"),
    [
        (["1db1"], None, ("580", "proprietary")),
        (["0x2330", "10de:20B0", "[10de:27b8]"], None, ("580", "open")),
        (["1b38", "2330"], None, ("580", "proprietary")),
        (["102d"], None, ("470", "proprietary")),
        (["2c3a"], 595, ("595", "open")),
        (["ffff"], "620", ("620", "open")),
        (["2c3a", "2335"], None, ("580", "open")),
        (["2909"], "570", ("570", "open")),
        (["1eb8"], "470", ("470", "proprietary")),
    ],
)
def test_choice(ids, branch, expected):
    assert tuple(driver_choice(ids, branch).values()) == expected


@pytest.mark.parametrize(
    ("ids", "branch", "cause"),
    [
        (["1db1", "2901"], None, "no one driver serves Volta"),
        (["15f8", "2342"], None, "Grace Hopper"),
        (["1db1"], "595", "up to branch 580"),
        (["2901"], "535", "from branch 570"),
        (["2c3a"], "570", r"2c3a\) is supported from branch 580"),
        (["2901", "3182"], "570", r"3182\) is supported from branch 580"),
        (["2bb5"], "570", "from branch 575"),
        (["2335"], "535", "from branch 550"),
        (["26b9"], "525", "from branch 535"),
        (["3021"], "570", "from branch 580"),
        ([], None, "no GPU"),
        ([2330], None, "quoted"),
        (["8086:2330"], None, "NVIDIA PCI device id"),
        ("2330", None, "takes a list"),
        (["2330"], "580.178.04", "not a branch"),
    ],
)
def test_refusal(ids, branch, cause):
    with pytest.raises(AnsibleFilterError, match=cause):
        driver_choice(ids, branch)


def test_every_gpu_that_nvidia_lists_for_the_open_modules_gets_them():
    with shared("open-kernel-module-pci-ids.tsv").open() as table:
        ids = {row["device_id"] for row in csv.DictReader(table, delimiter="\t")}
    assert {driver_choice([device_id])["kernel_module"] for device_id in ids} == {"open"}
