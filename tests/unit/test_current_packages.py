"""Plans against repositories as they are today. apt is real, with an index and a database of its own."""

import shutil
import subprocess
import tempfile
from pathlib import Path

import pytest
from ansible.utils.vars import merge_hash
from ansible_collections.gpufleet.nvidia.plugins.module_utils._node import paths
from ansible_collections.gpufleet.nvidia.plugins.module_utils._node.packages import repository_files, resolve
from ansible_collections.gpufleet.nvidia.plugins.module_utils._node.packages.apt_resolve import AptTrial
from ansible_collections.gpufleet.nvidia.plugins.module_utils._node.packages.manager import Unresolvable
from ansible_collections.gpufleet.nvidia.plugins.plugin_utils._host.packages import held_set
from ansible_collections.gpufleet.nvidia.plugins.plugin_utils._model.records import Record
from ansible_collections.gpufleet.nvidia.plugins.plugin_utils._planner import node

from tools.example_facts import KERNEL, bare_host, plan_host, read_settings, working_driver

OLD, NEW = "595.91.07-1", "620.70.06-1"
DRIVER, DIRECT = ["libnvidia-compute", "nvidia-dkms-open"], "nvidia-fabricmanager-direct"
SWITCHES = {"kind": "nvswitch", "manager": {"enablement": "enabled", "active": True}, "gpus": [], "without_umad": []}
# Name, version and dependencies.
CUDA = [
    ("dkms", "3", ""),
    *((name, full, "") for name in [*DRIVER, "libnvidia-nscq"] for full in (OLD, NEW)),
    ("nvidia-fabricmanager", OLD, ""),
    ("nvidia-fabricmanager", "620-1", DIRECT),
    (DIRECT, "2.0.0.rel106-1", "libnvidia-fmdrv1"),
    ("libnvidia-fmdrv1", NEW, ""),
]
GCC_12 = {KERNEL: {"program": "x86_64-linux-gnu-gcc-12", "is_installed": False}}

needs_apt = pytest.mark.skipif(not shutil.which("apt-get"), reason="apt is not installed")


def stanzas(rows, more):
    return "".join(
        f"Package: {name}\nVersion: {version}\nArchitecture: all\n{more}\n" + f"Depends: {needs}\n" * bool(needs) + "\n"
        for name, version, needs in rows
    )


def resolved(facts, offered, **variables):
    arguments = ("a", "", read_settings(gpu_allow_reboot=True, **variables), facts, None, ["driver"])
    request = node.plan_host(*arguments, {}).package_requests["driver"] | {"only_from": ""}
    installed = facts["packages"]["installed"]
    with tempfile.TemporaryDirectory() as folder:
        trial = AptTrial(folder, [])
        repository = trial.copy("repository", "", [])
        Path(repository, "Packages").write_text(stanzas(offered, "Filename: ./a.deb\nSize: 1"))
        rows = [(name, state["version"], "") for name, state in installed.items()]
        trial.configure({"Dir::State::status": trial.write("status", stanzas(rows, "Status: install ok installed"))})
        trial.use_only(repository)
        trial.refresh()
        answer = {"key": "key", "way_back": {}, "unobtainable": [], "foreign": [], "shortages": []}
        try:
            answer |= resolve.resolve_one(trial, installed, request)
        except Unresolvable as error:
            answer = error.answer
    return node.plan_host(*arguments, {"driver": answer})


def host(members=None, system="ubuntu 22.04", **changes):
    facts = bare_host("a", system, kernel={"with_headers": [KERNEL]}, **changes)
    if members:
        version = members[DRIVER[0]].split("-")[0]
        fabric = facts["fabric"] and "nvswitch"
        facts["files"][paths.RECORD.format("driver")] = Record(version, members, "open", fabric=fabric).text()
        facts["driver"] = merge_hash(facts["driver"], working_driver(version))
        for name, full in members.items():
            facts["packages"]["installed"][name] = {"version": full, "held": True, "configured": True}
    return facts


def codes(findings):
    return [found.code for found in findings]


SET_595 = dict.fromkeys([*DRIVER, "libnvidia-nscq", "nvidia-fabricmanager"], OLD)
SET_620 = dict.fromkeys([*DRIVER, "libnvidia-nscq", "libnvidia-fmdrv1"], NEW) | {DIRECT: "2.0.0.rel106-1"}


@needs_apt
@pytest.mark.parametrize(
    ("before", "branch", "after"), [({}, "620", SET_620), (SET_595, "620", SET_620), (SET_620, "595", SET_595)]
)
def test_fabric_manager_has_a_version_of_its_own_from_branch_620(before, branch, after):
    plan = resolved(host(before, fabric=SWITCHES), CUDA, gpu_driver_branch=branch)
    work = plan.work["driver"].actions
    assert (plan.blockers, plan.warnings) == ([], [])
    assert sorted(work["install"]) == sorted(map("=".join, after.items()))
    assert (set(work["hold"]), set(work.get("uninstall", []))) == (after.keys(), before.keys() - after.keys())


@pytest.mark.parametrize(("branch", "warnings"), [("620", []), ("650", ["driver_untested"])])
def test_a_branch_newer_than_the_tables_gets_the_newest_names_and_a_warning(branch, warnings):
    facts = host(system="rocky 9.6", fabric=SWITCHES)
    plan = plan_host(facts, read_settings(gpu_driver_version=f"{branch}.70.06"))
    request = plan.package_requests["driver"]
    assert (request["packages"][2:], request["loose"]) == (["libnvidia-fmdrv", "libnvidia-nscq"], [DIRECT])
    assert (plan.blockers, codes(plan.warnings)) == ([], warnings)


@needs_apt
def test_the_kernel_s_compiler_is_installed_with_the_driver_under_the_same_steps():
    offered = [*CUDA, ("gcc-12", "12.3.0-1", "")]
    plan, without = (resolved(host(compilers=found), offered, gpu_driver_branch="595") for found in (GCC_12, {}))
    assert (
        "gcc-12" in plan.work["driver"].actions["install"],
        "gcc-12" in without.work["driver"].actions["install"],
    ) == (True, False)
    assert (plan.texts, plan.warnings) == (without.texts, [])


@needs_apt
def test_the_compiler_is_installed_for_a_new_kernel_but_not_for_one_that_has_its_module():
    facts = host(dict.fromkeys(DRIVER, OLD), compilers=GCC_12)
    assert "gcc-12" not in plan_host(facts, read_settings()).package_requests["driver"]["optional"]
    facts["driver"]["built"][KERNEL] = None
    plan = resolved(facts, [*CUDA, ("gcc-12", "12.3.0-1", "")])
    assert (plan.work["driver"].actions["install"], "install gcc-12" in plan.texts) == (["gcc-12"], True)


@needs_apt
def test_a_compiler_that_no_repository_has_is_a_warning():
    plan = resolved(host(compilers=GCC_12), CUDA, gpu_driver_branch="595")
    assert (plan.blockers, codes(plan.warnings)) == ([], ["compiler_mismatch"])


@needs_apt
@pytest.mark.parametrize(("fits", "expected"), [("580.126.20-1", ["headers_missing"]), ("580.178.04-1", [])])
def test_a_signed_module_that_the_driver_has_left_behind_asks_for_a_newer_kernel(fits, expected):
    module, common = f"linux-modules-nvidia-580-server-open-{KERNEL}", "nvidia-kernel-common-580-server"
    offered = [(name, "580.178.04-0ubuntu1", "") for name in (common, "nvidia-utils-580-server")]
    offered += [("nvidia-headless-no-dkms-580-server-open", "580.178.04-0ubuntu1", common)]
    plan = resolved(host(secure_boot=True), [*offered, (module, "6.8.0-90.91", f"{common} (<= {fits})")])
    assert codes(plan.blockers) == expected
    assert all(module in found.message and "newest kernel" in found.fix for found in plan.blockers)


@needs_apt
@pytest.mark.parametrize("component", repository_files.COMPONENTS)
def test_nvidia_s_own_entry_can_be_added_beside_ours(component, tmp_path):
    url = "http://repository.invalid/cuda/x86_64"
    ours = repository_files.definition("apt", component, url, repository_files.files_of("apt", component).key)
    (tmp_path / "gpufleet.list").write_text(ours)
    (tmp_path / "cuda.list").write_text(f"deb [signed-by=/usr/share/keyrings/cuda-archive-keyring.gpg] {url}/ /\n")
    options = [f"-oDir={tmp_path}", f"-oDir::Etc::SourceParts={tmp_path}", "-oDir::State::status=/dev/null"]
    done = subprocess.run(["apt-get", *options, "update", "--print-uris"], capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, "")


def test_the_entry_of_the_first_release_stays_until_packages_are_installed(monkeypatch):
    monkeypatch.setattr(held_set.openpgp, "is_only_key", lambda *_: True)
    files = repository_files.files_of("apt", "driver")
    entry = f"deb [signed-by={files.key}] http://repository.invalid/ubuntu2204/x86_64 "
    facts = host(dict.fromkeys(DRIVER, OLD), packages={"files": {files.source: entry + "/\n"}})
    mirror = {"gpu_driver_repository": "http://repository.invalid"}
    assert "driver" not in plan_host(facts, read_settings(**mirror)).package_requests
    plan = plan_host(facts, read_settings(gpu_driver_version="620.70.06", **mirror))
    assert {"path": files.source, "content": entry + "./\n"} in plan.work["driver"].actions["files"]
    assert not any("repository" in step for step in plan.work["driver"].texts)


@pytest.mark.parametrize(
    ("system", "certificate", "command"),
    [
        (
            "debian 12",
            "/var/lib/dkms/mok.pub",
            "-keyout /var/lib/dkms/mok.key -outform DER -out /var/lib/dkms/mok.pub`",
        ),
        ("ubuntu 24.04", "/var/lib/shim-signed/mok/MOK.der", "`update-secureboot-policy --new-key`"),
        ("rocky 9.6", "/site/mok.der", "/etc/dkms/framework.conf"),
    ],
)
def test_the_advice_for_a_signing_key_works_before_dkms_3_1(system, certificate, command):
    facts = host(system=system, secure_boot=True, signing={"certificate": certificate})
    (blocker,) = plan_host(facts, read_settings(gpu_driver_package_source="nvidia")).blockers
    assert "generate_mok" not in blocker.fix
    assert (command in blocker.fix, f"Unless {certificate} exists" in blocker.fix) == (True, True)
