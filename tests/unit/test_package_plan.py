"""Which packages each system is asked for, and what is made of the answer."""

import json

import pytest
from ansible_collections.gpufleet.nvidia.plugins.module_utils._node import paths
from ansible_collections.gpufleet.nvidia.plugins.module_utils._node.packages.names import digest
from ansible_collections.gpufleet.nvidia.plugins.module_utils._node.system import operating_system as system
from ansible_collections.gpufleet.nvidia.plugins.plugin_utils._host.driver import packages as driver_packages
from ansible_collections.gpufleet.nvidia.plugins.plugin_utils._host.driver.packages import Needs
from ansible_collections.gpufleet.nvidia.plugins.plugin_utils._host.toolkit import plan as toolkit
from ansible_collections.gpufleet.nvidia.plugins.plugin_utils._model import records
from ansible_collections.gpufleet.nvidia.plugins.plugin_utils._model.findings import Blocked
from ansible_collections.gpufleet.nvidia.plugins.plugin_utils._model.node_plan import Target
from ansible_collections.gpufleet.nvidia.plugins.plugin_utils._model.work import Work
from ansible_collections.gpufleet.nvidia.plugins.plugin_utils._platforms import kernel_headers, linux
from support.shared_data import shared

from tools.example_facts import KERNEL, bare_host, plan_host, read_settings, working_driver

OPEN, PROPRIETARY = Target("580", None, "open"), Target("580", None, "proprietary")
ARCH_KERNEL = {"kernel_packages": {KERNEL: {"name": "linux-zen", "version": "6.8.zen1-1"}}}
DEBIAN = ["nvidia-driver-cuda", "nvidia-kernel-open-dkms"]
UBUNTU = ["libnvidia-compute-580", "nvidia-dkms-580-open"]
RPM = ["nvidia-driver-cuda", "kmod-nvidia-open-dkms"]
SUSE = ["nvidia-compute-utils-G06", "nvidia-open-driver-G06"]
ARCH = ["nvidia-utils", "nvidia-open-dkms"]
# The package manager, the folder of NVIDIA's repository, and the packages.
PLANS = {
    "debian-12": ("apt", "debian12", DEBIAN),
    "debian-13": ("apt", "debian13", DEBIAN),
    **{f"ubuntu-{year}.04": ("apt", f"ubuntu{year}04", UBUNTU) for year in (22, 24, 26)},
    **{f"{name}-{n}": ("dnf", f"rhel{n}", RPM) for name in ("rhel", "rocky", "almalinux") for n in (8, 9, 10)},
    **{f"fedora-{n}": ("dnf", f"fedora{n}", RPM) for n in (42, 43)},
    "amzn-2": ("dnf", "rhel7", ["nvidia-driver-latest-dkms-cuda", "kmod-nvidia-open-dkms"]),
    "amzn-2023": ("dnf", "amzn2023", RPM),
    "sles-15": ("zypper", "sles15", SUSE),
    "opensuse-leap-15": ("zypper", "opensuse15", SUSE),
    "opensuse-leap-16": ("zypper", "suse16", SUSE),
    **dict.fromkeys(("arch", "arch-container", "manjaro"), ("pacman", None, ARCH)),
}


def host(system_name, **changes):
    return bare_host("a", system_name, **({"packages": ARCH_KERNEL} | changes))


def with_record(system_name, installed=None, **fields):
    text = json.dumps({"format": 1, "version": "580.126.20", "kernel_module": "open", "packages": {}} | fields)
    files = {paths.RECORD.format("driver"): text}
    return host(system_name, files=files, driver=working_driver("580.126.20"), packages={"installed": installed or {}})


def planned(facts, target=OPEN, needs=None, answer=None, **variables):
    work, record = Work(), records.read(facts, "driver")
    driver_packages.plan(work, facts, read_settings(**variables), target, needs or Needs(), record, answer)
    return work


def request(*arguments, **variables):
    return planned(*arguments, **variables).package_request


def summary(found):
    return found["manager"], found["url"].split("/")[-2] if found["url"] else None, found["packages"]


def test_each_real_os_release_is_planned_or_refused_by_name():
    for path in shared("os-release").iterdir():
        release = system.parse_assignments(path.read_text())
        keys = ("ID", "VERSION_ID", "PRETTY_NAME", "ID_LIKE", "VARIANT_ID", "OSTREE_VERSION")
        facts = host(f"{release['ID']} 0", os={key.lower(): release.get(key, "") for key in keys})
        plan = plan_host(facts, read_settings(gpu_driver_source="host"))
        if path.name in PLANS:
            assert (plan.blockers, summary(plan.package_requests["driver"])) == ([], PLANS[path.name]), path.name
            assert "nvidia-container-toolkit" in plan.package_requests["toolkit"]["packages"]
        else:
            (blocker,) = plan.blockers
            assert (blocker.code, release["PRETTY_NAME"] in blocker.message) == ("unsupported_system", True)
            assert ("immutable" in blocker.message) == any(word in path.name for word in ("cos-", "talos", "flatcar"))


@pytest.mark.parametrize("name", [name for name, (_, folder, _) in PLANS.items() if folder])
def test_the_default_plan(name):
    assert summary(request(host(" ".join(name.rsplit("-", 1))))) == PLANS[name]


@pytest.mark.parametrize(
    ("system_name", "changes", "phrase"),
    [
        ("fedora 43", {"os": {"variant_id": "coreos"}}, "immutable"),
        ("rhel 10.1", {"os": {"ostree_version": "10.1.20251005-0"}}, "immutable"),
        ("talos v1.13.9", {}, "immutable"),
        ("rocky 9.3", {"packages": {"manager": None}}, "its package manager, dnf, is missing"),
        ("arch 0", {"machine": "aarch64"}, "only for x86_64"),
        ("debian 12", {"machine": "ppc64le"}, "only for x86_64 and aarch64"),
        ("ubuntu 25.10", {}, "Ubuntu 25.10 on x86_64 is not supported"),
    ],
)
def test_refusals(system_name, changes, phrase):
    facts = host(system_name, **changes)
    assert not linux.is_supported(facts)
    with pytest.raises(Blocked, match=phrase):
        linux.identify(facts)


def test_what_saved_nodes_can_tell():
    assert all(linux.covers(*found) for found in [("rocky", "9.3"), ("arch", ""), ("arch", "0"), ("amzn", "2")])
    assert not any(linux.covers(*found) for found in [("ubuntu", "20.04"), ("rhcos", "4.13"), ("", "")])


@pytest.mark.parametrize(
    ("system_name", "driver", "toolkit_folder"),
    [
        ("debian 13", "debian13/sbsa/8793F200.pub", "deb/arm64"),
        ("rhel 10.0", "rhel10/sbsa/CDF6BA43.pub", "rpm/aarch64"),
        ("opensuse-leap 15.6", "sles15/sbsa/D42D0685.pub", "rpm/aarch64"),
    ],
)
def test_a_mirror_on_arm64(system_name, driver, toolkit_folder):
    facts = host(system_name, machine="aarch64")
    assert request(facts, gpu_driver_repository="https://m.example/c")["key_url"] == f"https://m.example/c/{driver}"
    work, _ = toolkit.plan_for_host(facts, read_settings(gpu_toolkit_repository="https://m.example/t"), None)
    assert work.package_request["url"] == f"https://m.example/t/stable/{toolkit_folder}"


def test_each_key_is_the_one_that_its_file_is_named_after():
    keys = [row.nvidia.key for row in linux.PLATFORMS.values() if row.nvidia]
    assert all(key.fingerprint.endswith(key.file.removesuffix(".pub").upper()) for key in keys)


@pytest.mark.parametrize(
    ("system_name", "kernel", "headers"),
    [
        ("rocky 9.3", "5.14.0-362.8.1.el9_3.x86_64", "kernel-devel=5.14.0-362.8.1.el9_3"),
        ("rhel 9.6", "5.14.0-570.el9.x86_64+rt", "kernel-rt-devel=5.14.0-570.el9"),
        ("amzn 2023", "6.1.150-174.273.amzn2023.x86_64", "kernel-devel=6.1.150-174.273.amzn2023"),
        ("amzn 2023", "6.12.40-64.114.amzn2023.x86_64", "kernel6.12-devel=6.12.40-64.114.amzn2023"),
        ("sles 15.7", "6.4.0-150700.20.6-azure", "kernel-azure-devel=6.4.0-150700.20.6"),
        ("arch 0", KERNEL, "linux-zen-headers=6.8.zen1-1"),
    ],
)
def test_headers_are_those_of_the_exact_kernel(system_name, kernel, headers):
    assert kernel_headers.exact(host(system_name), kernel) == headers


def test_a_running_kernel_that_an_upgrade_has_replaced_has_no_headers():
    with pytest.raises(Blocked, match="reboot into the new kernel"):
        request(bare_host("a", "arch 0"))


@pytest.mark.parametrize(
    ("system_name", "target", "variables", "source"),
    [
        ("debian 12", PROPRIETARY, {}, "nvidia"),
        ("debian 13", OPEN, {}, "nvidia"),
        ("debian 13", PROPRIETARY, {}, "distribution"),
        ("ubuntu 26.04", OPEN, {"gpu_driver_branch": "580"}, "distribution"),
        ("ubuntu 26.04", OPEN, {"gpu_driver_branch": "580", "gpu_driver_package_source": "nvidia"}, "nvidia"),
    ],
)
def test_the_distribution_is_chosen_where_only_it_has_the_branch(system_name, target, variables, source):
    assert request(host(system_name), target, **variables)["source"] == source


@pytest.mark.parametrize(
    ("system_name", "target", "variables", "phrase"),
    [
        ("arch 0", PROPRIETARY, {}, "no proprietary module"),
        ("sles 15.7", Target("595", None, "proprietary"), {}, "no proprietary module of branch 595"),
        ("arch 0", OPEN, {"gpu_driver_package_source": "nvidia"}, "gpu_driver_package_source=distribution"),
        ("rocky 9.3", OPEN, {"gpu_driver_package_source": "distribution"}, "gpu_driver_package_source=nvidia"),
    ],
)
def test_what_a_source_lacks_is_a_blocker(system_name, target, variables, phrase):
    with pytest.raises(Blocked, match=phrase) as error:
        request(host(system_name), target, **variables)
    assert error.value.findings[0].code == "driver_unsuitable"


def test_only_a_branch_that_was_not_asked_for_gives_way():
    facts = host("ubuntu 26.04")
    fallbacks = [(other["version_prefix"], other["packages"][0]) for other in request(facts)["fallbacks"]]
    assert fallbacks[:2] == [("620.", "libnvidia-compute"), ("535.", "libnvidia-compute-535")]
    assert request(facts, Target("595", None, "open"), gpu_driver_branch="595")["fallbacks"] == []
    assert request(host("debian 12"), PROPRIETARY)["fallbacks"][0]["version_prefix"] == "535."


@pytest.mark.parametrize(
    ("system_name", "target", "module"),
    [
        ("ubuntu 24.04", OPEN, f"linux-modules-nvidia-580-server-open-{KERNEL}"),
        ("ubuntu 22.04", PROPRIETARY, f"linux-modules-nvidia-580-server-{KERNEL}"),
        ("almalinux 9.6", OPEN, "nvidia-open-kmod"),
        ("sles 15.7", OPEN, "nvidia-open-driver-G06-signed-cuda-kmp-generic"),
        ("almalinux 9.6", PROPRIETARY, None),
        ("almalinux 8.10", OPEN, None),
        ("debian 12", OPEN, None),
    ],
)
def test_signed_modules(system_name, target, module):
    facts = host(system_name)
    assert driver_packages.offers_signed(facts, read_settings(), target) == bool(module)
    assert not driver_packages.offers_signed(facts, read_settings(gpu_driver_package_source="nvidia"), target)
    if module:
        found = request(facts, target, Needs(signed=True))
        assert module in found["packages"] + found["headers"]
        assert (found["prebuilt"], found["prerequisites"]) == (True, [])


@pytest.mark.parametrize(
    ("system_name", "branch", "source", "names"),
    [
        ("debian 12", "580", "nvidia", ["nvidia-fabricmanager", "libnvidia-nscq"]),
        ("debian 12", "570", "nvidia", ["nvidia-fabricmanager-570", "libnvidia-nscq-570"]),
        ("rhel 9.6", "570", "nvidia", ["nvidia-fabric-manager", "libnvidia-nscq-570"]),
        ("ubuntu 24.04", "580", "distribution", ["nvidia-fabricmanager-580", "libnvidia-nscq-580"]),
    ],
)
def test_fabric_packages_come_only_with_the_hardware(system_name, branch, source, names):
    found = {
        fabric: request(
            host(system_name), Target(branch, None, "open"), Needs(fabric=fabric), gpu_driver_package_source=source
        )
        for fabric in (None, "nvswitch", "nvlink5")
    }
    assert found["nvswitch"]["packages"] == found["nvlink5"]["packages"] == found[None]["packages"] + names
    assert [fabric for fabric in found if "nvlsm" in found[fabric]["loose"]] == ["nvlink5"]


def test_an_older_record_still_reads_and_keeps_nvidia_s_repository():
    facts = with_record("ubuntu 24.04")
    assert records.read(facts, "driver") == records.Record("580.126.20", {}, "open", "nvidia", False, None)
    assert not driver_packages.offers_signed(facts, read_settings(), OPEN)


def test_a_converged_host_asks_nothing_unless_it_has_gained_a_fabric_and_a_lost_hold_is_repaired():
    target, name = Target("580", "580.126.20", "open"), "nvidia-utils-580-server"
    state = {name: {"version": "580.126.20-1", "held": False, "configured": True}}
    facts = with_record("ubuntu 24.04", state, source="distribution", packages={name: "580.126.20-1"})
    work = planned(facts, target)
    assert (work.package_request, work.texts, work.actions["hold"]) == (None, [f"hold {name}"], [name])
    assert "nvidia-fabricmanager-580" in request(facts, target, Needs(fabric="nvswitch"))["packages"]


def test_an_install_that_brings_a_kernel_is_blocked():
    answer = {"installs": {"kernel-core": "5.14.0-611.el9", "kernel-devel": "5.14.0-611.el9"}}
    (blocker,) = plan_host(host("rocky 9.3"), read_settings(), driver=answer).blockers
    assert blocker.message.endswith("would bring in the kernel kernel-core 5.14.0-611.el9.")


@pytest.mark.parametrize(("folder", "adopted"), [("amd64", True), ("$(ARCH)", True), ("arm64", False)])
def test_the_node_s_own_entry_is_known_by_its_digest(folder, adopted):
    sources = {"/etc/apt/sources.list": [digest(f"nvidia.github.io/libnvidia-container/stable/deb/{folder}")]}
    work, _ = toolkit.plan_for_host(host("debian 12", packages={"sources": sources}), read_settings(), None)
    assert work.package_request["adopted"] == adopted
