"""What the modules on a host rely on is checked by the plan, for a change, a rollback and a removal."""

import json

import pytest
from ansible_collections.gpufleet.nvidia.plugins.module_utils._node import paths
from ansible_collections.gpufleet.nvidia.plugins.plugin_utils._model.node_plan import NodePlan
from ansible_collections.gpufleet.nvidia.plugins.plugin_utils._model.records import Record
from ansible_collections.gpufleet.nvidia.plugins.plugin_utils._model.work import Work
from ansible_collections.gpufleet.nvidia.plugins.plugin_utils._planner import node
from ansible_collections.gpufleet.nvidia.plugins.plugin_utils._planner.remove import host as removal

from tools.example_facts import KERNEL, bare_host, plan_host, read_settings, working_driver

OLD, NEW = "580.126.20", "580.178.04"
NAMES = ["libnvidia-compute-580", "nvidia-dkms-580-open"]
ADDED, RUNTIME, DRIVER = map(paths.RECORD.format, ("added", "runtime", "driver"))
LEDGER = {"format": 1, "packages": [], "automatic": [], "rpm_keys": [], "found_files": []}
LOCK = {"path": "/var/lib/dpkg/lock-frontend", "pid": 812, "program": "unattended-upgr"}
STATE = {"has_state": True, "originals": [], "gpu_users": [], "generated": [], "rpm_keys": {}}
STATE |= {"initramfs_pending": False, "reboot_pending": False, "ours": NAMES, "removable": NAMES}


def record(version):
    return Record(version, dict.fromkeys(NAMES, f"{version}-1"), "open", found={})


def progress(change=None):
    previous = json.loads(record(NEW).text()) | {"options": None, "others": {}, "kernels": [KERNEL]}
    return json.dumps({"format": 1, "previous": previous, "has_returned": False, "change": change})


def host(system="ubuntu 24.04", files=None, packages=None, driver=None, **changes):
    """With driver OLD, and the files of both drivers in its store."""
    installed = {name: {"version": f"{OLD}-1", "held": True, "configured": True} for name in NAMES}
    stored = [f"{name}_{version}-1" for name in NAMES for version in (OLD, NEW)]
    return bare_host(
        "a",
        system,
        files={DRIVER: record(OLD).text(), paths.PROGRESS: progress(), paths.NOUVEAU_BLOCK: ""} | (files or {}),
        packages={"installed": installed, "stored": stored} | (packages or {}),
        driver=working_driver(OLD) | (driver or {}),
        kernel={"with_headers": [KERNEL]},
        **changes,
    )


def upgrade(facts):
    return plan_host(facts, read_settings(gpu_driver_version=NEW, gpu_allow_reboot=True))


def rollback(facts, kind="asked"):
    return node.plan_host("a", "", read_settings(gpu_allow_reboot=True), facts, None, ["driver"], {}, kind)


def remove(facts):
    plan = NodePlan("a")
    plan.include("remove", Work.of(lambda: removal.plan(facts, STATE, read_settings())))
    return plan


def codes(findings):
    return [found.code for found in findings]


@pytest.mark.parametrize("plan", [upgrade, rollback, remove])
def test_a_healthy_host_has_no_obstacle(plan):
    planned = plan(host(files={ADDED: json.dumps(LEDGER)}))
    assert (planned.blockers, planned.needs_idle or planned.disruption == "drain") == ([], True)


@pytest.mark.parametrize("plan", [upgrade, rollback])
def test_someone_elses_half_configured_package_is_a_blocker(plan):
    (blocker,) = plan(host(packages={"unfinished": {"postfix": "half-configured"}})).blockers
    assert (blocker.code, "postfix (half-configured)" in blocker.message) == ("packages_broken", True)
    assert "dpkg --configure -a" in blocker.fix


def test_a_half_configured_package_stops_neither_a_removal_nor_the_return_from_a_failure():
    facts = host(packages={"unfinished": {"postfix": "half-configured"}})
    facts["packages"]["installed"][NAMES[0]]["version"] = f"{NEW}-1"
    assert remove(facts).blockers == rollback(facts, "automatic").blockers == []


def test_what_the_change_replaces_may_be_half_configured():
    plan = upgrade(host(packages={"unfinished": {NAMES[1]: "half-installed"}}))
    assert "packages_broken" not in codes(plan.blockers + plan.warnings)


CHANGE = {"way_back": None, "is_returning": False, "outcome": {"previous": None, "has_returned": False}}
CHANGE |= {"transaction": {"install": [], "stored": [], "uninstall": []}}


@pytest.mark.parametrize(
    ("name", "changes"),
    [
        ("libc-bin", {"files": {ADDED: json.dumps(LEDGER | {"coming": ["dkms"]})}}),
        ("libc-bin", {"files": {paths.PROGRESS: progress(CHANGE)}}),
        ("postfix", {"packages": {"lock": LOCK}}),
        ("linux-image-6.14.0-1-generic", {"driver": {"build_log": "make.log: error"}}),
    ],
    ids=["our first install was killed", "our upgrade was killed", "dpkg is at work", "the old driver did not build"],
)
def test_a_package_that_the_run_or_dpkg_will_finish_is_only_a_warning(name, changes):
    facts = host(**changes)
    facts["packages"]["unfinished"] = {name: "half-configured"}
    plan = upgrade(facts)
    assert (plan.blockers, "packages_broken" in codes(plan.warnings)) == ([], True)


@pytest.mark.parametrize("plan", [upgrade, rollback, remove])
def test_a_held_lock_is_a_warning_that_names_the_process(plan):
    planned = plan(host(packages={"lock": LOCK}))
    (warning,) = (found for found in planned.warnings if found.code == "packages_locked")
    assert "unattended-upgr (process 812) holds /var/lib/dpkg/lock-frontend" in warning.message
    assert planned.blockers == []


def test_a_host_with_no_package_to_change_does_not_mind_the_package_manager():
    facts = host(packages={"lock": LOCK, "unfinished": {"postfix": "unpacked"}})
    plan = node.plan_host("a", "", read_settings(), facts, None, ["runtime"], {})
    assert not {"packages_locked", "packages_broken"} & set(codes(plan.blockers + plan.warnings))


def test_a_removal_does_not_take_an_unreadable_database_for_an_empty_one():
    facts = host("rocky 9.6", packages={"installed": {}, "is_readable": False})
    assert codes(remove(facts).blockers) == ["packages_broken"]


@pytest.mark.parametrize("plan", [upgrade, remove])
@pytest.mark.parametrize(
    ("path", "text", "phrase"),
    [
        (ADDED, json.dumps(LEDGER)[:30], "is damaged"),
        (ADDED, "", "is damaged"),
        (ADDED, '{"format": 1}', "is damaged"),
        (ADDED, json.dumps(LEDGER | {"coming": 3}), "is damaged"),
        (ADDED, '{"format": 2}', "has format 2"),
        (RUNTIME, '{"format": 2}', "has format 2"),
        (RUNTIME, '{"format": 1, "path": "/a", "existed": true, "files": [{"path": "/a"}]}', "is damaged"),
        (paths.PROGRESS, progress(CHANGE | {"transaction": {"stored": []}}), "is damaged"),
        (paths.PROGRESS, progress({"way_back": None, "is_returning": False, "transaction": None}), "is damaged"),
        (DRIVER, json.dumps(json.loads(record(OLD).text()) | {"found": ["dkms"]}), "is damaged"),
        (DRIVER, json.dumps(json.loads(record(OLD).text()) | {"version": "latest"}), "is damaged"),
    ],
)
def test_a_record_that_cannot_be_read_is_one_blocker(plan, path, text, phrase):
    (blocker,) = plan(host(files={path: text})).blockers
    assert (blocker.code, blocker.message.startswith(f"{path} {phrase}")) == ("record_unreadable", True)


def test_a_first_install_does_not_overwrite_the_progress_of_a_newer_release():
    plan = upgrade(bare_host("a", files={paths.PROGRESS: '{"format": 2}'}))
    assert codes(plan.blockers) == ["record_unreadable"]


def test_a_rollback_needs_only_the_records_that_it_reads():
    assert codes(rollback(host(files={ADDED: "{"})).blockers) == ["record_unreadable"]
    assert rollback(host(files={RUNTIME: "{"})).blockers == []


@pytest.mark.parametrize(
    ("plan", "path"),
    [
        *((plan, path) for plan in (upgrade, rollback, remove) for path in (DRIVER, "/boot/", "/var/lib/dpkg/status")),
        (upgrade, "/etc/containerd/config.toml"),
        (upgrade, "/etc/apt/sources.list.d/gpufleet-nvidia-driver.list"),
    ],
)
def test_a_place_that_cannot_be_written_is_a_blocker(plan, path):
    reasons = {path: "it is immutable", "/etc/pacman.conf": "it is not used"}
    (blocker,) = plan(host(storage={"unwritable": reasons})).blockers
    assert (blocker.code, blocker.message) == ("not_writable", f"The steps write to {path}, but it is immutable.")


def test_a_read_only_usr_may_be_remounted_by_the_package_manager():
    plan = upgrade(host(storage={"unwritable": {"/usr/": "/usr is on a read-only file system"}}))
    assert (plan.blockers, "not_writable" in codes(plan.warnings)) == ([], True)


@pytest.mark.parametrize("plan", [upgrade, rollback, remove])
def test_a_new_initramfs_must_fit_beside_the_old(plan):
    storage = {"initramfs_bytes": 90 * 2**20, "free_bytes": {"/boot/": 40 * 2**20}}
    (blocker,) = plan(host(storage=storage)).blockers
    assert (blocker.code, "90 MiB in /boot/, which has 40 MiB" in blocker.message) == ("disk_full", True)
    with_dracut = plan(host(storage=storage, driver={"initramfs_command": ["dracut", "--force"]}))
    assert (with_dracut.blockers, "disk_full" in codes(with_dracut.warnings)) == ([], True)


def test_a_full_disk_stops_a_rollback_but_not_a_removal():
    facts = host(storage={"free_bytes": {paths.STATE_DIR: 0}})
    assert (codes(rollback(facts).blockers), remove(facts).blockers) == (["disk_full"], [])
