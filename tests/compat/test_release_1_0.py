"""One story, in order. Release 1.0 builds a fleet, and the working tree takes it over with all that 1.0 stored."""

import json
import re
from contextlib import contextmanager
from types import SimpleNamespace

import pytest
from lab import busy_fleet, hosts, snapshots
from lab.busy_fleet import driver_of, is_cordoned, traces
from lab.packages import DRIVER_VERSIONS
from lab.paths import REGISTRY, RUN, WEB, WEB_ROOT
from lab.watcher import Watcher
from support.ansible_runs import playbook, site
from support.live_runtime import live_handlers

OLD, NEW, NEWER = DRIVER_VERSIONS
FLEET = DEBIAN, UBUNTU = hosts.CATALOGUE["gpu-1"], hosts.CATALOGUE["gpu-2"]
INVENTORY = {
    DEBIAN.name: {"gpu_max_unavailable": 2, "gpu_driver_module_options": {"nvidia": {"NVreg_EnableGpuFirmware": 1}}},
    UBUNTU.name: {"gpu_max_unavailable": 2, "gpu_runtime_default": True},
}
KEPT = RUN / "kept"
BUNDLE = KEPT / "bundle"
MIRROR = {
    "gpu_mirror_lock_file": str(KEPT / "gpu-lock.json"),
    "gpu_mirror_registry": f"{REGISTRY}/site",
    "gpu_mirror_repository": f"{WEB}/site",
    "gpu_mirror_repository_dir": str(WEB_ROOT / "site"),
}
CONFIG = "/etc/containerd/config.toml"
STARTS = "systemctl show --property=InvocationID containerd nvidia-persistenced; cat /proc/sys/kernel/random/boot_id"


def installed(host):
    return snapshots.packages(host), host.read(CONFIG), live_handlers(host.ssh, "containerd")


def approved(name, run):
    """The plan as its user keeps it."""
    (KEPT / name).write_text(json.dumps(run.plan))
    return SimpleNamespace(file=str(KEPT / name), fingerprint=run.plan["fingerprint"], plan=run.plan)


def lost_keys(earlier, now, path="plan"):
    """Those that are gone, or have another type. A list is compared by its first item."""
    if earlier is None or now is None:
        return []
    if type(earlier) is not type(now):
        return [path]
    if isinstance(earlier, list):
        return lost_keys(earlier[0], now[0], f"{path}[]") if earlier and now else []
    if not isinstance(earlier, dict):
        return []
    inner = [lost for key in earlier.keys() & now.keys() for lost in lost_keys(earlier[key], now[key], f"{path}.{key}")]
    return [f"{path}.{key}" for key in earlier.keys() - now.keys()] + inner


@pytest.fixture(scope="module")
def released(released_tree):
    """Runs a playbook of 1.0."""
    # The lab's cache of packed modules serves only the tree that it is in.
    env = {"ANSIBLE_CALLBACK_PLUGINS": str(released_tree / "tests/lab/caches/callbacks")}

    def run(name, *options, **variables):
        result = playbook(name, INVENTORY, "-vv", *options, cwd=released_tree, env=env, **variables).passed()
        tasks = re.findall(r"(?m)^task path: (.*/roles/.*)", result.output)
        assert tasks and all(task.startswith(f"{released_tree}/") for task in tasks), result
        return result

    return run


@pytest.fixture(scope="module")
def bare(api):
    """What each host has before anything is installed."""
    KEPT.mkdir()
    hosts.start(*FLEET, join=True)
    return {host.name: installed(host) for host in FLEET}


@pytest.fixture(scope="module")
def stored(bare, released):
    """The fleet at NEW, after OLD and with a job, and what 1.0 then approved and exported."""
    released("site.yml", gpu_driver_version=OLD)
    released("site.yml", gpu_driver_version=NEW)
    busy_fleet.start_jobs(1, at_least=0)
    assert [driver_of(host) for host in FLEET] == [NEW, NEW]
    upgrade = {"gpu_driver_version": NEWER}
    rehearsal = released("playbooks/rollback.yml", "--check", f"--limit={DEBIAN.name}")
    export = released("playbooks/mirror.yml", gpu_mirror_action="export", gpu_mirror_bundle=str(BUNDLE), **upgrade)
    return SimpleNamespace(
        converged=approved("converged.json", released("playbooks/plan.yml")),
        upgrade=approved("upgrade.json", released("playbooks/plan.yml", **upgrade)),
        rollback=re.search(r"(?i)fingerprint\D*?(sha256:[0-9a-f]{64})", rehearsal.text)[1],
        export=export,
    )


@contextmanager
def undisturbed(api):
    def state():
        pods = {pod["metadata"]["uid"] for pod in api.items("/api/v1/pods") if pod["status"]["phase"] == "Running"}
        return pods, [(host.ssh(STARTS), *installed(host)) for host in FLEET]

    pods, machines = state()
    with Watcher() as watcher:
        yield
    assert (watcher.most_out, watcher.fewest_jobs) == (0, 1)
    pods_now, machines_now = state()
    assert machines_now == machines
    assert pods_now >= pods


@contextmanager
def reloaded_once(host):
    with Watcher() as watcher:
        yield
    assert (watcher.cordons, watcher.reboots) == ({host.name: 1}, {})
    assert (is_cordoned(host.name), traces(host.name)) == (False, [])


def test_the_approval_of_a_first_installation_holds(bare, released):
    approval = approved("first.json", released("playbooks/plan.yml", gpu_driver_version=OLD))
    site(INVENTORY, "--check", gpu_driver_version=OLD, gpu_plan_approved=approval.file).passed()


def test_a_bare_fingerprint_holds(stored):
    site(INVENTORY, "--check", gpu_driver_version=NEWER, gpu_plan_approved=stored.upgrade.fingerprint).passed()


def test_the_first_rerun_is_within_the_approval_and_disturbs_nothing(api, stored):
    with undisturbed(api):
        run = site(INVENTORY, gpu_plan_approved=stored.converged.file).passed()
    assert [node["disruption"] for node in run.plan["nodes"]] == ["none", "none"]
    assert [host.name for host in FLEET if f"{host.name}: {len(host.gpus)} allocatable" not in run.text] == []
    # The keys of the substance are private.
    assert lost_keys(stored.converged.plan | {"substance": None}, run.plan) == []


def test_the_second_rerun_changes_nothing(api, stored):
    with undisturbed(api):
        run = site(INVENTORY).passed()
    assert run.changed == dict.fromkeys(INVENTORY, 0), run


def test_an_approval_still_refuses_another_driver(stored):
    site(INVENTORY, gpu_driver_version=OLD, gpu_plan_approved=stored.upgrade.file).failed(
        "plan_changed", f'was approved as "{NEWER}"'
    )


def test_the_approved_rollback_returns_to_the_driver_that_1_0_kept(stored):
    with reloaded_once(DEBIAN):
        playbook(
            "playbooks/rollback.yml", INVENTORY, f"--limit={DEBIAN.name}", gpu_plan_approved=stored.rollback
        ).passed()
    assert [driver_of(host) for host in FLEET] == [OLD, NEW]


def test_the_approved_upgrade_is_carried_out(stored):
    with reloaded_once(UBUNTU):
        site(
            INVENTORY, f"--limit={UBUNTU.name}", gpu_driver_version=NEWER, gpu_plan_approved=stored.upgrade.file
        ).passed()
    assert driver_of(UBUNTU) == NEWER


def test_the_bundle_is_imported_whole_and_has_all_that_a_plan_needs(stored):
    checksum = re.search(r"(?i)checksum\D*?((?:sha256:)?[0-9a-f]{64})", stored.export.text)[1]
    importing = {"gpu_mirror_action": "import", "gpu_mirror_bundle": str(BUNDLE), "gpu_mirror_checksum": checksum}
    playbook("playbooks/mirror.yml", INVENTORY, **importing, **MIRROR).passed()
    exported, imported = (json.loads(file.read_text()) for file in (BUNDLE / "lock.json", KEPT / "gpu-lock.json"))
    assert {key: imported[key] for key in exported} == exported

    plan = playbook("playbooks/plan.yml", INVENTORY, **MIRROR).passed().plan
    assert [node["driver"]["version"] for node in plan["nodes"]] == [NEWER, NEWER]
    assert {image["digest"] for image in plan["images"]} == {image["digest"] for image in exported["images"]}
    assert all(image["ref"].startswith(f"{REGISTRY}/site/") for image in plan["images"])


def test_removal_leaves_what_was_there_before_1_0(api, bare, stored):
    playbook("playbooks/remove.yml", INVENTORY, gpu_remove_confirm=True).passed()
    assert {host.name: installed(host) for host in FLEET} == bare
    assert [host.name for host in FLEET if (host.root / "var/lib/gpufleet").exists() or is_cordoned(host.name)] == []
    nodes = [node["metadata"] for node in api.items("/api/v1/nodes")]
    keys = [key for node in nodes for key in node["labels"] | node.get("annotations", {})]
    assert [key for key in keys if re.match(r"gpufleet\.nvidia/|nvidia\.com/|feature\.node\.", key)] == []
    assert api.get("/api/v1/namespaces/gpu-operator") is None
