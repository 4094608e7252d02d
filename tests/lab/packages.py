"""Stand-in Debian packages for kernels, the driver and the toolkit, under the real packages' names."""

import textwrap
from dataclasses import dataclass, field

from .paths import STANDINS

KERNELS = {
    "debian 12": ("6.1.0-50-amd64", "amd64"),
    "ubuntu 22.04": ("5.15.0-160-generic", "generic"),
    "ubuntu 24.04": ("6.8.0-90-generic", "generic-hwe-24.04"),
}
NEWER_KERNEL = "6.1.0-51-amd64"
KERNEL_WITHOUT_HEADERS = "6.1.0-52-amd64"
DRIVER_VERSIONS = ("580.126.20", "580.178.04", "595.91.07")
TOOLKIT_VERSIONS = ("1.19.1", "1.20.0")


@dataclass
class Package:
    name: str
    version: str
    depends: list = field(default_factory=list)
    files: dict = field(default_factory=dict)
    conflicts: list = field(default_factory=list)
    links: dict = field(default_factory=dict)


def _script(text):
    return "#!/bin/sh\nset -e\n" + textwrap.dedent(text).lstrip("\n")


def _standin(name, **values):
    text = (STANDINS / "host" / name).read_text()
    for key, value in values.items():
        text = text.replace(f"@{key}@", value)
    return text


def distribution():
    for kernel in [*(kernel for kernel, _ in KERNELS.values()), NEWER_KERNEL, KERNEL_WITHOUT_HEADERS]:
        listings = {f"lib/modules/{kernel}/modules.{name}": "" for name in ("order", "builtin", "builtin.modinfo")}
        boot = {f"boot/vmlinuz-{kernel}": "stand-in\n", f"boot/initrd.img-{kernel}": ""}
        yield Package(f"linux-image-{kernel}", "1", files=boot | listings)
        if kernel != KERNEL_WITHOUT_HEADERS:
            source = f"usr/src/linux-headers-{kernel}"
            files = {f"{source}/{name}": "" for name in ("Makefile", ".config", "include/stand-in.h")}
            yield Package(
                f"linux-headers-{kernel}", "1", files=files, links={f"lib/modules/{kernel}/build": f"/{source}"}
            )
    for kernel, flavour in KERNELS.values():
        for part in ("image", "headers"):
            yield Package(f"linux-{part}-{flavour}", "1", [f"linux-{part}-{kernel}"])


def _dkms_package(name, rivals, version, full_version, is_open, depends):
    source = f"usr/src/nvidia-{version}"
    files = {
        f"{source}/dkms.conf": _standin("dkms.conf", VERSION=version),
        f"{source}/build": _standin("build-module", VERSION=version, LICENCE="Dual MIT/GPL" if is_open else "NVIDIA"),
        "DEBIAN/postinst": _script(f"""
            [ -e /etc/lab/faults/postinst-builds-nothing ] || /usr/lib/dkms/common.postinst nvidia {version}
        """),
        "DEBIAN/prerm": _script(f"dkms remove -m nvidia -v {version} --all || true\n"),
    }
    return Package(name, full_version, ["dkms", *depends], files, conflicts=rivals)


def _persistence_daemon(full_version, depends):
    files = {"lib/systemd/system/nvidia-persistenced.service": _standin("nvidia-persistenced.service")}
    return Package("nvidia-persistenced", full_version, depends, files)


def debian_driver():
    for version in DRIVER_VERSIONS:
        full = f"{version}-1"
        # Dependencies that only set a floor let apt mix versions, as the real ones have done.
        floor = f"(>= {version})"
        for name in ("firmware-nvidia-gsp", "nvidia-kernel-support", "nvidia-modprobe", "libcuda1", "libnvidia-ml1"):
            yield Package(name, full)
        yield Package("libnvidia-cfg1", full)
        yield _persistence_daemon(full, [f"libnvidia-cfg1 {floor}"])
        yield Package(
            "nvidia-driver-cuda",
            full,
            [f"libcuda1 (= {full})", f"libnvidia-ml1 (= {full})", f"nvidia-persistenced {floor}"],
            {"usr/bin/nvidia-smi": _standin("nvidia-smi", VERSION=version)},
        )
        flavours = {"nvidia-kernel-open-dkms": True, "nvidia-kernel-dkms": False}
        depends = [f"firmware-nvidia-gsp (= {full})", f"nvidia-kernel-support {floor}", f"nvidia-modprobe {floor}"]
        for name, is_open in flavours.items():
            yield _dkms_package(name, list(flavours.keys() - {name}), version, full, is_open, depends)


def ubuntu_driver():
    suffixes = {"", "-580"}
    flavours = [f"nvidia-dkms{suffix}{flavour}" for suffix in suffixes for flavour in ("", "-open")]
    for version in DRIVER_VERSIONS:
        full = f"{version}-1ubuntu1"
        suffix = "-580" if version.startswith("580.") else ""
        (other,) = suffixes - {suffix}
        yield Package("nvidia-modprobe", full)
        yield _persistence_daemon(full, [])
        yield Package(f"nvidia-firmware{suffix}", full, conflicts=[f"nvidia-firmware{other}"])
        common = [f"nvidia-firmware{suffix} (= {full})", f"nvidia-modprobe (>= {version})"]
        yield Package(f"nvidia-kernel-common{suffix}", full, common, conflicts=[f"nvidia-kernel-common{other}"])
        yield Package(
            f"libnvidia-compute{suffix}",
            full,
            [f"nvidia-persistenced (>= {version})"],
            {"usr/bin/nvidia-smi": _standin("nvidia-smi", VERSION=version)},
            conflicts=[f"libnvidia-compute{other}"],
        )
        for flavour in ("", "-open"):
            name, source = f"nvidia-dkms{suffix}{flavour}", f"nvidia-kernel-source{suffix}{flavour}"
            yield Package(source, full)
            depends = [f"{source} (= {full})", f"nvidia-kernel-common{suffix} (= {full})"]
            yield _dkms_package(
                name, [rival for rival in flavours if rival != name], version, full, bool(flavour), depends
            )


def toolkit():
    for version in TOOLKIT_VERSIONS:
        full = f"{version}-1"
        programs = {
            "usr/bin/nvidia-container-runtime": _script('exec runc "$@"\n'),
            "usr/bin/nvidia-ctk": _standin("nvidia-ctk", VERSION=version),
        }
        yield Package("libnvidia-container1", full)
        yield Package("libnvidia-container-tools", full, [f"libnvidia-container1 (>= {full})"])
        yield Package("nvidia-container-toolkit-base", full, files=programs)
        depends = [f"nvidia-container-toolkit-base (= {full})", f"libnvidia-container-tools (= {full})"]
        yield Package("nvidia-container-toolkit", full, depends)
