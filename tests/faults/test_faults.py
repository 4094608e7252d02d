"""Break a node's change at each of its steps. The next run must finish it. `make test-faults` runs these."""

import os
import queue
import shutil
import signal
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import pytest
from lab import busy_fleet, cluster, hosts, processes
from lab.busy_fleet import driver_of, is_cordoned, traces
from lab.hosts import H100, Host
from lab.packages import BAD_VERSION, DRIVER_VERSIONS
from support import interrupting
from support.ansible_runs import playbook, site

VERSIONS = DRIVER_VERSIONS[:2]
FLEET = [Host(f"gpu-{number}", gpus=(H100, H100), containerd="1.7", own_disk=True) for number in (1, 2, 3)]
JOBS = 2
GPU_IS_GONE = "/etc/lab/faults/gpu-fell-off-the-bus"
BOOT_ID = "cat /proc/sys/kernel/random/boot_id"
STALL_APT = 'DPkg::Pre-Invoke {"while [ -e /stall-apt ]; do echo $$ >/stalled; sleep 0.2; done; rm -f /stalled";};\n'
OUTAGE = (
    "sleep 1; systemctl kill -s KILL ssh; systemctl stop ssh; until rm /back; do sleep .2; done; systemctl start ssh"
)


def run(host, version, **options):
    """Without a version, it removes the driver."""
    names = [found.name for found in dict.fromkeys([*FLEET, host])]
    if version is None:
        options |= {"gpu_remove_confirm": True, "gpu_max_unavailable": 2}
        return playbook("playbooks/remove.yml", names, f"--limit={host.name}", **options)
    return site(names, f"--limit={host.name}", gpu_driver_version=version, gpu_max_unavailable=2, **options)


def other_version(host):
    return next(version for version in VERSIONS if version != driver_of(host))


def interrupted(host, version, after, fault, **variables):
    return interrupting.interrupted(partial(run, host, version, **variables), after, fault)


def killed(host, version, after, **variables):
    result, _tasks = interrupted(host, version, after, lambda pid: os.kill(pid, signal.SIGKILL), **variables)
    assert result.code == -signal.SIGKILL


def without_ssh(host, version, after):
    def cut(_pid):
        host.ssh(f"systemd-run sh -c '{OUTAGE}'")
        time.sleep(3)

    result, _tasks = interrupted(host, version, after, cut)
    host.write("/back", "")
    processes.wait_for("SSH", lambda: host.ssh("echo up"))
    return result


def assert_next_run_finishes(host, version):
    run(host, version).passed()
    assert (driver_of(host), is_cordoned(host.name), traces(host.name)) == (version, False, [])
    assert host.ssh("dpkg --audit") == ""
    assert {line.split()[1].split("-")[0] for line in held_driver_packages(host)} == {version}
    assert cluster.api().get(f"/api/v1/nodes/{host.name}")["status"]["allocatable"]["nvidia.com/gpu"] == "2"


def held_driver_packages(host):
    listed = host.ssh("dpkg-query --show $(apt-mark showhold)").splitlines()
    return [line for line in listed if "container" not in line]


def steps_of_upgrade(**variables):
    return interrupting.steps_of(partial(run, FLEET[0], other_version(FLEET[0]), **variables))


@pytest.fixture(scope="module")
def steps():
    cluster.start()
    hosts.start(*FLEET, join=True)
    site([host.name for host in FLEET], gpu_driver_version=VERSIONS[0], gpu_max_unavailable="100%").passed()
    busy_fleet.start_jobs(JOBS, 1)
    found = steps_of_upgrade()
    assert len(found) >= 11
    assert all(step_with(found, words) for words in ("Drain the node", "Unload the driver", "the last known good"))
    yield found
    hosts.stop_all()
    cluster.stop()


def break_after_each(steps, capsys, fault, **variables):
    """On two hosts at a time. `fault` runs a change, and breaks it after a step."""
    free = queue.SimpleQueue()
    for host in FLEET[:2]:
        free.put(host)

    def break_after(step):
        host = free.get()
        try:
            version = other_version(host)
            fault(host, version, step, **variables)
            assert_next_run_finishes(host, version)
        finally:
            free.put(host)

    with ThreadPoolExecutor(2) as pool:
        errors = {step: found.exception() for step, found in [(step, pool.submit(break_after, step)) for step in steps]}
    with capsys.disabled():
        for step, error in errors.items():
            print(f"\n{fault.__name__} after: {step}: {'FAILED' if error else 'converged'}", end="")
    assert not any(errors.values()), "\n\n".join(f"{step}: {error}" for step, error in errors.items() if error)
    busy_fleet.wait_for_jobs(JOBS)


def test_the_controller_is_killed_after_each_step(steps, capsys):
    break_after_each(steps, capsys, killed)


def test_the_controller_is_killed_after_each_step_that_only_a_reboot_has(steps, capsys):
    own = [step for step in steps_of_upgrade(gpu_driver_activation="reboot") if step not in steps]
    assert step_with(own, "Reboot")
    break_after_each(own, capsys, killed, gpu_driver_activation="reboot")


def test_ssh_is_lost_after_each_step_and_the_summary_says_so(steps, capsys):
    def disconnected(host, version, after):
        result = without_ssh(host, version, after)
        # Until the host is first reached in its turn, the loss only has it passed by.
        if result.code == 4:
            result.partly(f"{host.name} was lost", "unreachable, not changed")
            assert after in ("Claim a slot", step_with(steps, "Keep the modules"))
            assert not is_cordoned(host.name)
        else:
            result.failed(f"{host.name} was lost", "lost run again when it is back; until then it may stay cordoned")
        assert "Why it failed" not in result.text
        if after == step_with(steps, "Unload the driver"):
            assert is_cordoned(host.name)

    break_after_each(steps, capsys, disconnected)


def step_with(steps, words):
    return next(step for step in steps if words in step)


@pytest.mark.parametrize("after", ["Claim a slot", "Resume NVIDIA"])
def test_the_api_server_restarts_before_the_drain_or_the_verification(steps, after):
    host, version = FLEET[2], other_version(FLEET[2])

    def restart(_pid):
        processes.stop("kube-apiserver")
        cluster.start_api_server()

    result, _tasks = interrupted(host, version, step_with(steps, after), restart)
    result.passed()
    assert_next_run_finishes(host, version)


def test_the_disk_fills_after_the_drain(steps):
    host, version = FLEET[2], other_version(FLEET[2])
    disk = host.folder / "disk"

    def resize(size):
        processes.run("mount", "-o", f"remount,size={size}", disk)

    result, _tasks = interrupted(
        host, version, step_with(steps, "Drain the node"), lambda _: resize(shutil.disk_usage(disk).used)
    )
    resize("3g")
    assert (result.code != 0, "No space left" in result.output) == (True, True), result
    assert_next_run_finishes(host, version)


def test_a_node_whose_way_back_fails_too_stays_cordoned_until_it_is_repaired(steps):
    host, version = FLEET[2], other_version(FLEET[2])
    result, _tasks = interrupted(
        host, version, step_with(steps, "Drain the node"), lambda _: host.write(GPU_IS_GONE, "")
    )
    result.failed("unknown FAILED, OUT OF SERVICE repair it, and run again", "Then, going back:")
    assert is_cordoned(host.name)
    host.ssh(f"rm {GPU_IS_GONE}")
    assert_next_run_finishes(host, version)


def killed_while_stalled(host, version, after, stall, also_on_host):
    """`stall` is a file. While it exists, the step after `after` waits, with the process id of that in /stalled."""

    def kill(pid):
        stalled = processes.wait_for("the step to stall", lambda: host.ssh("cat /stalled"))
        os.kill(pid, signal.SIGKILL)
        if also_on_host:
            host.ssh(f"pkill -KILL --session $(ps -o sid= -p {stalled})")
        host.ssh(f"rm {stall}; sleep 0.5; rm -f /stalled")

    host.write(stall, "")
    result, _tasks = interrupted(host, version, after, lambda pid: threading.Thread(target=kill, args=[pid]).start())
    assert result.code == -signal.SIGKILL
    processes.wait_for("the step to end", lambda: host.ssh(f"test ! -e {stall} && flock /var/lib/gpufleet echo free"))


@pytest.mark.parametrize("also_on_host", [False, True])
def test_a_kill_during_a_build_leaves_the_node_in_service(steps, also_on_host):
    host, before = FLEET[2], driver_of(FLEET[2])
    host.ssh("rm -rf /var/lib/gpufleet/builds")
    version, stall = other_version(host), "/etc/lab/faults/slow-compiler"
    killed_while_stalled(host, version, step_with(steps, "Keep the modules"), stall, also_on_host)
    assert (driver_of(host), is_cordoned(host.name), traces(host.name)) == (before, False, [])
    assert_next_run_finishes(host, version)


@pytest.mark.parametrize("also_on_host", [False, True])
def test_a_kill_during_a_reload_is_finished_with_no_reboot(steps, also_on_host):
    host, version = FLEET[2], other_version(FLEET[2])
    boot = host.ssh(BOOT_ID)
    host.write("/etc/apt/apt.conf.d/99-stall", STALL_APT)
    killed_while_stalled(host, version, step_with(steps, "Put the files"), "/stall-apt", also_on_host)
    # A reload that is left alone finishes by itself.
    loaded = host.ssh("cat /sys/module/nvidia/version 2>/dev/null || true")
    assert (loaded, is_cordoned(host.name)) == ("" if also_on_host else version, True)
    assert_next_run_finishes(host, version)
    assert host.ssh(BOOT_ID) == boot


def test_a_host_that_does_not_answer_after_its_reboot_is_held_and_summed_up(steps):
    host, version = FLEET[2], other_version(FLEET[2])
    waiting = "[Service]\nTimeoutStartSec=0\nExecStartPre=sh -c 'until [ -e /awake ]; do sleep .2; done'\n"
    host.write("/etc/systemd/system/ssh.service.d/late.conf", waiting)
    run(host, version, gpu_reboot_timeout=25, gpu_driver_activation="reboot").failed(
        "FAILED, OUT OF SERVICE", f"{host.name}: [0:20] Reboot"
    )
    assert is_cordoned(host.name)
    host.write("/awake", "")
    processes.wait_for("SSH", lambda: host.ssh("echo up"))
    assert_next_run_finishes(host, version)


def test_the_controller_is_killed_on_the_way_back_from_a_bad_driver(steps):
    host, version = FLEET[2], driver_of(FLEET[2])
    killed(host, BAD_VERSION, "Stop the roll-out, as the change has failed")
    assert_next_run_finishes(host, version)


def test_the_controller_is_killed_before_the_reboot_of_a_first_installation(steps):
    host = Host("gpu-4", gpus=(H100, H100), containerd="1.7", nouveau=True)
    hosts.start(host, join=True)
    # No drain could move it, and only a first installation lets it stay.
    bare = {"nodeName": host.name, "containers": [{"name": "main", "image": busy_fleet.JOB_IMAGE}]}
    cluster.api().call("POST", "/api/v1/namespaces/default/pods", {"metadata": {"name": "bare"}, "spec": bare})
    killed(host, VERSIONS[0], "Install and hold the driver's packages, rebuild the initramfs, enable the services")
    assert is_cordoned(host.name)
    assert_next_run_finishes(host, VERSIONS[0])


def test_ssh_is_lost_after_the_drain_of_a_removal(steps):
    host = FLEET[2]
    result = without_ssh(host, None, step_with(steps, "Drain the node"))
    result.failed(f"{host.name} was lost", f"{host.name} cannot be reached, so it stays cordoned", "LEFT TO DO")
    assert is_cordoned(host.name)
    run(host, None).passed()
    assert (is_cordoned(host.name), traces(host.name), host.ssh("apt-mark showhold").split()) == (False, [], [])
    assert_next_run_finishes(host, VERSIONS[0])
