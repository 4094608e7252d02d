"""Kill a patch, an `out` and a hook at each step. The same command must then finish the job."""

import json
import os
import signal
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import pytest
from lab import cluster, hosts, images, updates
from lab.busy_fleet import driver_of, is_cordoned, traces
from lab.hosts import Host
from lab.packages import DRIVER_VERSIONS, KERNELS
from lab.paths import RUN
from support.ansible_runs import maintain, site
from support.interrupting import interrupted, steps_of

FLEET = [Host(f"gpu-{number}", containerd="1.7") for number in (1, 2)]
OLD, NEW = KERNELS["debian 12"][0], updates.DEBIAN
UNPATCH = (
    "apt-get install --yes --allow-downgrades lab-tool=3.0-1 linux-image-amd64=1 linux-headers-amd64=1"
    f" && dkms remove nvidia/$(cat /sys/module/nvidia/version) -k {NEW}"
    f" && dpkg --purge linux-image-{NEW} linux-headers-{NEW} && echo {OLD} >/run/lab-kernel"
)


@pytest.fixture(scope="module", autouse=True)
def fleet():
    cluster.start()
    hosts.start(*FLEET, join=True)
    site([host.name for host in FLEET], gpu_max_unavailable=2).passed()
    for host in FLEET:
        updates.offer(host)
    yield
    hosts.stop_all()
    cluster.stop()


def command(action, host, **variables):
    return partial(maintain, action, [host.name], gpu_max_unavailable=2, gpu_maintain_reason="a fan", **variables)


def kill(run, after):
    assert interrupted(run, after, lambda pid: os.kill(pid, signal.SIGKILL))[0].code == -signal.SIGKILL


def on_both(steps, check):
    with ThreadPoolExecutor() as pool:
        list(pool.map(lambda share: [check(FLEET[share], step) for step in steps[share::2]], (0, 1)))
    print("Converged after each of:", *steps, sep="\n  ")


def assert_in_service(host):
    assert (is_cordoned(host.name), traces(host.name)) == (False, [])


def test_a_patch_is_killed_after_each_step():
    def check(host, step):
        kill(command("patch", host), step)
        # Whatever the state, a reset would start a kernel that has the module.
        assert host.ssh(
            "modinfo -F version -k $(cp /boot/grub/grubenv /tmp; lab-grub boot; cp /tmp/grubenv /boot/grub) nvidia"
        )
        command("patch", host)().passed()
        assert_in_service(host)
        assert (host.ssh("uname -r"), host.ssh("lab-grub boot"), host.ssh("dpkg --audit")) == (NEW, NEW, ""), step
        assert driver_of(host) and not (host.root / "var/lib/gpufleet/patch.json").exists()
        host.ssh(UNPATCH)

    steps = steps_of(command("patch", FLEET[0]))
    FLEET[0].ssh(UNPATCH)
    assert len(steps) >= 10
    on_both(steps, check)


def test_a_patch_is_killed_on_a_kernel_that_does_not_work():
    host = FLEET[0]
    host.write(f"/etc/lab/faults/no-load-on-{NEW}", "")
    kill(command("patch", host), "Reboot")
    assert host.ssh("uname -r") == NEW
    command("patch", host)().failed("failed, and went back")
    assert (host.ssh("uname -r"), host.ssh("lab-grub boot")) == (OLD, OLD)
    assert_in_service(host)


def test_out_is_killed_after_each_step():
    def check(host, step):
        kill(command("out", host), step)
        command("out", host)().passed()
        annotations = cluster.api().get(f"/api/v1/nodes/{host.name}")["metadata"]["annotations"]
        assert (is_cordoned(host.name), json.loads(annotations["gpufleet.nvidia/out"])["reason"]) == (True, "a fan")
        command("back", host)().passed()
        assert_in_service(host)

    steps = steps_of(command("out", FLEET[0]))
    command("back", FLEET[0])().passed()
    on_both([*steps, "Keep the node out"], check)


def test_a_run_is_killed_in_each_hook():
    names = ["before_drain", "after_change", "before_uncordon"]

    def check(host, killed_in):
        log, files = RUN / f"hooks-of-{host.name}.log", {name: RUN / f"{host.name}-{name}.yml" for name in names}
        log.write_text("")
        for name, file in files.items():
            end = {"shell": f"echo {name} >>{log}", "delegate_to": "localhost"}
            file.write_text(json.dumps([{"name": f"Begin {name}", "ping": {}}, end]))
        run = command("reboot", host, gpu_hooks={name: str(file) for name, file in files.items()})
        kill(run, f"Begin {killed_in}")
        run().passed()
        assert log.read_text().split() == names[: names.index(killed_in)] + names
        assert_in_service(host)

    on_both(names, check)


def test_a_repair_is_killed_after_each_step():
    def afflict(host):
        forget = {"metadata": {"annotations": {"gpufleet.nvidia/health": None}}}
        cluster.api().patch(f"/api/v1/nodes/{host.name}", forget)
        host.write("/etc/lab/faults/remap-pending-on-0", "")

    def check(host, step):
        afflict(host)
        kill(command("repair", host), step)
        command("repair", host)().passed()
        assert not (host.root / "etc/lab/faults/remap-pending-on-0").exists(), step
        assert_in_service(host)

    afflict(FLEET[1])
    on_both(steps_of(command("repair", FLEET[1])), check)


def test_the_run_after_a_killed_one_still_knows_that_the_fault_came_with_the_driver():
    host, before = FLEET[1], driver_of(FLEET[1])
    host.write(f"/etc/lab/faults/ecc-errors-with-{DRIVER_VERSIONS[0]}", "")
    run = partial(site, [host.name], gpu_driver_version=DRIVER_VERSIONS[0])
    kill(run, "Reboot")
    run().failed("did not have this", "failed, and went back")
    assert driver_of(host) == before
    assert_in_service(host)


@pytest.mark.parametrize(
    ("fault", "end"), [("bad-memory-with-{}", "failed, and went back"), ("bad-memory", "KEPT OUT")]
)
def test_a_required_burn_in_tells_a_bad_driver_from_bad_hardware(fault, end):
    host, before = FLEET[1], driver_of(FLEET[1])
    images.publish_burn_in()
    host.ssh(f"rm /etc/lab/faults/*; touch /etc/lab/faults/{fault.format(DRIVER_VERSIONS[0])}")
    site([host.name], gpu_driver_version=DRIVER_VERSIONS[0], gpu_burn_in_required=True).failed("has failed DCGM's", end)
    assert (driver_of(host), is_cordoned(host.name)) == (before, fault == "bad-memory")
