"""What an export asks of a host, and what a host is given from a lock file."""

import copy
import json

import pytest
from ansible_collections.gpufleet.nvidia.plugins.module_utils._node import paths
from ansible_collections.gpufleet.nvidia.plugins.plugin_utils._host.packages import locked
from ansible_collections.gpufleet.nvidia.plugins.plugin_utils._model import package_index
from ansible_collections.gpufleet.nvidia.plugins.plugin_utils._model.findings import Blocked
from ansible_collections.gpufleet.nvidia.plugins.plugin_utils._model.lock_file import Lock
from ansible_collections.gpufleet.nvidia.plugins.plugin_utils._planner import node
from ansible_collections.gpufleet.nvidia.plugins.plugin_utils._planner.mirror import package_export
from ansible_collections.gpufleet.nvidia.plugins.plugin_utils._workflows import package_access

from tools.example_facts import KERNEL, bare_host, plan_host, read_settings, working_driver

SYSTEM, URL = "ubuntu-24.04-x86_64", "https://mirror.lab.test/gpu"
OPEN, CLOSED = ["libnvidia-compute-580", "nvidia-dkms-580-open"], ["libnvidia-compute-580", "nvidia-dkms-580"]
TOOLKIT = [
    "nvidia-container-toolkit",
    "nvidia-container-toolkit-base",
    "libnvidia-container-tools",
    "libnvidia-container1",
]


def locked_set(version, names, kernel_module=None, hosts=("twin",)):
    about = {"component": "driver" if kernel_module else "toolkit", "version": version, "kernel_module": kernel_module}
    about |= {"source": "nvidia", "prebuilt": False, "hosts": list(hosts), "kernels": [KERNEL]}
    return about | {"members": dict.fromkeys(names, f"{version}-1")}


def section(*drivers):
    sets = [*(drivers or [locked_set("580.126.20", OPEN, "open")]), locked_set("1.19.1", TOOLKIT)]
    found = [(f"linux-headers-{KERNEL}", "1"), *(item for one in sets for item in one["members"].items())]
    files = [{"name": name, "version": full, "path": f"{name}_{full}.deb"} for name, full in found]
    packages = [file | {"size": 1, "sha256": "0" * 64} for file in files]
    return package_index.section({SYSTEM: {"manager": "apt", "sets": sets, "indexes": [], "packages": packages}})


def provisioned(version="580.126.20", **changes):
    files, installed = {}, {}
    for one in (locked_set(version, OPEN, "open"), locked_set("1.19.1", TOOLKIT)):
        record = {"format": 1, "version": one["version"], "kernel_module": one["kernel_module"]}
        files[paths.RECORD.format(one["component"])] = json.dumps(record | {"packages": one["members"]})
        installed |= {
            name: {"version": full, "held": True, "configured": True} for name, full in one["members"].items()
        }
    state = {"files": files, "packages": {"installed": installed}, "kernel": {"with_headers": [KERNEL]}}
    return bare_host("a", driver=working_driver(version), **state | changes)


@pytest.fixture
def planned(tmp_path):
    def plan(facts, packages=None, answers=None, **variables):
        (tmp_path / "lock.json").write_text(Lock().text())
        chosen = {"gpu_mirror_lock_file": str(tmp_path / "lock.json"), "gpu_mirror_repository": URL}
        settings = read_settings(gpu_allow_reboot=True, **chosen | variables)
        facts["packages"]["locked"] = locked.for_host(section() if packages is None else packages, "a", facts, settings)
        return plan_host(facts, settings, **answers or {})

    return plan


def test_a_bare_host_gets_the_locked_versions_from_the_mirror_and_no_repository_entry(planned):
    plan = planned(bare_host("a"))
    assert (plan.blockers, plan.driver["version"], plan.toolkit["version"]) == ([], "580.126.20", "1.19.1")
    assert not [step for step in plan.texts if "repository" in step]
    for component, names in (("driver", OPEN), ("toolkit", TOOLKIT)):
        mirror = plan.work[component].actions["download"]["mirror"]
        assert (mirror["url"], {file["name"] for file in mirror["packages"]}) == (f"{URL}/{SYSTEM}", set(names))


def test_the_lock_moves_an_installed_driver_and_leaves_a_converged_host_alone(planned):
    assert (
        "install and hold driver 580.126.20 in place of 580.95.05 (2 packages)"
        in planned(provisioned("580.95.05")).texts
    )
    assert planned(provisioned()).package_requests == {}
    assert planned(provisioned("580.95.05"), {}).blockers == []


@pytest.mark.parametrize(
    ("host", "variables", "expected"),
    [
        ({}, {}, ("580.178.04", "open")),
        ({"gpus": ("1db1",)}, {}, ("580.95.05", "proprietary")),
        ({}, {"gpu_driver_version": "580.126.20"}, ("580.126.20", "open")),
        ({}, {"gpu_driver_branch": "595"}, ("595.91.07", "open")),
    ],
)
def test_of_several_drivers_a_host_gets_the_one_that_suits_it(planned, host, variables, expected):
    drivers = [locked_set(version, OPEN, "open") for version in ("580.126.20", "580.178.04")]
    drivers += [locked_set("580.95.05", CLOSED, "proprietary")]
    drivers += [locked_set("595.91.07", ["libnvidia-compute", "nvidia-dkms-open"], "open")]
    plan = planned(bare_host("a", **host), section(*drivers), **variables)
    assert (plan.blockers, (plan.driver["version"], plan.driver["kernel_module"])) == ([], expected)


def test_a_host_gets_the_driver_that_was_exported_from_it(planned):
    drivers = [locked_set("580.126.20", OPEN, "open", ["a"]), locked_set("580.178.04", OPEN, "open")]
    assert planned(bare_host("a"), section(*drivers)).driver["version"] == "580.126.20"


OTHER_KERNEL = {"kernel": {"targets": ["6.8.0-91-generic"]}, "driver": {"built": {"6.8.0-91-generic": None}}}
UNIT = {"enablement": "not-found", "active": False, "log": None}
FABRIC = {"fabric": {"kind": "nvswitch", "manager": UNIT, "gpus": [], "without_umad": []}}


@pytest.mark.parametrize(
    ("host", "variables", "code", "phrase"),
    [
        ({"system": "debian 12"}, {}, "not_locked", f"no packages for debian-12-x86_64, only for {SYSTEM}"),
        ({"machine": "aarch64"}, {}, "not_locked", "no packages for ubuntu-24.04-aarch64"),
        ({"system": "opensuse-leap 15.6"}, {}, "not_locked", "uses zypper"),
        (OTHER_KERNEL, {}, "not_locked", f"lacks linux-headers-6.8.0-91-generic. For {SYSTEM} it has kernel {KERNEL}"),
        ({}, {"gpu_driver_branch": "595"}, "not_locked", "needs driver 595.* (open), and"),
        ({}, {"gpu_toolkit_version": "1.20.0"}, "not_locked", "has toolkit 1.19.1"),
        ({"gpus": ("1db1",)}, {}, "not_locked", "(proprietary), and"),
        (FABRIC, {}, "not_locked", "needs nvidia-fabricmanager, libnvidia-nscq"),
        ({}, {"gpu_mirror_repository": None}, "bad_setting", "gpu_mirror_repository is not set"),
    ],
)
def test_a_host_that_the_lock_does_not_cover_is_blocked(planned, host, variables, code, phrase):
    first = planned(bare_host("a", **host), **variables).blockers[0]
    assert first.code == code
    assert phrase in first.message


def test_a_host_may_keep_its_own_repositories(planned):
    plan = planned(bare_host("a", "debian 12"), gpu_mirror_packages=False)
    assert (plan.blockers, {found.code for found in plan.warnings}) == ([], {"packages_not_locked"})
    assert "mirror" not in plan.work["driver"].actions["download"]


def test_the_mirror_s_faults_and_32_bit_packages_are_blockers(planned):
    damaged = {"driver": {"problem": "mirror_damaged", "detail": "x.deb is missing"}}
    assert "Import the bundle" in planned(bare_host("a"), answers=damaged).blockers[0].fix
    foreign = {"driver": {"foreign": ["libnvidia-gl:i386"]}}
    assert "libnvidia-gl:i386" in planned(bare_host("a"), answers=foreign).blockers[0].message


@pytest.mark.parametrize(
    ("change", "code"),
    [
        (lambda found: found.update(format=2), "unknown_format"),
        (lambda found: found["repositories"][SYSTEM].pop("sets"), "lock_unreadable"),
        (lambda found: found["repositories"][SYSTEM]["packages"][0].update(path="../x.deb"), "lock_unreadable"),
        (lambda found: found["repositories"][SYSTEM]["packages"][0].update(size="1"), "lock_unreadable"),
        (lambda found: found["repositories"].update({"..": found["repositories"][SYSTEM]}), "lock_unreadable"),
    ],
)
def test_a_damaged_section_is_refused(change, code):
    found = section()
    change(found)
    with pytest.raises(Blocked) as raised:
        package_index.repositories(found, "lock.json")
    assert raised.value.findings[0].code == code


def test_the_login_is_that_of_the_mirror_s_host_and_never_travels_in_the_clear():
    def arguments(url, **entry):
        entries = {
            "mirror.lab.test:443": {"username": "u", "password": "p"},
            "mirror.lab.test:81": {"username": "u"} | entry,
        }
        return package_access.arguments(read_settings(gpu_mirror_repository=url, gpu_registries=entries), None, True)

    assert arguments(URL) == {"access": {"mirror_authorization": "Basic dTpw"}}
    assert arguments("https://other.lab.test") == {}
    assert arguments("http://mirror.lab.test:81", plain_http=True)
    with pytest.raises(Blocked, match="unencrypted"):
        arguments("http://mirror.lab.test:81")


def survey_of(facts, **variables):
    settings = read_settings(gpu_allow_reboot=True, **variables)
    return package_export.ask(plan_host(facts, settings), facts, settings)


def test_an_export_asks_a_provisioned_host_for_all_that_a_bare_twin_needs():
    parts = survey_of(provisioned()).parts
    assert (parts["driver"]["bare"]["packages"], parts["driver"]["bare"]["version"]) == (OPEN, "580.126.20")
    assert (parts["toolkit"]["bare"]["packages"], parts["toolkit"]["bare"]["version"]) == (TOOLKIT, "1.19.1")
    assert parts["driver"]["spare"] == [f"linux-headers-{KERNEL}"]


def test_an_export_of_a_new_version_takes_the_way_back_along():
    part = survey_of(provisioned(), gpu_driver_version="580.178.04").parts["driver"]
    assert (part["bare"]["version"], part["actual"]["version"]) == ("580.178.04", "580.178.04")
    assert part["former"] == [f"{name}=580.126.20-1" for name in OPEN]


def test_what_cannot_be_exported_is_a_blocker_only_where_it_is_ours_to_install():
    result = {"descriptions": {}, "has_leftovers": False}
    result["answers"] = {"driver": {"problem": "version_unavailable", "detail": "none"}}
    ours, theirs = survey_of(provisioned()), survey_of(provisioned(files={}))
    for survey in (ours, theirs):
        package_export.record(survey, result)
    assert [(found.code, found.nodes) for found in ours.blockers] == [("version_unavailable", ["a"])]
    assert (theirs.blockers, theirs.warnings[0].code) == ([], "packages_not_exported")
    assert "uses zypper" in survey_of(bare_host("a", "opensuse-leap 15.6")).warnings[0].message


def test_a_twin_needs_no_gpu():
    settings = read_settings(gpu_driver_device_ids=["1db1"])
    twin = package_export.as_twin(bare_host("a", gpus=()), settings)
    assert node.plan_host("a", "", settings, twin, None, ["driver"], {}).driver["kernel_module"] == "proprietary"


def test_each_lacking_file_is_downloaded_by_one_host_and_first_by_one_that_has_begun():
    def survey(host, *specs, **more):
        sets = [locked_set("580.126.20", OPEN, "open", [host])]
        return package_export.Survey(host=host, system=SYSTEM, manager="apt", sets=sets, groups=[list(specs)], **more)

    surveys = [survey("a", "x=1", "y=1:2"), survey("b", "x=1", "z=1", has_leftovers=True), survey("c", "x=1", "w=1")]
    before = copy.deepcopy(surveys)
    orders = package_export.assign(surveys, {SYSTEM: {"x_1.deb", "y_1_2.deb", "z_1.deb"}})
    assert orders == {"b": [["x=1", "z=1"]], "a": [["y=1:2"]]}
    assert package_export.add_up(surveys) == package_export.add_up(surveys[::-1])
    assert (package_export.add_up(surveys)[SYSTEM].sets[0]["hosts"], surveys) == (["a", "b", "c"], before)
