import shlex

import pytest
from ansible_collections.gpufleet.nvidia.plugins.plugin_utils._platforms import nfd
from support import saved_nodes
from support.shared_data import shared

OS_RELEASE = "feature.node.kubernetes.io/system-os_release."
KERNEL = "feature.node.kubernetes.io/kernel-version.full"


def labels(*values):
    return {OS_RELEASE + key: value for key, value in zip(("ID", "VERSION_ID", "OSTREE_VERSION"), values, strict=False)}


@pytest.mark.parametrize(
    ("os_image", "values"),
    [
        ("Ubuntu 20.04.6 LTS", "ubuntu 20.04"),
        ("Ubuntu 24.04 LTS", "ubuntu 24.04"),
        ("Ubuntu 22.10", "ubuntu 22.10"),
        ("Debian GNU/Linux 12 (bookworm)", "debian 12"),
        ("Linux Mint 21.3", "linuxmint 21.3"),
        ("Red Hat Enterprise Linux 8.10 (Ootpa)", "rhel 8.10"),
        ("Red Hat Enterprise Linux Server 7.9 (Maipo)", "rhel 7.9"),
        ("Rocky Linux 9.5 (Blue Onyx)", "rocky 9.5"),
        ("AlmaLinux 9.6 (Sage Margay)", "almalinux 9.6"),
        ("Oracle Linux Server 8.10", "ol 8.10"),
        ("CentOS Linux 7 (Core)", "centos 7"),
        ("CentOS Stream 10 (Coughlan)", "centos 10"),
        ("Fedora Linux 42 (Server Edition)", "fedora 42"),
        ("Fedora CoreOS 38.20230902.3.0", "fedora 38 38.20230902.3.0"),
        ("Red Hat Enterprise Linux CoreOS 49.84.202212201621-0 (Ootpa)", "rhcos 4.9 49.84.202212201621-0"),
        ("Red Hat Enterprise Linux CoreOS 416.94.202407231922-0", "rhcos 4.16 416.94.202407231922-0"),
        ("Red Hat Enterprise Linux CoreOS 9.6.20260504-0 (Plow)", "rhel 9.6 9.6.20260504-0"),
        ("CentOS Stream CoreOS 416.9.202411211032-0", "scos 4.16 416.9.202411211032-0"),
        ("CentOS Stream CoreOS 10.0.20260614-0 (Coughlan)", "centos 10 10.0.20260614-0"),
        ("SUSE Linux Enterprise Server 15 SP6", "sles 15.6"),
        ("SUSE Linux Enterprise Server 12", "sles 12"),
        ("openSUSE Leap 15.6", "opensuse-leap 15.6"),
        ("Amazon Linux 2", "amzn 2"),
        ("Amazon Linux 2023", "amzn 2023"),
        ("Amazon Linux 2023.6.20250218", "amzn 2023"),
        ("Bottlerocket OS 1.47.0 (aws-k8s-1.34-nvidia)", "bottlerocket 1.47.0"),
        ("Flatcar Container Linux by Kinvolk 4152.2.3 (Oklo)", "flatcar 4152.2.3"),
        ("Microsoft Azure Linux 3.0", "azurelinux 3.0"),
        ("Talos (v1.6.1)", "talos v1.6.1"),
        ("Talos (v1.14.0-rc.1)", "talos v1.14.0-rc.1"),
        ("Arch Linux", "arch"),
        ("Manjaro Linux", "manjaro"),
        ("EndeavourOS", "endeavouros"),
        ("CachyOS", "cachyos"),
        ("Debian GNU/Linux forky/sid", "debian"),
    ],
)
def test_a_pretty_name_gives_its_os_release(os_image, values):
    assert nfd.from_status({"osImage": os_image}) == labels(*values.split())


@pytest.mark.parametrize(
    "os_image",
    [
        "Container-Optimized OS from Google",
        "VMware Photon OS/Linux",
        "CBL-Mariner/Linux",
        "Ubuntu Noble Numbat (development branch)",
        "Ubuntu Core 22",
        "Ubuntu 22.04.5 LTS, hardened by us",
        "Arch Linux ARM",
        "Red Hat Enterprise Linux",
        "Windows Server 2022 Datacenter",
        "Unknown",
        "",
    ],
)
def test_a_name_that_hides_the_version_gives_no_id_either(os_image):
    assert nfd.from_status({"osImage": os_image, "kernelVersion": "6.1.0"}) == {KERNEL: "6.1.0"}


@pytest.mark.parametrize(
    ("kernel", "label"),
    [
        ("5.14.0-427.13.1.el9_4.x86_64", "5.14.0-427.13.1.el9_4.x86_64"),
        ("5.14.0-427.13.1.el9_4.aarch64+64k", "5.14.0-427.13.1.el9_4.aarch64_64k"),
        ("6.12.48+deb13-amd64\n", "6.12.48_deb13-amd64"),
        ("6.6.56+", "6.6.56"),
        ("6." + "1" * 61, "6." + "1" * 61),
        ("6." + "1" * 62, None),
        ("", None),
    ],
)
def test_the_kernel_becomes_a_label_value(kernel, label):
    assert nfd.from_host({}, kernel).get(KERNEL) == label
    assert nfd.from_status({"kernelVersion": kernel}).get(KERNEL) == label


@pytest.mark.parametrize(
    ("os_release", "values"),
    [
        ({"ID": "arch", "VERSION_ID": "", "OSTREE_VERSION": ""}, "arch"),
        ({"ID": "cos", "VERSION_ID": "97", "PRETTY_NAME": "Container-Optimized OS from Google"}, "cos 97"),
        ({"ID": '"fedora"', "VERSION_ID": "38", "OSTREE_VERSION": "'38.1'"}, "fedora 38 38.1"),
        # Unlike the kernel, these are not made to fit.
        ({"ID": "custom", "VERSION_ID": "1.0+build 7"}, "custom"),
        ({}, ""),
    ],
)
def test_a_host_reports_its_own_os_release(os_release, values):
    assert nfd.from_host(os_release, "") == labels(*values.split())


@pytest.mark.parametrize("system", saved_nodes.SYSTEMS)
def test_the_made_up_nodes_carry_the_labels_of_their_status(system):
    node = saved_nodes.node("gpu-1", system)
    carried = node["metadata"]["labels"]
    wanted = {name: carried[name] for name in (*labels("", "", ""), KERNEL) if name in carried}
    assert nfd.from_status(node["status"]["nodeInfo"]) == wanted


def test_status_and_host_agree_on_real_os_release_files():
    # Captured from container images, which add a VERSION_ID that hosts lack, or with no version in the PRETTY_NAME.
    exceptions = {"arch-container": labels("arch"), "cachyos": labels("cachyos"), "cos-97": {}}
    files = sorted(shared("os-release").iterdir())
    assert files
    for file in files:
        os_release = dict(word.split("=", 1) for word in shlex.split(file.read_text(), comments=True))
        wanted = {
            OS_RELEASE + key: os_release[key] for key in ("ID", "VERSION_ID", "OSTREE_VERSION") if key in os_release
        }
        assert nfd.from_host(os_release, "") == wanted, file.name
        assert nfd.from_status({"osImage": os_release["PRETTY_NAME"]}) == exceptions.get(file.name, wanted), file.name
