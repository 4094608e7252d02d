import pytest
from ansible_collections.gpufleet.nvidia.plugins.module_utils._node import paths
from ansible_collections.gpufleet.nvidia.plugins.plugin_utils._host.runtime import containerd_config as config
from ansible_collections.gpufleet.nvidia.plugins.plugin_utils._host.runtime.edits import HEADER
from ansible_collections.gpufleet.nvidia.plugins.plugin_utils._model.findings import Blocked
from ansible_collections.gpufleet.nvidia.plugins.plugin_utils._model.records import Record
from ansible_collections.gpufleet.nvidia.plugins.plugin_utils._planner.remove import host

from tools import example_runtime
from tools.example_facts import bare_host, read_settings, working_driver

DRIVER = dict.fromkeys(["nvidia-dkms-580-open", "libnvidia-compute-580"], "580.178.04-1")
TOOLKIT = {"nvidia-container-toolkit": "1.20.0-1"}
ALL = sorted([*DRIVER, *TOOLKIT, "dkms"])
CONFIG, ORIGINAL = "/etc/containerd/config.toml", "version = 2\n"
STATE = {
    "has_state": True,
    "originals": [{"path": CONFIG, "existed": True, "text": ORIGINAL, "keys": ["enable_cdi", "default_runtime_name"]}],
    "initramfs_pending": False,
    "reboot_pending": False,
    "gpu_users": [],
    "generated": [],
    "ours": ALL,
    "removable": ALL,
    "rpm_keys": {},
}
NOTHING = {"has_state": False, "originals": [], "ours": [], "removable": []}


def live(default="runc"):
    return {"handlers": {"runc": {}, "nvidia": {}}, "default": default}


def containerd(text, default="runc"):
    return {"files": [{"path": CONFIG, "checksum": "", "text": text}], "live": live(default)}


def provisioned(found=(), **changes):
    found = None if found is None else dict(found)
    files = {
        paths.RECORD.format("driver"): Record("580.178.04", DRIVER, found=found).text(),
        paths.RECORD.format("toolkit"): Record("1.20.0", TOOLKIT, found={}).text(),
        paths.RECORD.format("runtime"): f'{{"format": 1, "path": "{CONFIG}", "existed": true}}',
        **dict.fromkeys([paths.NOUVEAU_BLOCK, paths.MODULES_AT_BOOT], "text"),
    }
    installed = {name: {"version": version, "held": True} for name, version in (DRIVER | TOOLKIT).items()}
    usual = {"files": files, "packages": {"installed": installed}, "driver": working_driver()}
    return bare_host("a", **usual | {"containerd": containerd(config.with_nvidia(ORIGINAL, "1.7.24"))} | changes)


def plan(facts, allow_reboot=False, options=None, **state):
    return host.plan(facts, STATE | state, read_settings(gpu_allow_reboot=allow_reboot), **options or {})


def codes(found):
    return [finding.code for finding in found]


def test_the_runtime_comes_first_and_the_records_last():
    work = plan(provisioned())
    verbs = ["restore", "restart", "stop", "remove", "delete", "rebuild", "delete"]
    assert [step.split()[0] for step in work.texts] == verbs
    assert work.actions["runtime"][0]["file"]["text"] == ORIGINAL
    assert (work.actions["packages"], work.actions["records"][-1]) == (ALL, paths.STATE_DIR)
    assert (work.disruption, work.blockers, work.warnings) == ("drain", [], [])


def test_the_note_of_an_interrupted_reload_goes_with_the_driver():
    facts = provisioned()
    facts["files"][paths.RELOAD] = "{}"
    assert paths.RELOAD in plan(facts).actions["files"]


def test_a_preinstalled_driver_and_someone_elses_handler_are_not_touched():
    facts = bare_host(
        "a", driver=working_driver(), containerd=containerd(provisioned()["containerd"]["files"][0]["text"])
    )
    work = plan(facts, **NOTHING)
    assert (work.texts, work.disruption, work.warnings) == ([], "none", [])


def test_a_driver_that_replaced_an_earlier_one_is_handed_back_working():
    work = plan(provisioned(found={"nvidia-dkms-550": "550.1-1"}))
    assert work.actions["packages"] == list(TOOLKIT)
    assert set(DRIVER) <= set(work.actions["unhold"])
    assert not {"stop_driver", "initramfs"} & work.actions.keys()
    assert paths.MODULES_AT_BOOT not in work.actions["files"]
    assert "nvidia-dkms-550 550.1-1" in work.warnings[0].message


@pytest.mark.parametrize(("disowned", "going"), [("driver", TOOLKIT), ("toolkit", [*DRIVER, "dkms"])])
def test_a_component_without_a_record_is_someone_elses_whoever_installed_it(disowned, going):
    facts = provisioned()
    facts["files"][paths.RECORD.format(disowned)] = None
    actions = plan(facts).actions
    assert actions["packages"] == sorted(going)
    assert (paths.NOUVEAU_BLOCK in actions["files"]) == (disowned == "toolkit")


def test_a_repeat_leaves_a_handed_back_driver_its_files_but_not_a_node_without_one():
    files = {paths.NOUVEAU_BLOCK: "text"}
    assert plan(bare_host("a", files=files, driver=working_driver()), **NOTHING).texts == []
    assert plan(bare_host("a", files=files), **NOTHING).actions["files"] == [paths.NOUVEAU_BLOCK]


def test_a_driver_that_another_package_needs_stays_ours():
    work = plan(provisioned(), removable=["libnvidia-compute-580", *TOOLKIT])
    assert work.actions["packages"] == work.actions["unhold"] == list(TOOLKIT)
    assert work.actions["records"] == [paths.RECORD.format("runtime"), paths.RECORD.format("toolkit")]


def test_a_dependency_that_is_needed_now_stays_and_is_named():
    work = plan(provisioned(), removable=ALL[1:])
    assert "dkms" not in work.actions["packages"]
    assert work.warnings[0].message.endswith("needs them: dkms.")


def test_a_node_of_the_released_version_is_told_what_is_left():
    members = sorted(DRIVER | TOOLKIT)
    originals = [STATE["originals"][0] | {"keys": None}]
    work = plan(provisioned(found=None), ours=members, removable=members, originals=originals)
    assert (work.actions["packages"], work.actions["runtime"][0]["file"]["text"]) == (members, ORIGINAL)
    assert "did not record dependencies" in work.warnings[0].message


@pytest.mark.parametrize(
    ("default", "state", "cause"),
    [
        ("nvidia", {}, "default runtime"),
        ("runc", {"gpu_users": ["Xorg"]}, "Xorg"),
        ("runc", {"reboot_pending": True}, "owes"),
    ],
)
def test_a_reboot_is_foreseen_and_must_be_allowed(default, state, cause):
    facts = provisioned(
        containerd=containerd(config.with_nvidia(ORIGINAL, "1.7", as_default=default == "nvidia"), default)
    )
    (blocker,) = plan(facts, **state).blockers
    assert (blocker.code, cause in blocker.message) == ("reboot_needed", True)
    work = plan(facts, allow_reboot=True, **state)
    assert (work.blockers, work.disruption, work.actions["ends_all_pods"]) == ([], "reboot", True)


def test_the_toolkit_does_not_go_from_under_someone_elses_default():
    facts = provisioned(containerd=containerd(config.with_nvidia(ORIGINAL, "1.7", as_default=True), "nvidia"))
    assert codes(plan(facts, allow_reboot=True, originals=[]).blockers) == ["runtime_config"]


def test_a_run_that_was_cut_off_still_restarts_and_rebuilds():
    (change,) = plan(provisioned(containerd=containerd(ORIGINAL))).actions["runtime"]
    assert (change["file"], change["restart"]) == (None, "unit")
    work = plan(bare_host("a"), **NOTHING | {"has_state": True, "initramfs_pending": True})
    assert (work.texts[0], work.disruption) == ("rebuild the initramfs", "none")


@pytest.mark.parametrize(
    ("changes", "original", "code"),
    [
        ({"error": "no answer"}, ORIGINAL, "runtime_down"),
        ({}, None, "record_unreadable"),
        (containerd("[a"), "", "runtime_config"),
    ],
)
def test_refusals(changes, original, code):
    facts = provisioned()
    facts["containerd"] |= changes
    with pytest.raises(Blocked) as raised:
        plan(facts, originals=[STATE["originals"][0] | {"text": original}])
    assert codes(raised.value.findings) == [code]


@pytest.mark.parametrize(
    ("kind", "text", "restarts", "refreshes"),
    [
        ("crio", HEADER, ["unit"], False),
        ("k0s", HEADER, ["by itself"], False),
        ("k3s", HEADER, ["unit"], True),
        ("rke2", "", [], True),
    ],
)
def test_drop_ins_are_deleted_and_k3s_looks_again_once_the_toolkit_is_gone(kind, text, restarts, refreshes):
    other = example_runtime.runtime(
        binary=None, files=[], live=live(), drop_in={"path": "/d", "checksum": "", "text": text}
    )
    actions = plan(provisioned(containerd={"version": None}, other_runtimes={kind: other}), originals=[]).actions
    assert [(change["file"]["text"], change["restart"]) for change in actions["runtime"]] == [
        (None, how) for how in restarts
    ]
    assert ("refresh" in actions) == refreshes


def test_a_move_to_the_operator_keeps_nouveau_out():
    actions = plan(provisioned(), options={"keeps_nouveau_out": True}).actions
    assert actions["files"] == [paths.MODULES_AT_BOOT]
    assert paths.STATE_DIR not in actions["records"]
