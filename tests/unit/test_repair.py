"""What `repair` plans."""

import time

import pytest
from ansible_collections.gpufleet.nvidia.plugins.module_utils._kube.nodes import health_record, progress
from ansible_collections.gpufleet.nvidia.plugins.module_utils._node import gpu_reset, paths, smi
from ansible_collections.gpufleet.nvidia.plugins.module_utils._node.facts import health
from ansible_collections.gpufleet.nvidia.plugins.module_utils._node.shell import NodeError, Output
from support.gpu_reports import FAILED, FINE, LOST, PENDING, ailing
from support.mixed_fleet import JOB, OUT

DAY = 24 * 3600
DRAIN = {"cordon", "await_jobs", "evict_all", "evict_gpu_pods"}


@pytest.fixture(autouse=True)
def elsewhere(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def repair(gpus, nodes=None, **given):
    return ailing(gpus, nodes, gpu_maintain_action="repair", **given).run("maintain")


def after(**days):
    tried = {remedy: int(time.time() - ago * DAY) for remedy, ago in days.items()}
    return {"annotations": {health_record.ANNOTATION: health_record.Past({}, {"9a:00 remap_pending": tried}).text()}}


@pytest.mark.parametrize(
    ("gpu", "node", "given", "steps"),
    [
        (FINE, {}, {}, []),
        (PENDING, {}, {}, ["reset_gpus", "reboot_for_repair", "set_aside"]),
        (PENDING, {}, {"gpu_health_check": "skip"}, ["reset_gpus", "reboot_for_repair", "set_aside"]),
        (PENDING, {}, {"gpu_allow_reboot": False}, ["reset_gpus", "set_aside"]),
        (LOST, {}, {}, ["reboot_for_repair", "set_aside"]),
        (PENDING | FAILED, {}, {}, ["set_aside"]),
        (PENDING, after(reset=6), {}, ["reboot_for_repair", "set_aside"]),
        (PENDING, after(reboot=6), {}, ["set_aside"]),
        (PENDING, after(reset=8, reboot=8), {}, ["reset_gpus", "reboot_for_repair", "set_aside"]),
        ({"gpu_recovery_action": "Recover IMEX Domain"}, {}, {}, []),
    ],
)
def test_the_least_remedy_that_has_not_failed_comes_first(gpu, node, given, steps):
    fleet = repair({"a": gpu}, {"a": node}, **given)
    assert (fleet.codes(), [it for it in fleet.steps("a") if it not in DRAIN]) == ([], steps)


def test_a_reset_alone_evicts_only_the_pods_with_gpus():
    assert "evict_gpu_pods" in repair({"a": PENDING}, gpu_allow_reboot=False).steps("a")


def test_a_node_that_needs_a_forbidden_reboot_or_has_a_job_is_passed_by():
    given = {"gpu_allow_reboot": False, "gpu_repair_max_unhealthy": 3, "gpu_rollout_max_waiting": 0}
    fleet = repair({"a": LOST, "b": PENDING, "c": PENDING}, {"c": JOB}, **given)
    assert (fleet.codes(), fleet.left, fleet.order) == ([], {"a": "broken", "c": "busy"}, ["b*"])


def test_a_gpu_that_is_gone_from_the_bus_gets_a_reboot():
    fleet = repair({"a": FINE}, gpu_verify_count=2)
    assert (fleet.codes(), "reboot_for_repair" in fleet.steps("a")) == ([], True)
    assert (len(fleet.nodes[0].gpus), fleet.nodes[0].allocatable) == (2, 2)


def test_a_node_whose_plugin_offers_no_gpu_any_more_is_still_verified_in_full():
    fleet = ailing({"a": PENDING}, gpu_maintain_action="repair", gpu_burn_in_required=True)
    fleet.cluster["nodes"]["a"] |= {"allocatable": 0, "labels": {"nvidia.com/gpu.deploy.device-plugin": "true"}}
    assert fleet.run("maintain").steps("a")[-1] == "burn_in"


@pytest.mark.parametrize(("before", "left"), [([], {"a": "broken"}), (["remap_pending"], {})])
def test_a_fault_of_an_unfinished_change_is_left_to_its_rollback(before, left):
    record = progress.Progress("1", "out", baseline={"9a:00": before}).text()
    assert repair({"a": PENDING, "b": FINE}, {"a": {"annotations": {progress.ANNOTATION: record}}}).left == left


@pytest.mark.parametrize(("cause", "left"), [(progress.UNHEALTHY, {}), (progress.NEEDS_SERVICE, {"a": "out"})])
def test_of_the_nodes_that_are_out_only_those_that_the_gate_keeps_are_taken(cause, left):
    out = OUT | {"annotations": OUT["annotations"] | {progress.OUT: progress.note(reason="a row", cause=cause)}}
    fleet = repair({"a": PENDING, "b": FINE, "c": PENDING}, {"a": out, "c": OUT})
    assert (fleet.codes(), fleet.left) == ([], left | {"c": "out"})


@pytest.mark.parametrize(
    ("sick", "size", "given", "trips"),
    [(1, 2, {}, False), (2, 3, {}, True), (2, 10, {}, False), (3, 10, {}, True), (3, 3, {"most": "100%"}, False)],
)
def test_the_breaker(sick, size, given, trips):
    gpus = {f"n{place}": PENDING if place < sick else FINE for place in range(size)}
    fleet = repair(gpus, gpu_repair_max_unhealthy=given.get("most"))
    assert fleet.codes() == ["too_many_unhealthy"] * trips


@pytest.mark.parametrize("status", [0, 255])
def test_the_units_come_back_and_only_a_reset_that_worked_ends_the_xids(status, tmp_path, monkeypatch):
    ran, log = [], ["[ 5.0] NVRM: Xid (PCI:0000:9a:00): 119, Timeout"]

    def run(argv, _timeout=0):
        ran.append(" ".join(argv))
        is_off = "is-active" in argv and argv[-1] not in ("nvidia-persistenced", "nvidia-fabricmanager")
        return Output(status if "--gpu-reset" in argv else is_off, "\n".join(log) if argv == ["dmesg"] else "", "")

    def xids():
        return len(health.facts({"from_operator": False, "loaded": None, "smi": {"path": "", "status": 0}})["xids"])

    for module in (gpu_reset, health, smi):
        monkeypatch.setattr(module, "run", run)
    monkeypatch.setattr(paths, "XIDS_BEFORE_RESET", str(tmp_path / "xids"))
    if status:
        with pytest.raises(NodeError):
            gpu_reset.reset()
    else:
        gpu_reset.reset()
    changes = [
        line.replace("systemctl ", "").replace("nvidia-", "") for line in ran if "stop" in line or "start" in line
    ]
    assert changes == ["stop fabricmanager", "stop persistenced", "start persistenced", "start fabricmanager"]
    assert xids() == bool(status)
    log.append(log[0].replace("5.0", "9.0"))
    assert xids() == 1
