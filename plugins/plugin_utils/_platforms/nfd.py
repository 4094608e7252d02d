"""The labels that Node Feature Discovery will put on a node, before it has run.

They follow its source/system/system.go and source/kernel/version.go, which agree on this from v0.14 to v0.19.
OSTREE_VERSION is the exception: only OpenShift's fork reports it, and the NFD in the operator's chart never does.
"""

from __future__ import annotations

import re
from collections.abc import Mapping
from dataclasses import dataclass

from ...module_utils._shared.label_selectors import LABEL_VALUE
from .._images import labels as read_by_operator

PREFIX, KERNEL, OS_ID = read_by_operator.NFD, read_by_operator.KERNEL, read_by_operator.OS_ID
VERSION_ID, OSTREE_VERSION = read_by_operator.OS_VERSION, read_by_operator.OSTREE_VERSION
OS_RELEASE_LABELS = {"ID": OS_ID, "VERSION_ID": VERSION_ID, "OSTREE_VERSION": OSTREE_VERSION}


@dataclass(frozen=True)
class System:
    """A pattern for a whole PRETTY_NAME, and the os-release values that its groups give."""

    pretty_name: str
    id: str
    version_id: str = r"\1"
    ostree_version: str = ""


CODE_NAME = r"(?: \([^()]*\))?"
# CoreOS builds: 413.92.202307260246-0 is OpenShift 4.13 on RHEL 9.2. From 4.19 the base system keeps its own identity.
OPENSHIFT_BUILD = rf"(4(\d\d?)\.\d+\.\d{{12}}[-.]\d+){CODE_NAME}"
BASE_BUILD = rf"(((\d\d?)\.\d+)\.\d{{8}}-\d+){CODE_NAME}"

# From each system's own /etc/os-release.
SYSTEMS = (
    System(rf"Ubuntu (\d\d\.\d\d)(?:\.\d+)?(?: LTS)?{CODE_NAME}", "ubuntu"),
    System(rf"Debian GNU/Linux (\d+){CODE_NAME}", "debian"),
    System(r"Linux Mint (\d+(?:\.\d+)?)", "linuxmint"),
    System(rf"Red Hat Enterprise Linux(?: Server)? (\d+\.\d+)(?: Beta)?{CODE_NAME}", "rhel"),
    System(rf"Rocky Linux (\d+\.\d+){CODE_NAME}", "rocky"),
    System(rf"AlmaLinux (\d+\.\d+){CODE_NAME}", "almalinux"),
    System(r"Oracle Linux Server (\d+\.\d+)", "ol"),
    System(rf"CentOS (?:Stream|Linux) (\d+){CODE_NAME}", "centos"),
    System(rf"Fedora(?: Linux)? (\d+){CODE_NAME}", "fedora"),
    System(r"Fedora CoreOS ((\d+)\.\d{8}\.\d+\.\d+)", "fedora", r"\2", r"\1"),
    System(f"Red Hat Enterprise Linux CoreOS {OPENSHIFT_BUILD}", "rhcos", r"4.\2", r"\1"),
    System(f"Red Hat Enterprise Linux CoreOS {BASE_BUILD}", "rhel", r"\2", r"\1"),
    System(f"CentOS Stream CoreOS {OPENSHIFT_BUILD}", "scos", r"4.\2", r"\1"),
    System(f"CentOS Stream CoreOS {BASE_BUILD}", "centos", r"\3", r"\1"),
    System(r"SUSE Linux Enterprise Server (1[25]) SP(\d)", "sles", r"\1.\2"),
    System(r"SUSE Linux Enterprise Server (1[25]|\d\d\.\d+)", "sles"),
    System(r"openSUSE Leap (\d+\.\d+)", "opensuse-leap"),
    System(r"Amazon Linux (2|2023)(?:\.\d+\.\d{8})?", "amzn"),
    System(rf"Bottlerocket OS (\d+\.\d+\.\d+){CODE_NAME}", "bottlerocket"),
    System(rf"Flatcar Container Linux by Kinvolk (\d+\.\d+\.\d+){CODE_NAME}", "flatcar"),
    System(r"Microsoft Azure Linux (\d+\.\d+)", "azurelinux"),
    System(r"Talos \((v\d+\.\d+\.\d+[-.\w]*)\)", "talos"),
    # Rolling releases have no VERSION_ID. Container images of Arch and CachyOS add one, but hosts do not.
    System("Arch Linux", "arch", ""),
    System("Manjaro Linux", "manjaro", ""),
    System("EndeavourOS", "endeavouros", ""),
    System("CachyOS", "cachyos", ""),
    System(r"Debian GNU/Linux [a-z]+/sid", "debian", ""),
)
# These have a VERSION_ID that their PRETTY_NAME leaves out. Their ID alone would read as "has no VERSION_ID",
# so they have no row: Container-Optimized OS from Google, VMware Photon OS/Linux and CBL-Mariner/Linux.


def from_status(node_info: Mapping[str, str]) -> dict[str, str]:
    """From a Node's status.nodeInfo. ID alone means a system with no VERSION_ID; neither means an unknown one."""
    return from_host(_os_release(node_info.get("osImage") or ""), node_info.get("kernelVersion") or "")


def from_host(os_release: Mapping[str, str], kernel: str) -> dict[str, str]:
    labels = {label: (os_release.get(key) or "").strip("\"'") for key, label in OS_RELEASE_LABELS.items()}
    labels[KERNEL] = re.sub(r"[^-A-Za-z0-9_.]", "_", kernel.strip()).strip("-_.")
    # nfd-master drops a label whose value Kubernetes would refuse.
    return {label: value for label, value in labels.items() if LABEL_VALUE.fullmatch(value)}


def _os_release(pretty_name: str) -> dict[str, str]:
    for system in SYSTEMS:
        if found := re.fullmatch(system.pretty_name, pretty_name.strip(), re.ASCII):
            return {
                "ID": system.id,
                "VERSION_ID": found.expand(system.version_id),
                "OSTREE_VERSION": found.expand(system.ostree_version),
            }
    return {}
