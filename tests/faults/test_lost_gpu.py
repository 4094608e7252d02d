"""A node without a record loses a GPU in the reboot of an upgrade, which also starts a newer kernel."""

import json

import pytest
from lab import cluster, hosts, packages
from lab.hosts import Host
from support.ansible_runs import playbook, site

HOST = Host("lossy", gpus=("2330", "2330"), containerd="1.7")
OLD, NEW = packages.DRIVER_VERSIONS[:2]
NODE, ANNOTATION, FILE = f"/api/v1/nodes/{HOST.name}", "gpufleet.nvidia/gpus", "/var/lib/gpufleet/gpus.json"
LOST = "The node has 1 of its 2 GPUs. Missing from the PCI bus: 0000:3c:00.0."
DROP_AT_BOOT = "sed -i '1a rm -rf /sys/bus/pci/devices/0000:3c:00.0' /usr/local/sbin/lab-boot"


@pytest.fixture
def api():
    cluster.start()
    hosts.start(HOST, join=True)
    yield cluster.api()
    hosts.stop_all()
    cluster.stop()


def test_it_stays_out_of_service_until_the_count_is_confirmed(api):
    def is_cordoned():
        return api.get(NODE)["spec"].get("unschedulable", False)

    def recorded():
        return [
            json.loads(text)["count"]
            for text in (HOST.read(FILE), api.get(NODE)["metadata"]["annotations"][ANNOTATION])
        ]

    site([HOST.name], gpu_driver_version=OLD).passed()
    HOST.ssh(f"rm -f {FILE}; {DROP_AT_BOOT}; apt-get update && apt-get install -y linux-image-{packages.NEWER_KERNEL}")
    api.call("PATCH", NODE, {"metadata": {"annotations": {ANNOTATION: None}}}, "application/merge-patch+json")

    upgrade = site([HOST.name], gpu_driver_version=NEW, gpu_driver_activation="reboot", gpu_verify_timeout=20)
    upgrade.failed("OUT OF SERVICE")
    site([HOST.name], gpu_driver_version=OLD).failed(LOST, "gpu_verify_count=1")
    assert (is_cordoned(), recorded()) == (True, [2, 2])
    assert LOST in upgrade.text
    assert "WARNING kernel_changes on lossy" in upgrade.text
    assert f"to {packages.NEWER_KERNEL} on lossy" in upgrade.text.partition("Summary")[2]

    site([HOST.name], gpu_driver_version=OLD, gpu_verify_count=1).passed()
    assert (is_cordoned(), recorded()) == (False, [1, 1])
    assert site([HOST.name]).passed().changed == {HOST.name: 0}

    # The release stays for the other host, and with it the other marks on the Node.
    playbook("playbooks/remove.yml", [HOST.name, "other"], "--limit", HOST.name, gpu_remove_confirm=True).passed()
    assert ANNOTATION not in api.get(NODE)["metadata"]["annotations"]
    assert HOST.ssh(f"test -e {FILE} || echo gone") == "gone"
