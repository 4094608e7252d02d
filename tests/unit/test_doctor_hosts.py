import pytest
from ansible.utils.vars import merge_hash
from ansible_collections.gpufleet.nvidia.plugins.plugin_utils._workflows.doctor import hosts
from support.saved_nodes import node
from support.sick_clusters import CRASHING, codes, examine, pod, policy, waiting_for_driver, working

from tools.example_facts import KERNEL, bare_host, read_settings, working_driver

NEXT = "6.8.0-100-generic"
NEWER = {"version": "595.91.07", "kernel_module": "open"}
MISMATCH = "Failed to initialize NVML: Driver/library version mismatch"
UP, TRAINING = {"state": "Completed", "status": "Success"}, {"state": "In Progress", "status": "N/A"}
HEALTHY = [node("a", allocatable=1), pod("standalone")]
WITH_OPERATOR = [node("a", allocatable=1), pod("operator"), policy(), *working()]
COMING = {"next_boot": NEXT, "targets": [KERNEL, NEXT]}


def host(has_driver=True, **changes):
    facts = merge_hash(bare_host("a", driver=working_driver() if has_driver else {}), changes)
    return {"a": hosts.digest(facts, read_settings())}


def fabric(*gpus, active=True, without_umad=()):
    manager = {"enablement": "enabled", "active": active, "log": None}
    return {"kind": "nvswitch", "manager": manager, "gpus": list(gpus), "without_umad": list(without_umad)}


@pytest.mark.parametrize(
    ("changes", "code", "severity", "said"),
    [
        ({"driver": {"built": {KERNEL: NEWER}}}, "driver_mismatch", "warning", "but 595.91.07 (open) is installed"),
        ({"driver": {"smi": {"gpus": 0, "status": 18, "error": MISMATCH}}}, "driver_mismatch", "error", MISMATCH),
        ({"kernel": COMING, "driver": {"built": {NEXT: None}}}, "next_kernel_without_module", "warning", NEXT),
        ({"kernel": COMING, "driver": {"built": {NEXT: NEWER}}}, "driver_mismatch", "warning", NEXT),
        ({"fabric": fabric(UP, TRAINING)}, "fabric_incomplete", "error", "on 1 of 2 GPUs"),
        ({"fabric": fabric(TRAINING, active=False)}, "fabric_incomplete", "error", "is not running"),
        ({"devices": {"stale": ["/etc/cdi/nvidia.yaml"]}}, "cdi_spec_stale", "warning", "/etc/cdi/nvidia.yaml"),
        ({"gpus": bare_host("a", gpus=["2330"] * 2)["gpus"]}, "gpu_not_answering", "error", "sees 1 of 2"),
        (
            {"gpus": bare_host("a", gpus=["2330"] * 2)["gpus"], "driver": {"smi": {"gpus": 2}}},
            *("gpus_missing", "error", "has 1 GPUs allocatable, but the PCI bus shows 2"),
        ),
    ],
)
def test_trouble_that_no_pod_shows(changes, code, severity, said):
    (found,) = examine(*HEALTHY, hosts=host(**changes))
    assert (found["code"], found["severity"], found["nodes"]) == (code, severity, ["a"])
    assert said in str(found)


@pytest.mark.parametrize(
    ("objects", "read"),
    [
        (HEALTHY, host()),
        (HEALTHY, host(fabric=fabric(UP, active=False))),
        (WITH_OPERATOR, host(False, fabric=fabric(UP, active=False), kernel=COMING, driver={"built": {NEXT: None}})),
        (
            [node("a"), pod("standalone")],
            host(False, gpus=[{"address": "", "device_id": "2330", "bound_to": "vfio-pci"}]),
        ),
    ],
    ids=["no handler is needed", "a manager under another name", "the operator's driver", "passed through"],
)
def test_a_sound_host_has_no_finding(objects, read):
    assert examine(*objects, hosts=read) == []


def test_the_operators_driver_has_a_fabric_and_may_have_a_conflict():
    assert codes(examine(*WITH_OPERATOR, hosts=host(False, fabric=fabric(TRAINING, active=False)))) == [
        ("fabric_incomplete", "a")
    ]
    assert codes(examine(*WITH_OPERATOR, hosts=host())) == [("two_drivers", "a")]


def test_the_host_explains_the_pods():
    stack = [node("a"), pod("operator"), policy("notReady"), *waiting_for_driver()]
    (found,) = examine(
        *stack, pod("driver", stuck=CRASHING), hosts=host(False, driver={"conflicting_modules": ["nouveau"]})
    )
    assert (found["code"], len(found["effects"])) == ("nouveau_loaded", 8)
    log = (
        "/var/lib/dkms/nvidia/580/build/make.log:\nYour kernel headers for kernel 6.8.0 cannot be found at /lib/modules"
    )
    (found,) = examine(*stack, hosts=host(driver={"loaded": None, "built": {KERNEL: None}, "build_log": log}))
    assert found["code"] == "module_missing"
    assert "headers" in found["message"]
    assert codes(examine(*stack, hosts=host(False))) == [("driver_missing", "a")]
    behind_the_runtime = [node("a"), pod("operator"), policy("notReady"), *waiting_for_driver()[1:]]
    assert codes(examine(*behind_the_runtime, hosts=host())) == [("runtime_handler_missing", "a")]


def test_hosts_alone():
    assert examine(hosts=host()) == []
    assert codes(examine(hosts=host(False, gpus=[]))) == [("no_gpu", "a")]
