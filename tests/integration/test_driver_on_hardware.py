"""gpu_driver on hosts with NVSwitches and under Secure Boot, and with module options."""

import pytest
from lab.hosts import H100, Host
from support.ansible_runs import roles

HGX = Host("hgx", gpus=(H100, H100), fabric="nvswitch")
B200 = Host("b200", "ubuntu 22.04", ("2901",), fabric="nvlink5")
SIGNED = Host("signed", "ubuntu 24.04", secure_boot=True)
OWN_KEY = Host("own-key", secure_boot=True)
HOSTS = (HGX, B200, SIGNED, OWN_KEY)


def driver(hosts, **variables):
    return roles(["gpu_driver"], [host.name for host in hosts], **variables)


def installed(host):
    listing = host.ssh("dpkg-query -W -f '${db:Status-Abbrev} ${Package} ${Version}\\n'").splitlines()
    return {name: (state, version.split("-")[0]) for state, name, version in map(str.split, listing)}


@pytest.fixture(scope="module", autouse=True)
def started(lab_hosts):
    lab_hosts(*HOSTS)


def test_what_a_host_lacks_is_named_and_then_all_four_work():
    driver([B200, OWN_KEY]).failed("fabric_manager_needed on b200", "ib_umad", "secure_boot on own-key", "mokutil")

    module = 'const char info[] __attribute__((section(".modinfo"))) = "version=1";'
    B200.ssh(f"echo '{module}' | gcc -x c -c -o /lib/modules/$(uname -r)/ib_umad.ko - && depmod -a $(uname -r)")
    OWN_KEY.write("/var/lib/dkms/mok.key", "stand-in key")
    OWN_KEY.write("/var/lib/dkms/mok.pub", "stand-in certificate")
    enrolled = OWN_KEY.folder / "sys/firmware/efi/mok-variables/MokListRT"
    enrolled.parent.mkdir()
    enrolled.write_text("header, stand-in certificate, another")
    # Loaded, but bound to no GPU: that takes no reboot.
    OWN_KEY.ssh("mkdir /sys/module/nouveau")
    driver(HOSTS, gpu_allow_reboot=False).passed()

    for host in (HGX, B200):
        assert installed(host)["nvidia-fabricmanager"] == installed(host)["libnvidia-nscq"] == ("hi", "580.178.04")
        assert "Completed" in host.ssh("nvidia-smi -q")
    assert ["nvlsm" in installed(host) for host in HOSTS] == [False, True, False, False]
    assert "nvidia-fabricmanager" not in installed(OWN_KEY)
    assert SIGNED.ssh("modinfo -k $(uname -r) -F lab_signed_by nvidia") == "vendor"
    assert "dkms" not in installed(SIGNED)
    assert SIGNED.ssh("ls /run | grep lab-persistence") == "lab-persistence-mode"
    assert OWN_KEY.ssh("ls /sys/module").split() == ["nouveau", "nvidia", "nvidia_uvm"]
    assert set(driver(HOSTS).passed().changed.values()) == {0}


def test_fabric_manager_follows_the_driver_and_options_take_a_reload():
    options = {"gpu_driver_module_options": {"nvidia": {"NVreg_EnableGpuFirmware": 0}}}
    # The lab's repository has no Fabric Manager for this branch.
    driver([HGX], gpu_driver_branch="595").failed("version_unavailable", "nvidia-fabricmanager")
    driver([HGX], gpu_driver_version="580.126.20").passed()
    assert installed(HGX)["nvidia-fabricmanager"] == ("hi", "580.126.20")
    driver([HGX], gpu_allow_reboot=False, **options).failed("loaded with other options")
    driver([HGX], **options).passed()
    assert HGX.ssh("cat /sys/module/nvidia/lab_options") == "NVreg_EnableGpuFirmware=0"
    assert driver([HGX], **options).passed().changed == {"hgx": 0}


def test_a_fabric_that_never_completes_fails_the_run():
    B200.write("/etc/lab/faults/fabric-never-trains", "")
    B200.ssh("systemctl stop nvidia-fabricmanager; rm /run/lab-fabric-*")
    driver([B200], gpu_verify_timeout=2).failed("The NVLink fabric is In Progress (status N/A) on 1 of 1 GPUs")
