import pytest
import tomlkit
from lab import runtimes
from support.live_runtime import live_handlers

OUR_FILE = {
    "crio": "/etc/crio/crio.conf.d/99-nvidia_gpufleet.conf",
    "microk8s": "/var/snap/microk8s/x1/args/containerd-template.toml",
    "k0s": "/etc/k0s/containerd.d/nvidia_gpufleet.toml",
}


@pytest.fixture
def kind(host):
    return runtimes.HOSTS[host.check_output("hostname")]["runtime"]


def test_the_runtime_of_the_kubelet_offers_the_handler(host, kind):
    assert live_handlers(host.check_output, kind)["nvidia"] == "/usr/bin/nvidia-container-runtime"


def test_the_containerd_beside_it_is_left_alone(host):
    assert "nvidia" not in host.file("/etc/containerd/config.toml").content_string
    assert host.check_output("journalctl --boot --unit containerd").count("containerd successfully booted") == 1


def test_only_the_runtimes_own_mechanism_is_used(host, kind):
    folders = "/etc/crio /etc/k0s /etc/rancher /var/lib/rancher /var/snap"
    mentions = set(host.run(f"grep -rl /usr/bin/nvidia-container-runtime {folders}").stdout.split())
    generated = {
        f"/var/lib/rancher/{kind}/agent/etc/containerd/config.toml",
        "/var/snap/microk8s/x1/args/containerd.toml",
    }
    assert mentions - generated == ({OUR_FILE[kind]} if kind in OUR_FILE else set())
    if kind == "crio":
        assert host.file("/etc/crio/crio.conf.d").listdir() == ["10-crio.conf", "99-nvidia_gpufleet.conf"]
        handler = tomlkit.parse(host.file(OUR_FILE[kind]).content_string)["crio"]["runtime"]["runtimes"]["nvidia"]
        assert handler["monitor_path"] == "/usr/libexec/crio/conmon"
        assert host.file("/etc/nvidia-container-runtime/config.toml").contains("/usr/libexec/crio/crun")
    if kind == "microk8s":
        assert host.file(OUR_FILE[kind]).contains('default_runtime_name = "${RUNTIME}"')


def test_the_unit_was_restarted_once_but_k0s_not_at_all_and_systemd_never_reloaded(host, kind):
    log = host.check_output("journalctl --boot --output=cat _PID=1")
    assert log.count(f"Started {runtimes.UNITS[kind][0]}.service") == (1 if kind == "k0s" else 2)
    assert "Reloading" not in log
