import json
from dataclasses import asdict

import pytest
from ansible_collections.gpufleet.nvidia.plugins.module_utils._talos.talosctl import Talosctl, TalosError
from ansible_collections.gpufleet.nvidia.plugins.plugin_utils._host.talos import installer
from ansible_collections.gpufleet.nvidia.plugins.plugin_utils._model.findings import Blocked
from lab.standins import talosctl
from lab.talos import HGX, OWN_SCHEMATIC
from support.talos_fleet import codes, schematic_with, site  # noqa: F401

from tools.example_facts import cluster_node, read_settings

# ruff: noqa: F811
MODULES = ["nvidia", "nvidia_uvm", "nvidia_drm", "nvidia_modeset"]
PRODUCTION = schematic_with("nvidia-container-toolkit-production", "zfs", "nonfree-kmod-nvidia-production")


def card(device_id, kind="30200", holder=None):
    return {"0000:3b:00.0": [f"10DE:{device_id}", kind, holder]}


B200 = card("2901") | {"0000:05:00.0": ["15B3:1021", "20700", None]}


@pytest.mark.parametrize(
    ("version", "pci", "variables", "expected"),
    [
        ("v1.6.1", card("1EB8"), {}, ("lts", "open", "535.129.03")),
        ("v1.7.7", card("2484", "30000"), {}, ("lts", "proprietary", "535.129.03")),
        ("v1.12.6", card("2484", "30000"), {}, ("lts", "open", "580.126.20")),
        ("v1.11.6", card("2B85"), {}, ("production", "open", "570.172.08")),
        ("v1.12.6", card("2B85"), {}, ("lts", "open", "580.126.20")),
        ("v1.13.9", card("1DB1"), {}, ("lts", "proprietary", "580.178.04")),
        ("v1.13.9", card("1EB8"), {"gpu_driver_branch": "595"}, ("production", "open", "595.91.07")),
        ("v1.12.6", card("1EB8"), {"gpu_driver_version": "570.211.01"}, ("production", "open", "570.211.01")),
        ("v1.8.4", card("1EB8"), {"gpu_driver_kernel_module": "proprietary"}, ("lts", "proprietary", "535.183.06")),
    ],
)
def test_the_gpus_and_the_settings_choose_the_extensions(site, version, pci, variables, expected):
    site.add(version=version, pci=pci)
    plan = site.converge(**variables)
    assert (plan.talos["channel"], plan.driver["kernel_module"], plan.driver["version"]) == expected
    assert site["node"].driver == expected[2]


@pytest.mark.parametrize(
    ("state", "variables", "code", "phrase"),
    [
        ({"version": "v1.9.6", "pci": card("2B85")}, {}, "talos_no_driver", "from branch 570, not by 550"),
        ({"version": "v1.13.9", "pci": card("1DB1")}, {"gpu_talos_channel": "production"}, "talos_no_driver", "580"),
        ({}, {"gpu_driver_version": "580.178.04"}, "talos_no_driver", "lts has 580.126.20"),
        ({"version": "v1.7.7"}, {"gpu_talos_channel": "production"}, "talos_no_driver", "gpu_talos_channel"),
        ({"pci": {}}, {}, "no_gpu", "No NVIDIA GPU"),
        ({"version": "v1.6.1", "pci": card("10F8", "40300")}, {}, "no_gpu", "No NVIDIA GPU"),
        ({"pci": card("1EB8", holder="vfio-pci")}, {}, "no_gpu", "passed through"),
        ({"pci": card("1EB8", holder="nouveau")}, {}, "driver_conflict", "nouveau"),
        ({"schematic": None}, {}, "talos_custom_image", "not from an Image Factory"),
        ({"schematic": None, "version": "v1.5.5"}, {}, "unsupported_system", "older than 1.6"),
        ({}, {"gpu_talos_schematic": "0" * 64}, "talos_schematic_unknown", "0" * 64),
        ({}, {"gpu_talos_schematic": schematic_with("iscsi")}, "image_missing", "siderolabs/iscsi"),
        ({}, {"gpu_allow_reboot": False}, "reboot_needed", "reboots"),
        ({}, {"gpu_driver_source": "host"}, "bad_setting", "system extensions"),
        ({}, {"gpu_driver_source": "preinstalled"}, "driver_broken", "not loaded"),
        ({"platform": "container"}, {}, "cannot_load_driver", "container"),
        ({"stage": "upgrading"}, {}, "node_not_ready", "upgrading"),
        ({"faults": ["unreachable"]}, {}, "talos_unreadable", "no route to host"),
        ({"faults": ["unknown-config"]}, {}, "talos_patch_refused", "does not know all"),
        ({"version": "v1.11.6", "pci": B200, "faults": ["nvlink5"]}, {}, "fabric_manager_needed", "NVLink 5"),
        (
            {"version": "v1.6.1", "extensions": {"nonfree-kmod-nvidia": "535.129.03-v1.6.1"}},
            {},
            "driver_conflict",
            "did not come from the node's schematic",
        ),
    ],
)
def test_blockers(site, state, variables, code, phrase):
    site.add(**state)
    plan = site.plan(**variables)
    assert codes(plan.blockers) == [code]
    assert phrase in plan.blockers[0].message
    assert site.calls("patch") == site.calls("upgrade") == []
    assert "s3cret" not in json.dumps(asdict(plan))


@pytest.mark.parametrize("version", ["v1.6.1", "v1.12.6"])
def test_gpus_and_switches_are_found_in_any_pci_domain(site, version):
    others = {"0001:18:00.0": ["8086:1521", "30000", None], "0002:18:00.0": ["10DE:2330", "30200", None]}
    site.add(version=version, pci=HGX | others)
    plan = site.converge()
    assert (plan.gpus, plan.allocatable, plan.system) == (["2330"] * 3, 3, f"talos {version}")
    assert any("fabricmanager" in name for name in site["node"].extensions)


def test_nvlink_5_gets_fabric_manager_and_its_module(site):
    site.add(pci=B200, faults=["nvlink5"])
    site.converge()
    assert site["node"].modules == [*MODULES, "ib_umad"]
    assert "nvidia-fabricmanager-lts" in site["node"].extensions


def test_a_node_that_is_right_keeps_its_id_and_needs_no_factory(site):
    site.add(schematic=PRODUCTION, modules=MODULES)
    plan = site.plan(gpu_allow_reboot=False, gpu_talos_schematic=OWN_SCHEMATIC)
    assert (plan.texts, plan.blockers, plan.warnings, plan.disruption, site.factory.seen) == ([], [], [], "none", [])
    assert plan.talos["schematic"] == plan.talos["booted_schematic"]
    assert (plan.driver["version"], plan.toolkit["version"]) == ("570.211.01", "1.18.2")


def test_a_missing_extension_joins_the_channel_and_flavour_that_are_there(site):
    site.add(schematic=PRODUCTION, modules=MODULES, pci=HGX)
    site.converge()
    before = [name[11:] for name in PRODUCTION["customization"]["systemExtensions"]["officialExtensions"]]
    assert list(site["node"].extensions) == [*before, "nvidia-fabricmanager-production"]
    assert site.calls("patch") == []


def test_a_channel_that_has_dropped_the_gpu_is_left(site):
    site.add(version="v1.13.9", schematic=PRODUCTION, modules=MODULES, pci=card("1DB1"))
    assert "supported up to branch 580" in site.converge().texts[0]
    assert list(site["node"].extensions) == ["nvidia-container-toolkit-lts", "zfs", "nonfree-kmod-nvidia-lts"]


def test_a_broken_node_blocks_the_next_run(site):
    site.add(pci=HGX, faults=["service"])
    assert "talosctl logs ext-nvidia-fabricmanager" in site.apply(site.plan()).problem
    assert codes(site.plan().blockers) == ["driver_broken"]


def test_the_installer_keeps_the_platform_secure_boot_and_version(site):
    site.add(platform="aws", secure_boot=True, architecture="arm64")
    plan = site.converge()
    ref = f"{site.factory.host}/aws-installer-secureboot/{plan.talos['schematic']}:v1.12.6"
    assert [(image["ref"], image["status"]) for image in plan.images] == [(ref, "present")]
    assert site.calls("upgrade")[0]["flags"]["image"] == ref


def test_a_named_schematic_says_what_it_would_drop(site):
    site.add(schematic=None, extensions={"iscsi-tools": "v0.2.0", "zfs": "2.3"}, secure_boot=True)
    plan = site.converge(gpu_talos_schematic=schematic_with("zfs"))
    assert codes(plan.warnings)[:2] == ["talos_extensions_dropped", "talos_custom_image"]
    assert "has iscsi-tools," in plan.warnings[0].message


def test_a_ready_installer_needs_no_factory_and_is_mirrored(site):
    inside = {"nonfree-kmod-nvidia-lts": "580.126.20-v1.12.6", "nvidia-container-toolkit-lts": "580.126.20-v1.18.2"}
    site.add(schematic=None, images={"127.0.0.1:9/copy/gpu:v1.12.6": inside})
    variables = {
        "gpu_talos_installer": "127.0.0.2:9/gpu",
        "gpu_registry_mirrors": {"127.0.0.2:9": "127.0.0.1:9/copy"},
        "gpu_image_check": "skip",
    }
    assert site.converge(**variables).images[0]["status"] == "unchecked"
    assert (site.plan(**variables).texts, site.factory.seen) == ([], [])


def test_a_missing_installer_can_be_only_a_warning(site):
    site.add()
    plan = site.plan(gpu_talos_installer=f"{site.factory.host}/installer/{'0' * 64}", gpu_image_check="warn")
    assert not plan.blockers
    assert "image_missing" in codes(plan.warnings)


@pytest.mark.parametrize(
    ("name", "phrase"),
    [
        ("gpu:v1.12.60", "is for Talos v1.12.60"),
        ("installer-secureboot/" + "0" * 64, "Secure Boot, which is off"),
        ("aws-installer/" + "0" * 64, "platform aws"),
        ("installer/OWN", "runs now"),
    ],
)
def test_an_installer_whose_name_rules_it_out(site, name, phrase):
    own = site.factory.put(site.add().schematic)
    (blocker,) = site.plan(gpu_talos_installer=f"{site.factory.host}/{name.replace('OWN', own)}").blockers
    assert (blocker.code, phrase in blocker.message) == ("talos_installer_mismatch", True)


@pytest.mark.parametrize(
    ("others", "blockers", "is_warned"),
    [([], [], True), ([[]], ["etcd_quorum"], False), ([[], []], [], False)]
    + [([[], [fault]], ["etcd_quorum"], False) for fault in ("etcd", "unreachable")],
)
def test_etcd_must_keep_its_quorum(site, others, blockers, is_warned):
    site.add(control_plane=True)
    for number, faults in enumerate(others):
        site.add(f"other-{number}", control_plane=True, faults=faults)
    plan = site.plan()
    assert (codes(plan.blockers), "single_control_plane" in codes(plan.warnings)) == (blockers, is_warned)


@pytest.mark.parametrize(
    ("client", "version", "is_blocked"),
    [
        ("v1.12.0", "v1.11.6", True),
        ("v1.12.4", "v1.7.7", True),
        ("v1.13.0-alpha.1", "v1.11.6", True),
        ("v1.12.4", "v1.12.6", False),
        ("v1.12.5", "v1.11.6", False),
        ("v1.12.11", "v1.11.6", False),
        ("v1.11.6", "v1.11.6", False),
    ],
)
def test_a_talosctl_that_would_cut_the_machine_config_short_may_not_patch(
    site, monkeypatch, client, version, is_blocked
):
    monkeypatch.setattr(talosctl, "CLIENT", client)
    site.add(version=version)
    assert codes(site.plan().blockers) == ["talosctl_unsafe"] * is_blocked
    site["node"].save(modules=MODULES)
    assert site.plan().blockers == []


def test_a_private_schematic_is_not_sent_to_the_public_factory(site, monkeypatch):
    monkeypatch.setattr(installer, "PUBLIC_FACTORY", site.factory.host)
    node = site.add(schematic={"customization": {"embeddedMachineConfiguration": "token: s3cret"}})
    site.factory.schematics.clear()
    assert (codes(site.plan().blockers), site.factory.schematics) == (["talos_schematic_unknown"], {})
    site.factory.put(node.schematic)
    assert site.plan().blockers == []


def test_a_private_factory_need_not_know_the_schematic_that_the_node_carries(site):
    site.add()
    site.factory.schematics.clear()
    site.converge()
    assert "iscsi-tools" in site["node"].extensions


@pytest.mark.parametrize("variables", [{}, {"gpu_talos_schematic": OWN_SCHEMATIC}])
def test_secure_boot_stays_with_the_factory_whose_key_the_firmware_trusts(site, variables):
    site.add(secure_boot=True, built_by="https://127.0.0.2:9/")
    (blocker,) = site.plan(**variables).blockers
    assert (blocker.code, "127.0.0.2:9" in blocker.message) == ("talos_signing_key", True)
    for state in ({"built_by": f"{site.factory.url}/"}, {"built_by": "https://127.0.0.2:9/", "secure_boot": False}):
        site["node"].save(**state)
        assert site.plan(**variables).blockers == []


def test_the_cluster_has_its_say(site):
    site.add(address="127.1.0.1")

    def plan(name="node", **changes):
        return site.plan(node=cluster_node(name, addresses=["127.1.0.1"], **changes))

    assert (plan().blockers, plan().needs_idle, plan().old_boot_id) == ([], True, "first")
    assert codes(plan(gpu_pods=["ml/train"], ready=False).blockers) == ["node_not_ready", "node_busy"]
    assert codes(plan("another").blockers) == ["talos_wrong_node"]
    assert site.apply(plan()).problem is None
    after = plan(gpu_pods=["ml/train"], is_cordoned=True)
    assert (after.blockers, codes(after.warnings)) == ([], ["talos_cordoned"])


def test_a_preinstalled_node_needs_no_talosconfig(site):
    plan = site.plan(node=cluster_node("node"), gpu_driver_source="preinstalled", gpu_talos_config="/nowhere")
    assert (plan.blockers, plan.texts, codes(plan.warnings)) == ([], [], ["talos_unreadable"])


def test_an_address_cannot_name_two_nodes(site):
    assert codes(site.plan("127.1.0.1,127.1.0.2").blockers) == ["bad_setting"]


@pytest.mark.parametrize(
    "variables",
    [
        {"gpu_talos_factory": "https://robot:s3cret@factory.example"},
        {"gpu_talos_endpoints": ["a,b"]},
        {"gpu_talos_schematic": ["siderolabs/zfs"]},
        {"gpu_talos_schematic": "schematic.yaml"},
        {"gpu_talos_schematic": {"customisation": {}}},
        {"gpu_talos_installer": "Not An Image"},
        {"gpu_talos_installer": "registry.example/gpu", "gpu_talos_schematic": {}},
    ],
)
def test_bad_settings(variables):
    with pytest.raises(Blocked, match=next(iter(variables))) as raised:
        read_settings(**variables)
    assert "s3cret" not in str(raised.value)


def test_a_missing_talosctl_is_named(tmp_path):
    with pytest.raises(TalosError, match=r"Cannot run .*gpu_talos_binary"):
        Talosctl(str(tmp_path / "talosctl"), "node").get("extensions")
