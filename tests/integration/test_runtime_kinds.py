"""gpu_runtime on CRI-O and the distributions, when things go wrong, and its CDI spec and /dev/char links."""

import pytest
from lab import runtimes
from lab.hosts import Host
from lab.paths import STANDINS
from lab.processes import wait_for
from support.ansible_runs import roles
from support.live_runtime import live_handlers

CRIO, K3S, RKE2, MICROK8S, K0S, NEW_K0S = HOSTS = [Host(name, **options) for name, options in runtimes.HOSTS.items()]
TEMPLATE = "/var/snap/microk8s/x1/args/containerd-template.toml"
CONFIG_FOLDERS = "/etc/crio /etc/k0s/containerd.d /etc/rancher " + TEMPLATE


@pytest.fixture(scope="module", autouse=True)
def started(lab_hosts):
    for host in lab_hosts(*HOSTS):
        host.write("/usr/bin/nvidia-container-runtime", '#!/bin/sh\nexec runc "$@"\n', 0o755)
        host.write("/usr/bin/nvidia-ctk", stand_in("nvidia-ctk", "1.17.8"), 0o755)


def stand_in(name, version):
    return (STANDINS / "host" / name).read_text().replace("@VERSION@", version)


def files(host):
    return host.ssh(f"find {CONFIG_FOLDERS} -type f -exec sha256sum {{}} + 2>/dev/null | sort")


def configure(hosts, *options, **variables):
    return roles(["gpu_runtime"], [host.name for host in hosts], *options, gpu_max_unavailable=6, **variables)


def test_check_mode_shows_each_change_and_makes_none():
    before = [files(host) for host in HOSTS]
    result = configure(HOSTS, "--check", "--diff", "-vvv", gpu_runtime_default=True).passed()
    assert [files(host) for host in HOSTS] == before
    assert all(result.changed.values())
    for line in (
        "+default-runtime: nvidia",
        '+runtime_path = "/usr/bin/nvidia-container-runtime"',
        "+enable_cdi = true",
    ):
        assert line in result.output
    assert "restart k3s, and with it the kubelet and this node's control plane; pods keep running" in result.text
    assert "hunter2" not in result.output


def test_a_change_that_does_not_work_is_undone():
    # A later drop-in has the last word on CRI-O and k0s, and k3s also applies an edit that awaited a restart.
    CRIO.write("/etc/crio/crio.conf.d/zz/late", '[crio.runtime]\ndefault_runtime = "crun"\n')
    late = '[plugins."io.containerd.grpc.v1.cri".containerd]\ndefault_runtime_name = "runc"\n'
    old_pid = K0S.ssh("pgrep -f 'containerd.*k0s.containerd[.]toml'")
    K0S.write("/etc/k0s/containerd.d/zz.toml", late)
    wait_for("k0s to take it", lambda: K0S.ssh("pgrep -f 'containerd.*k0s.containerd[.]toml'") != old_pid)
    runtimes.wait(K0S)
    K3S.write("/etc/rancher/k3s/config.yaml", "pause-image: lab.invalid/other:1\n")
    # RKE2 does not start at all, since the program is not on its PATH.
    RKE2.ssh("mkdir /opt/path && cd /opt/path && ln -s /usr/bin/setpriv /usr/bin/env /usr/bin/ctr /usr/bin/flock .")
    RKE2.write("/etc/systemd/system/rke2-agent.service.d/path.conf", "[Service]\nEnvironment=PATH=/opt/path\n")
    RKE2.ssh("systemctl daemon-reload")
    hosts = (CRIO, K0S, K3S, RKE2)
    before = [files(host) for host in hosts]

    configure(hosts, gpu_runtime_default=True).failed(
        "the default runtime of CRI-O is crun. A later drop-in",
        "The new file is gone, and CRI-O works again.",
        "The new file is gone, and k0s works again.",
        "other settings changed with it: plugins.io.containerd.cri.v1.images.pinned_images.sandbox",
        "An earlier edit that awaited a restart",
        "default runtime nvidia was not found",
        "The new file is gone, and RKE2 works again.",
    )
    assert [files(host) for host in hosts] == before
    assert [live_handlers(host.ssh, host.runtime)[""] for host in hosts] == ["crun", "runc", "runc", "runc"]
    CRIO.ssh("rm -r /etc/crio/crio.conf.d/zz")
    RKE2.ssh("ln -s /usr/bin/nvidia-container-runtime /opt/path")
    K0S.ssh("rm /etc/k0s/containerd.d/zz.toml && systemctl restart k0sworker")
    runtimes.wait(K0S)


def test_nvidia_becomes_the_default_and_stays_it_without_the_setting():
    configure(HOSTS, gpu_runtime_default=True).passed()
    assert {live_handlers(host.ssh, host.runtime)[""] for host in HOSTS} == {"nvidia"}
    assert set(configure(HOSTS).passed().changed.values()) == {0}


def load_driver(host, version):
    host.write("/usr/bin/nvidia-smi", stand_in("nvidia-smi", version), 0o755)
    host.ssh(f"mkdir -p /sys/module/nvidia /sys/module/nvidia_uvm; echo {version} >/sys/module/nvidia/version")
    host.ssh("ln -sfn ../../../bus/pci/drivers/nvidia /sys/bus/pci/devices/0000:3b:00.0/driver")


def test_the_cdi_spec_follows_the_driver_and_comes_back_with_the_links_after_a_reboot():
    host, spec = MICROK8S, "cat /var/run/cdi/nvidia.yaml"
    load_driver(host, "580.126.20")
    host.ssh(
        "nvidia-ctk cdi generate --output=/etc/cdi/nvidia.yaml; echo 'kind: other.example/gpu' >/etc/cdi/other.yaml"
    )
    configure([host]).passed()
    assert host.ssh("ls /etc/cdi").split() == ["nvidia.yaml", "other.yaml"]

    load_driver(host, "595.91.07")
    assert "since it is for another driver" in configure([host]).passed().text
    assert "libcuda.so.595.91.07" in host.ssh(spec)
    assert host.ssh("ls /etc/cdi") == "other.yaml"
    assert "libcuda.so.580.126.20" in host.read("/var/lib/gpufleet/stale-cdi/nvidia.yaml")

    # The stand-in driver is no module, so this takes the place of loading it at boot.
    host.write("/usr/local/sbin/lab-boot", "#!/bin/sh\necho 6.1.0-50-amd64 >/run/lab-kernel\n", 0o755)
    boot_id = "cat /proc/sys/kernel/random/boot_id"
    first = host.ssh(f"{boot_id}; systemd-run --on-active=0.2 --timer-property=AccuracySec=1ms systemctl reboot")
    wait_for("the reboot", lambda: host.ssh(boot_id) != first)
    runtimes.wait(host)
    assert "libcuda.so.595.91.07" in host.ssh(spec)
    assert host.ssh("readlink /dev/char/195:255") == "/dev/nvidiactl"
    assert configure([host]).passed().changed == {host.name: 0}


def test_gpus_in_mig_mode_get_their_spec_once_they_have_instances():
    host = MICROK8S
    host.write("/etc/lab/mig-mode", "")
    load_driver(host, "580.126.20")
    configure([host]).passed()
    assert host.ssh("ls /var/run/cdi") == ""
    assert "write the CDI spec" not in configure([host]).passed().text

    host.ssh("touch /run/lab-mig-instances")
    configure([host]).passed()
    assert "libcuda.so.580.126.20" in host.ssh("cat /var/run/cdi/nvidia.yaml; rm /etc/lab/mig-mode /run/lab-mig-*")


def test_an_image_is_baked_with_nothing_running_and_works_when_it_starts():
    hosts = (CRIO, K0S, NEW_K0S, MICROK8S)
    MICROK8S.write(TEMPLATE, (STANDINS / "runtimes/microk8s-template.toml").read_text())
    CRIO.ssh("systemctl stop kubelet; rm -r /var/lib/kubelet; systemctl disable --now containerd")
    for host in hosts:
        host.ssh(f"systemctl stop {runtimes.UNITS[host.runtime][0]}")
        host.ssh("rm -f /etc/crio/crio.conf.d/99-* /etc/k0s/containerd.d/* /etc/k0s/containerd.toml")
    configure(hosts).passed()
    for host in hosts:
        unit = runtimes.UNITS[host.runtime][0]
        host.ssh(f"! systemctl is-active {unit} && systemctl start {unit}")
    for host in hosts:
        assert "nvidia" in wait_for(host.name, lambda host=host: live_handlers(host.ssh, host.runtime))
    assert set(configure(hosts).passed().changed.values()) == {0}
