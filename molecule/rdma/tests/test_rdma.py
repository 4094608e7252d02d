"""One story, in order. gpu-1 needs OFED and peermem. gpu-2 has DMA-BUF, GDS and IMEX."""

import pytest
from lab import doca, hardware, snapshots, updates
from lab.busy_fleet import driver_of, is_cordoned, traces
from lab.doca import WITH_DMA_BUF as TWO
from lab.doca import WITH_PEERMEM as ONE
from lab.packages import DRIVER_VERSIONS
from lab.watcher import Watcher
from support import ansible_runs

OLD, NEW, NEWEST = doca.RELEASES
NAMES = [ONE.name, TWO.name]
PEERMEM = "stat --format=%y $(modinfo -k $(uname -r) -n nvidia_peermem)"


def play(*options, name="site.yml", version=OLD, **variables):
    given = {"gpu_rdma_enabled": True, "gpu_rdma_version": version, "gpu_max_unavailable": 2}
    given["gpu_rdma_gds"] = "{{ inventory_hostname == 'gpu-2' }}"
    return ansible_runs.playbook(name, NAMES, *options, **given | variables)


def assert_runs(release):
    assert ONE.ssh("cat /sys/module/ib_uverbs/version; ls -d /sys/module/nvidia_peermem").split() == [
        doca.RELEASES[release],
        "/sys/module/nvidia_peermem",
    ]
    assert {"doca-ofed", "libibverbs1", "mlnx-ofed-kernel-dkms"} < set(ONE.ssh("apt-mark showhold").split())
    assert (ONE.ssh("dpkg --audit"), is_cordoned(ONE.name), traces(ONE.name)) == ("", False, [])


@pytest.fixture(scope="module", autouse=True)
def before():
    return [snapshots.packages(host) for host in (ONE, TWO)]


def test_without_the_setting_the_plan_has_one_line_for_the_adapters():
    result = ansible_runs.playbook("playbooks/plan.yml", NAMES).passed()
    assert (result.text.count("RDMA"), "gpu-1, gpu-2: RDMA adapters were found" in result.text) == (1, True)


def test_a_first_install_has_ofed_before_the_driver_and_one_reboot():
    with Watcher() as watcher:
        said = play().passed().text
    assert said.index("gpu-1: Install and hold the OFED's") < said.index("gpu-1: Install and hold the driver's")
    assert_runs(OLD)
    assert (watcher.reboots, watcher.rebooted_in_service) == ({ONE.name: 1}, set())
    assert not (ONE.root / "etc/lab/firmware-was-flashed").exists()


def test_the_other_host_keeps_its_kernels_modules_and_has_gds_and_imex():
    assert TWO.ssh("cat /sys/module/ib_uverbs/version; systemctl is-active nvidia-imex").split() == ["inbox", "active"]
    assert {"nvidia-imex", "nvidia-fs-dkms"} < set(TWO.ssh("apt-mark showhold").split())
    assert TWO.ssh("ls -d /sys/module/nvidia_fs /dev/nvidia-caps-imex-channels/channel0")
    assert TWO.read("/etc/nvidia-imex/nodes_config.cfg").startswith("127.0.")


@pytest.mark.parametrize("each", [ONE, TWO], ids=NAMES)
def test_the_runtime_may_lock_all_memory(each):
    """A lab may lack the capability to raise the live limit, so that is tested in the VM."""
    assert each.ssh("systemctl show --value -p LimitMEMLOCKSoft containerd") == "infinity"


def test_a_repeat_changes_nothing():
    assert set(play().passed().changed.values()) == {0}


def test_an_upgrade_of_ofed_rebuilds_peermem():
    built = ONE.ssh(PEERMEM)
    with Watcher() as watcher:
        play(version=NEW).passed()
    assert_runs(NEW)
    assert (ONE.ssh(PEERMEM) > built, watcher.reboots) == (True, {ONE.name: 1})


def test_one_that_fails_is_rolled_back():
    ONE.write(f"/etc/lab/faults/ofed-compile-error-with-{doca.RELEASES[NEWEST]}", "")
    play(version=NEWEST).failed("failed, and went back")
    assert_runs(NEW)


def test_rollback_undoes_the_last_upgrade_of_ofed_and_leaves_the_driver():
    play("--limit=gpu-1", name="playbooks/rollback.yml").passed()
    assert_runs(OLD)


def test_a_patch_builds_ofed_and_peermem_for_the_new_kernel(before):
    found = set(snapshots.packages(ONE))
    updates.offer(ONE)
    play("--limit=gpu-1", name="playbooks/maintain.yml", gpu_maintain_action="patch").passed()
    assert ONE.ssh("uname -r") == updates.DEBIAN
    assert_runs(OLD)
    doca.fit_own_modules(ONE)
    patched = set(snapshots.packages(ONE))
    # The headers' metapackage came with the driver, and goes with it.
    brought = {line for line in patched - found if not line.startswith("linux-headers-amd64 ")}
    before[0] = set(before[0]) - (found - patched) | brought


def test_a_reload_brings_back_peermem_gds_and_imex():
    version = next(it for it in DRIVER_VERSIONS if it != driver_of(ONE))
    with Watcher() as watcher:
        said = play(gpu_driver_version=version, gpu_driver_activation="reload", gpu_driver_build="local").passed().text
    assert ([driver_of(ONE), driver_of(TWO)], watcher.reboots) == ([version] * 2, {})
    assert [f"{name}: Compile the modules" in said for name in NAMES] == [True] * 2
    assert_runs(OLD)
    test_the_other_host_keeps_its_kernels_modules_and_has_gds_and_imex()


def test_a_port_that_goes_down_fails_verification_and_its_node_is_not_drained():
    hardware.set_port(ONE, 1, None)
    play(name="playbooks/verify.yml").failed("2 at 400 Gb/s should be active", "mlx5_1/1 (DOWN, Polling)")
    with Watcher() as watcher:
        play(version=NEW).partly("rdma_port_down", "broken, not changed")
    assert watcher.most_out == 0
    hardware.set_port(ONE, 1, 400)


def test_remove_leaves_the_packages_from_before_and_the_kernels_own_modules(before):
    play(name="playbooks/remove.yml", gpu_remove_confirm=True).passed()
    assert [set(snapshots.packages(host)) ^ set(had) for host, had in zip((ONE, TWO), before, strict=True)] == [
        set()
    ] * 2
    assert ONE.ssh("modinfo -k $(uname -r) -F version ib_uverbs; ls /sys/module") == "inbox"
    for host in (ONE, TWO):
        assert host.ssh("find /etc /var/lib -name '*gpufleet*' -o -name nodes_config.cfg") == ""
