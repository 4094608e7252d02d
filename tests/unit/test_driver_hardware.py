"""Secure Boot, NVSwitches, module options and the kernel that boots next."""

import pytest
from ansible_collections.gpufleet.nvidia.plugins.module_utils._node import paths
from ansible_collections.gpufleet.nvidia.plugins.module_utils._node.facts import fabric
from ansible_collections.gpufleet.nvidia.plugins.module_utils._node.system import kernels, signing
from ansible_collections.gpufleet.nvidia.plugins.plugin_utils._host.driver import verify
from ansible_collections.gpufleet.nvidia.plugins.plugin_utils._model.findings import Blocked
from support.planning import without_a_drain

from tools.example_facts import KERNEL, bare_host, cluster, cluster_node, plan_host, read_settings, working_driver

RUNNING = {"enablement": "enabled", "active": True, "log": None}
RECORD = {
    paths.RECORD.format("driver"): '{"format": 1, "version": "580.178.04", "kernel_module": "open", "packages": {}}'
}


def codes(plan):
    return [blocker.code for blocker in plan.blockers]


def switches(kind="nvswitch", **changes):
    absent = {"enablement": "not-found", "active": False, "log": None}
    return {"kind": kind, "manager": absent, "gpus": [], "without_umad": []} | changes


def written(plan):
    return {file["path"]: file["content"] for file in plan.work["driver"].actions.get("files", [])}


@pytest.mark.parametrize(
    ("secure_boot", "lockdown", "sig_enforce", "expected"),
    [
        (True, "none [integrity] confidentiality", "N", True),
        (True, "[none] integrity confidentiality", "N", False),
        (True, "", "N", True),
        (False, "none [integrity] confidentiality", "N", True),
        (False, "[none] integrity confidentiality", "Y", True),
        (False, "", "", False),
    ],
)
def test_whether_modules_must_be_signed(secure_boot, lockdown, sig_enforce, expected):
    assert signing.is_enforced(secure_boot, lockdown, sig_enforce) is expected


def test_secure_boot_needs_signed_modules_or_an_enrolled_key():
    (blocker,) = plan_host(bare_host("a", "debian 12", secure_boot=True), read_settings()).blockers
    assert (blocker.code, "/var/lib/dkms/mok.pub" in blocker.fix) == ("secure_boot", True)
    assert not plan_host(
        bare_host("a", "debian 12", secure_boot=True, signing={"enrolled": True}), read_settings()
    ).blockers


def test_fabric_manager_comes_only_with_switches():
    plain, switched = (
        plan_host(bare_host("a", gpus=("2330",) * 8, fabric=found), read_settings()) for found in (None, switches())
    )
    assert "fabricmanager" not in str(plain.package_requests) + str(plain.texts)
    assert "nvidia-fabricmanager" in str(switched.package_requests)
    assert switched.work["driver"].actions["services"] == [
        "nvidia-fabricmanager.service",
        "nvidia-persistenced.service",
    ]


@pytest.mark.parametrize(
    ("found", "driver", "source", "blocked"),
    [
        (switches(), working_driver(), "auto", True),
        (switches(manager=RUNNING), working_driver(), "auto", False),
        (switches(manager={"enablement": "masked", "active": False}), {}, "auto", True),
        (switches("nvlink5", without_umad=[KERNEL]), {}, "operator", True),
        (switches(), {}, "operator", False),
    ],
)
def test_a_fabric_that_could_not_work(found, driver, source, blocked):
    plan = plan_host(bare_host("a", fabric=found, driver=driver), read_settings(gpu_driver_source=source))
    assert codes(plan) == ["fabric_manager_needed"] * blocked


@pytest.mark.parametrize(
    ("state", "status", "is_well"),
    [
        ("Completed", "Success", True),
        ("N/A", "N/A", True),
        ("In Progress", "N/A", False),
        ("Completed", "Timeout", False),
    ],
)
def test_verification_requires_a_completed_fabric(state, status, is_well):
    report = "".join(
        f"GPU 00000000:3B:00.0\n    Fabric\n        State   : {found}\n        Status  : {status}\n        Health\n"
        "            Bandwidth : N/A\n    Processes : None\n    Other\n        State : Off\n"
        for found in (state, state)
    )
    gpus = fabric.states(report)
    assert gpus == [{"state": state, "status": status}] * 2
    facts = bare_host("a", driver=working_driver(), fabric=switches(manager=RUNNING, gpus=gpus))
    assert len(list(verify.driver_faults(facts, "preinstalled", 1))) == (not is_well)


@pytest.mark.parametrize(
    ("enablement", "faults"), [("masked", []), ("masked-runtime", []), ("enabled", ["persistence_down"])]
)
def test_verification_lets_a_masked_persistence_daemon_be_off(enablement, faults):
    daemon = {"enablement": enablement, "active": False, "log": None}
    facts = bare_host("a", driver=working_driver() | {"persistence": daemon})
    assert [fault.code for fault in verify.driver_faults(facts, "host", 1)] == faults


def test_module_options_need_a_reboot_until_it_has_happened():
    options = {"nvidia": {"NVreg_EnableGpuFirmware": False, "NVreg_RegistryDwords": "A=1;B=2"}}
    settings = read_settings(gpu_driver_module_options=options)
    first = plan_host(bare_host("a"), settings)
    text = written(first)[paths.MODULE_OPTIONS]
    assert text.endswith('options nvidia NVreg_EnableGpuFirmware=0 NVreg_RegistryDwords="A=1;B=2"\n')
    assert not first.blockers

    def later(files, chosen=settings):
        return plan_host(bare_host("a", driver=working_driver(), files=RECORD | files), chosen)

    assert (codes(later({})), paths.OPTIONS_PENDING in written(later({}))) == (["reboot_needed"], True)
    assert codes(later({paths.MODULE_OPTIONS: text, paths.OPTIONS_PENDING: ""})) == ["reboot_needed"]
    assert codes(later({paths.MODULE_OPTIONS: text})) == []
    assert later({paths.MODULE_OPTIONS: text}, read_settings()).work["driver"].actions["remove"] == [
        paths.MODULE_OPTIONS
    ]


@pytest.mark.parametrize(
    "options",
    [
        {"nvidia": "A=1"},
        {"ext4": {"a": 1}},
        {"nvidia": {"A B": 1}},
        {"nvidia": {"A": "1\ninstall x"}},
        {"nvidia": {"A": None}},
    ],
)
def test_options_that_modprobe_would_misread(options):
    with pytest.raises(Blocked, match="gpu_driver_module_options"):
        read_settings(gpu_driver_module_options=options)


def test_a_second_owner_of_the_driver():
    on_top = bare_host("a", driver=working_driver() | {"from_runfile": True}, files=RECORD)
    assert codes(plan_host(on_top, read_settings())) == ["driver_conflict"]
    beside = plan_host(bare_host("a", driver=working_driver() | {"from_operator": True}), read_settings())
    assert [warning.code for warning in beside.warnings] == ["driver_conflict"]


@pytest.mark.parametrize(("cdi", "disruption"), [(False, "drain"), (True, "runtime_restart")])
def test_a_reload_of_systemd_is_a_drain_unless_gpus_come_through_cdi(cdi, disruption):
    live = {"handlers": {"runc": {"systemd_cgroup": True}}}
    facts = bare_host("a", driver=working_driver(), containerd={"live": live})
    found = cluster(cluster_node("a", gpu_pods=["ml/job"]), policy={"cdi": cdi})
    plan = without_a_drain(plan_host(facts, read_settings(), found), found)
    assert (plan.disruption, codes(plan)) == (disruption, [] if cdi else ["node_busy"])


EL = ("5.14.0-427.13.1.el9_4.x86_64", "5.14.0-503.11.1.el9_5.x86_64")
ARCH = ("6.12.44-1-lts", "6.16.4-hardened1-1-hardened")
EL_FILES = {f"lib/modules/{name}/vmlinuz": "" for name in EL} | {"boot/grub2/grub.cfg": "insmod blscfg\nblscfg\n"}
EL_FILES |= {f"boot/loader/entries/id-{name}.conf": f"title Linux\nlinux /vmlinuz-{name}\n" for name in EL}
EL8_UEFI = {path.replace("grub2", "efi/EFI/rocky"): text for path, text in EL_FILES.items()}
ARCH_FILES = {f"lib/modules/{name}/vmlinuz": "" for name in ARCH} | {"lib/modules/6.1.0-removed/modules.dep": ""}
ARCH_FILES |= {f"lib/modules/{name}/pkgbase": f"linux-{name.rsplit('-', 1)[1]}\n" for name in ARCH}
ARCH_MENU = "menuentry 'Arch Linux' {\nlinux /vmlinuz-linux-hardened rw\n}\n"


@pytest.mark.parametrize(
    ("files", "installed", "expected"),
    [
        (EL_FILES | {"boot/grub2/grubenv": f"saved_entry=id-{EL[0]}\n"}, EL, EL[0]),
        (EL_FILES, EL, EL[1]),
        (EL8_UEFI | {"boot/efi/EFI/rocky/grubenv": f"saved_entry=id-{EL[0]}\n"}, EL, EL[0]),
        (ARCH_FILES, ARCH, ARCH[0]),
        (ARCH_FILES | {"boot/grub/grub.cfg": ARCH_MENU}, ARCH, ARCH[1]),
    ],
)
def test_the_next_kernel_outside_debian(tmp_path, files, installed, expected):
    for path, text in files.items():
        (tmp_path / path).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / path).write_text(text)
    assert kernels.find_installed(str(tmp_path)) == list(installed)
    assert kernels.find_next_boot(installed[0], list(installed), str(tmp_path)) == expected


def test_new_packages_under_a_loaded_driver_are_a_drain_even_with_cdi():
    driver = working_driver() | {"persistence": RUNNING}
    facts = bare_host("a", driver=driver, fabric=switches(manager=RUNNING))
    found = cluster(cluster_node("a", gpu_pods=["ml/job"]), policy={"cdi": True})
    plan = without_a_drain(plan_host(facts, read_settings(gpu_driver_source="host"), found), found)
    assert (plan.disruption, plan.needs_idle, codes(plan)) == ("drain", True, ["node_busy"])
    assert len(plan.work["driver"].actions["services"]) == 2


@pytest.mark.parametrize(
    ("driver", "blockers", "warnings"), [({}, 1, 0), ({"usePrecompiled": True}, 0, 0), ({"image": "own"}, 0, 1)]
)
def test_the_operators_driver_under_secure_boot(driver, blockers, warnings):
    settings = read_settings(gpu_driver_source="operator", gpu_operator_values={"driver": driver})
    plan = plan_host(bare_host("a", secure_boot=True), settings)
    assert (codes(plan), len(plan.warnings)) == (["secure_boot"] * blockers, warnings)


def test_a_loaded_module_of_ours_proves_that_its_key_is_trusted():
    assert not plan_host(
        bare_host("a", "debian 12", secure_boot=True, driver=working_driver(), files=RECORD), read_settings()
    ).blockers


def test_a_signed_driver_without_a_module_for_the_next_kernel():
    record = {
        path: text.replace("{}", '{}, "source": "distribution", "prebuilt": true') for path, text in RECORD.items()
    }
    driver = working_driver() | {"built": working_driver()["built"] | {"5.14.0-999": None}}
    facts = bare_host(
        "a", "almalinux 9.6", secure_boot=True, driver=driver, files=record, kernel={"targets": [KERNEL, "5.14.0-999"]}
    )
    assert codes(plan_host(facts, read_settings())) == ["headers_missing"]


def test_ib_umad_is_installed_where_a_package_has_it_and_loaded_until_fabric_manager_runs():
    found = switches("nvlink5", without_umad=[KERNEL])
    facts = bare_host("a", gpus=("2901",), fabric=found)
    assert codes(plan_host(facts, read_settings(), driver={"headers": []})) == ["fabric_manager_needed"]
    assert codes(plan_host(facts, read_settings(), driver={"headers": [f"linux-modules-extra-{KERNEL}"]})) == []
    cut_short = bare_host("a", gpus=("2901",), fabric=switches("nvlink5"), driver=working_driver(), files=RECORD)
    assert "ib_umad" in plan_host(cut_short, read_settings()).work["driver"].actions["load"]


def test_dracut_is_told_to_copy_the_nouveau_block():
    plan = plan_host(bare_host("a", "rocky 9", driver={"initramfs_command": ["dracut", "--force"]}), read_settings())
    assert paths.NOUVEAU_BLOCK in written(plan)[paths.DRACUT_ITEMS]
    assert plan.work["driver"].actions["initramfs"] == ["dracut", "--force"]


@pytest.mark.parametrize(
    ("kernel", "warns"), [("5.10.220-209.869.amzn2.x86_64", True), ("4.14.355-275.amzn2.x86_64", False)]
)
def test_amazon_linux_2_and_its_two_compilers(kernel, warns):
    facts = bare_host("a", "amzn 2", kernel={"targets": [kernel]}, driver={"built": {kernel: None}})
    assert ("compiler_mismatch" in [warning.code for warning in plan_host(facts, read_settings()).warnings]) is warns
