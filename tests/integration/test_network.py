"""The real containerd pulls from a registry with a private CA, which only a proxy with a password can reach."""

import shlex

import pytest
from lab import processes, proxy, registry, runtimes
from lab.hosts import Host
from support import certificates
from support.ansible_runs import playbook, roles

PLAIN, K3S = HOSTS = (Host("net-plain", containerd="1.7"), Host("net-k3s", runtime="k3s", containerd="2.1"))
NAMES = [host.name for host in HOSTS]
SERVER = "registry.lab.test:5082"
IMAGE = f"{SERVER}/network/probe:1"
# As the kubelet asks for it. ctr would pull by itself, and not in the daemon.
PULL = """
import grpc, sys
image = sys.argv[2].encode()
request = bytes([10, len(image) + 2, 10, len(image)]) + image
try:
    grpc.insecure_channel("unix://" + sys.argv[1]).unary_unary("/runtime.v1.ImageService/PullImage")(request, 30)
    print("pulled")
except grpc.RpcError as error:
    print(error.details())
"""
OURS = "find /etc /usr/local/share -name '*gpufleet-ca-*' -o -name '*gpufleet-proxy*'"


@pytest.fixture(scope="module")
def site(lab_hosts, tmp_path_factory):
    folder = tmp_path_factory.mktemp("network")
    ca = certificates.make(folder, "lab-ca")
    registry.start("network-upload", "127.0.0.1:5081")
    registry.start("network-registry", "127.0.0.1:5082", tls=certificates.make(folder, "registry.lab.test", ca))
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(registry, "REGISTRY", "127.0.0.1:5081")
        registry.push(IMAGE)
    for host in lab_hosts(*HOSTS):
        host.write("/usr/bin/nvidia-container-runtime", '#!/bin/sh\nexec runc "$@"\n', 0o755)
    variables = {"gpu_network_proxy": proxy.start(), "gpu_network_no_proxy": ["10.43.0.0/16"]}
    yield variables | {"gpu_network_ca_files": [str(ca[0])], "gpu_cluster_enabled": False}
    for name in ("network-upload", "network-registry", "proxy"):
        processes.stop(name)


def pull(host):
    return host.ssh(shlex.join(["python3", "-c", PULL, runtimes.SOCKETS[host.runtime], IMAGE]))


def provision(*options, hosts=NAMES, **variables):
    return roles(["gpu_runtime"], hosts, *options, gpu_max_unavailable=2, **variables)


def test_a_proxy_and_a_ca_come_converge_are_repaired_and_go(site):
    assert "pulled" not in map(pull, HOSTS)

    first = provision("-vvv", "--diff", **site).passed()
    assert [pull(host) for host in HOSTS] == ["pulled"] * len(HOSTS)
    assert set(proxy.requests()) == {f"CONNECT {SERVER}", "502 gpufleet-probe.invalid:443"}
    assert "HTTPS_PROXY=http://<hidden login>@127.0.0.1:3128" in first.output
    secret = proxy.PASSWORD.rstrip("$@")
    assert secret not in first.output
    for host in HOSTS:
        assert secret not in host.ssh("journalctl; systemctl show '*.service'")
        assert host.ssh(f"grep -rl {secret} /etc /var/lib/gpufleet | xargs stat -c %a") == "600"
    assert "\nHTTPS_PROXY=" not in K3S.ssh("tr '\\0' '\\n' </proc/$(systemctl show --value -p MainPID k3s)/environ")

    PLAIN.ssh("rm /usr/local/share/ca-certificates/gpufleet-*; update-ca-certificates -f; systemctl restart containerd")
    assert "unknown authority" in pull(PLAIN)
    second = provision("-vvv", **site).passed()
    assert second.changed == {PLAIN.name: 1, K3S.name: 0}
    assert secret not in second.output
    assert pull(PLAIN) == "pulled"

    later = "/etc/systemd/system/containerd.service.d/zzz.conf"
    PLAIN.write("/etc/site.env", "NO_PROXY=elsewhere\n")
    PLAIN.write(later, "[Service]\nEnvironmentFile=/etc/site.env\n")
    PLAIN.ssh("systemctl daemon-reload")
    moved = site | {"gpu_network_proxy": "http://127.0.0.1:3128"}
    provision(hosts=[PLAIN.name], **moved).failed("another NO_PROXY", "The previous settings are back", "works again")
    assert pull(PLAIN) == "pulled"

    playbook("playbooks/remove.yml", NAMES, gpu_remove_confirm=True, gpu_cluster_enabled=False).passed()
    for host in HOSTS:
        assert host.ssh(OURS) == ""
        assert "pulled" not in pull(host)
