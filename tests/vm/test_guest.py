import json
import shlex
import shutil
from dataclasses import dataclass

import pytest
from ansible_collections.gpufleet.nvidia.plugins.plugin_utils._health import perftest
from ansible_collections.gpufleet.nvidia.plugins.plugin_utils._health.pairs import Link, Trial
from lab import cluster
from lab.processes import LabError, wait_for
from support.ansible_runs import Run, maintain, playbook, roles

from vm import guest, image, kubelet, modules

# Under emulation a login can take longer than Ansible's ten seconds.
SETTINGS = modules.DRIVER | {
    "ansible_ssh_timeout": 120,
    "gpu_driver_module_options": {"nvidia": {"NVreg_RestrictProfilingToAdminUsers": 0}},
    "gpu_toolkit_repository": f"{guest.WEB}/toolkit",
}
RELOAD = {"gpu_driver_activation": "reload", "gpu_allow_reboot": False}
NO_GPU = "is loaded, but no usable GPU answers", "RmInitAdapter failed"


@dataclass
class Boot:
    id: str
    modules: set

    @classmethod
    def of(cls, vm):
        loaded = {line.split()[0] for line in vm.read("/proc/modules").splitlines()}
        return cls(vm.read("/proc/sys/kernel/random/boot_id"), loaded)


@dataclass
class Installation:
    before: Boot
    run: Run
    after: Boot


@pytest.fixture(scope="module")
def compiled():
    return modules.compiled()


@pytest.fixture(scope="module")
def driver(compiled, vm):
    assert vm.ssh("dkms status") == ""
    modules.lend(vm, compiled)
    before = Boot.of(vm)
    # nouveau does not know this chip and is bound to nothing, so only the option, in the second run, takes a reboot.
    roles(["gpu_driver"], [vm.name], **SETTINGS | {"gpu_driver_module_options": {}, "gpu_allow_reboot": False}).failed(
        *NO_GPU
    )
    run = roles(["gpu_driver"], [vm.name], **SETTINGS)
    print(run.output)
    return Installation(before, run, Boot.of(vm))


def test_nouveau_is_gone_after_a_reboot_through_grub(driver, vm):
    assert "nouveau" in driver.before.modules
    assert "reboot, because the modules are loaded with other options" in driver.run.text
    assert driver.after.id != driver.before.id
    assert "nouveau" not in driver.after.modules
    assert f"BOOT_IMAGE=/boot/vmlinuz-{image.kernel()} " in vm.read("/proc/cmdline")


def test_only_the_roles_file_blocks_nouveau_and_the_initramfs_has_it(driver, vm):
    blocks = vm.ssh("grep -Rl '^blacklist nouveau' /etc/modprobe.d /usr/lib/modprobe.d").split()
    assert blocks == ["/etc/modprobe.d/gpufleet-nouveau.conf"]
    packed = {path.rpartition("/")[2] for path in vm.ssh(f"lsinitramfs /boot/initrd.img-{image.kernel()}").split()}
    assert {"nouveau.ko", "gpufleet-nouveau.conf"} <= packed


def test_the_module_that_the_role_built_is_loaded_and_bound(compiled, driver, vm):
    assert {"nvidia", "nvidia_uvm"} <= driver.after.modules
    build_id = bytes.fromhex(vm.ssh("od -An -v -tx1 /sys/module/nvidia/notes/.note.gnu.build-id"))
    assert len(build_id) > 20 and build_id in (compiled / image.kernel() / "nvidia.ko").read_bytes()
    assert vm.ssh("cat /sys/bus/pci/drivers/nvidia/0000:*/device") == "0x2330"
    version = vm.read("/sys/module/nvidia/version")
    assert vm.ssh("dkms status") == f"{modules.DKMS_NAME}/{version}, {image.kernel()}, x86_64: installed"


def test_the_module_runs_with_the_option(driver, vm):
    # The driver reports the option under its internal name. Its default is 1.
    assert "RmProfilingAdminOnly: 0" in vm.read("/proc/driver/nvidia/params").splitlines()


def test_the_role_fails_because_no_gpu_answers(driver, vm):
    assert vm.ssh("nvidia-smi; echo $?").splitlines() == ["No devices were found", "6"]
    driver.run.failed(*NO_GPU)


def test_a_second_run_changes_nothing(driver, vm):
    run = roles(["gpu_driver"], [vm.name], **SETTINGS)
    print(run.output)
    assert run.changed == {vm.name: 0}, run
    assert "no usable GPU answers" in run.text, run
    assert Boot.of(vm).id == driver.after.id


@pytest.fixture(scope="module")
def api(vm):
    cluster.start()
    kubelet.join(vm)
    yield cluster.api()
    cluster.stop()


def run_pod(api, node, name, command="/busybox uname -r", **spec):
    """Returns the id of the pod's one container, which has finished, and what it printed."""
    container = {
        "name": "main",
        "image": kubelet.IMAGE,
        "imagePullPolicy": "Never",
        "args": ["sh", "-c", f"{command} >/dev/termination-log"],
    }
    pods = "/api/v1/namespaces/default/pods"
    spec |= {"containers": [container], "restartPolicy": "Never", "automountServiceAccountToken": False}
    api.call("POST", pods, {"metadata": {"name": name}, "spec": spec})

    def finished():
        pod = api.get(f"{pods}/{name}")
        if pod["status"]["phase"] not in ("Succeeded", "Failed"):
            events = api.items(f"/api/v1/namespaces/default/events?fieldSelector=involvedObject.name={name}")
            raise LabError("\n".join(event["message"] for event in events))
        return pod

    pod = wait_for(f"the pod {name}", finished, timeout=300)
    (status,) = pod["status"]["containerStatuses"]
    assert (pod["status"]["phase"], pod["spec"]["nodeName"]) == ("Succeeded", node)
    return status["containerID"].removeprefix("containerd://"), status["state"]["terminated"]["message"].strip()


def test_a_real_kubelet_runs_a_pod_through_the_handler(vm, api):
    assert "nvidia" not in vm.read("/etc/containerd/config.toml")
    print(roles(["gpu_toolkit", "gpu_runtime"], [vm.name], **SETTINGS).passed().output)
    api.call("POST", "/apis/node.k8s.io/v1/runtimeclasses", {"metadata": {"name": "nvidia"}, "handler": "nvidia"})

    with_handler, kernel = run_pod(api, vm.name, "with-handler", runtimeClassName="nvidia")
    plain, same = run_pod(api, vm.name, "plain")
    assert kernel == same == image.kernel()

    calls = vm.read("/run/nvidia-container-runtime.calls")
    assert f" start {with_handler}" in calls
    assert plain not in calls


@pytest.fixture(scope="module")
def soft_roce(vm):
    """The name of the guest's one RDMA port."""
    vm.ssh("modprobe rdma_rxe; rdma link add rxe0 type rxe netdev $(ls /sys/class/net | grep ^e); udevadm settle")
    return "rxe0/1"


def test_rdma_discovery_reads_the_real_sysfs(soft_roce, vm, tmp_path):
    keep = {"ansible.builtin.copy": {"content": "{{ gpufleet.rdma | to_json }}", "dest": str(tmp_path / "facts")}}
    tasks = [{"gpufleet.nvidia.node_facts": {}}, keep | {"delegate_to": "localhost"}]
    (tmp_path / "play.yml").write_text(json.dumps([{"hosts": "all", "gather_facts": False, "tasks": tasks}]))
    playbook(tmp_path / "play.yml", [vm.name], **SETTINGS).passed()
    (adapter,) = json.loads((tmp_path / "facts").read_text())["adapters"]
    port = {"number": 1, "state": "ACTIVE", "physical_state": "LinkUp", "rate": 2.5, "link_layer": "Ethernet"}
    assert adapter == {"name": "rxe0", "address": None, "model": None, "firmware": None, "ports": [port]}


def test_rdma_pods_get_the_lifted_limit_on_locked_memory_without_a_restart(soft_roce, vm, api):
    runtime = vm.ssh("systemctl show --property=MainPID containerd")
    assert run_pod(api, vm.name, "limited", "ulimit -l")[1] == "8192"
    print(roles(["gpu_rdma"], [vm.name], **SETTINGS).passed().output)
    assert run_pod(api, vm.name, "lifted", "ulimit -l")[1] == "unlimited"
    assert vm.ssh("systemctl show --property=MainPID containerd") == runtime
    assert {"ib_uverbs", "ib_umad", "rdma_ucm"} <= Boot.of(vm).modules


def test_rdma_bandwidth_is_measured_by_the_burn_ins_scripts_and_judged(soft_roce, vm):
    ports = perftest.fastest(vm.ssh(perftest.SURVEY))
    assert ports == {soft_roce: perftest.Port("Ethernet", 2.5)}
    receiver, sender = (shlex.join(perftest.command([soft_roce], *to)) for to in ([], ["127.0.0.1"]))
    # The receiver comes late, as a pod may.
    log = vm.ssh(f"(sleep 5; {receiver}) >/dev/null 2>&1 & {sender}; wait")
    print(log)
    speed = perftest.read(log)[soft_roce]
    # An emulated processor reaches a small part of any rate.
    trial = Trial("a", (soft_roce,), links=[Link("a", "b", soft_roce, ports[soft_roce].rate, speed)])
    assert (speed > 0, trial.faults(), ["which is slow" in it for it in trial.doubts()]) == (True, [], [True])


def test_verification_fails_because_no_gpu_answers(driver, vm):
    playbook("playbooks/verify.yml", [vm.name], **SETTINGS).failed(*NO_GPU)


@pytest.fixture(scope="module")
def answering(driver, vm):
    """No GPU ever answers here, so no kernel could pass. This nvidia-smi answers if the real module has the device."""
    bound = "ls -d /sys/bus/pci/drivers/nvidia/0000:* >/dev/null"
    vm.write("/usr/local/bin/nvidia-smi", f"#!/bin/sh\n{bound} && echo 'GPU 0: emulated'\n", 0o755)
    vm.ssh("systemctl mask nvidia-persistenced; systemctl disable --now kubelet")
    return SETTINGS


def with_option(vm, settings, value, **more):
    options = {"nvidia": {"NVreg_RestrictProfilingToAdminUsers": value}}
    run = roles(["gpu_driver"], [vm.name], **settings | {"gpu_driver_module_options": options} | more)
    print(run.output)
    return run


def option_and_boot(vm):
    return int(vm.ssh("sed -n 's/^RmProfilingAdminOnly: //p' /proc/driver/nvidia/params")), Boot.of(vm).id


def test_a_reload_swaps_the_real_module_for_one_that_was_built_beforehand(answering, vm):
    boot = Boot.of(vm).id
    # The role installs it again, and so has the modules built from its file first.
    vm.ssh("dpkg --remove --force-hold nvidia-open-kernel-dkms")
    assert "Compile the modules" in with_option(vm, answering, 1, **RELOAD).passed().text
    assert option_and_boot(vm) == (1, boot)
    assert vm.ssh("wc -l </root/makes") == "2", "one for the first installation, and one ahead of this"
    assert vm.ssh(f"grep -ac '~Module signature appended~' $(modinfo -n {modules.DKMS_NAME})") == "1"
    assert vm.ssh("cat /sys/bus/pci/drivers/nvidia/0000:*/device") == "0x2330"


def test_a_reload_falls_back_when_a_process_holds_the_real_module(answering, vm):
    before = option_and_boot(vm)
    hold = "nvidia-modprobe -c 255; systemd-run -u {0} sh -c 'exec {1} 9999 </dev/nvidiactl'"
    vm.ssh(hold.format("trainer", "sleep"))
    with_option(vm, answering, 0, **RELOAD).failed("reload_impossible", "held by sleep (trainer.service)")
    # The plan expects nvidia-smi to end by itself.
    vm.ssh("systemctl stop trainer; cp /bin/sleep /root/nvidia-smi; " + hold.format("hung", "/root/nvidia-smi"))
    with_option(vm, answering, 0, **RELOAD).failed("will not unload", "Module nvidia is in use", "held by nvidia-smi")
    assert (option_and_boot(vm), "nvidia_uvm" in Boot.of(vm).modules) == (before, True)
    run = with_option(vm, answering, 0, gpu_reboot_timeout=900)
    assert (run.code, "The reload has failed, so the node is rebooted" in run.text) == (0, True), run
    option, boot = option_and_boot(vm)
    assert (option, boot == before[1]) == (0, False)


def patch(vm, settings):
    run = maintain("patch", [vm.name], gpu_reboot_timeout=900, **settings)
    print(run.output)
    return run


def test_a_patch_returns_from_a_kernel_on_which_the_driver_does_not_load(answering, vm):
    old, new = image.kernels()
    # It is installed like the real one, and the kernel refuses it.
    module = modules.LENT / new / "nvidia.ko"
    module.write_bytes(module.read_bytes().replace(b" modversions ", b" modversionz "))
    patch(vm, answering).failed("The NVIDIA module is not loaded", "failed, and went back")
    assert vm.ssh("journalctl -k -b -1 -o cat --grep 'version magic|^Linux version'").count(new) >= 2
    assert (vm.ssh("uname -r"), "nvidia" in Boot.of(vm).modules) == (old, True)
    assert old in vm.ssh("grub-editenv - list | grep saved_entry")


def test_a_patch_keeps_a_kernel_that_verifies(compiled, answering, vm):
    new = image.kernels()[1]
    shutil.copy(compiled / new / "nvidia.ko", modules.LENT / new)
    vm.ssh(f"dkms remove {modules.DKMS_NAME}/$(cat /sys/module/nvidia/version) -k {new}")
    patch(vm, answering).passed()
    assert (vm.ssh("uname -r"), "nvidia" in Boot.of(vm).modules) == (new, True)
    assert "saved_entry" not in vm.ssh("grub-editenv - list")
    assert 'set default="0"' in vm.read("/boot/grub/grub.cfg")
    # Only another boot shows that GRUB keeps to it.
    maintain("reboot", [vm.name], gpu_reboot_timeout=900, **answering).passed()
    assert vm.ssh("uname -r") == new
