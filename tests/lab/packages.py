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
# Only for apt. It installs, builds and loads, and then no GPU answers. Older than the others, so never the default.
BAD_VERSION = "580.99.99"
# NVIDIA has published drivers without their Fabric Manager.
WITHOUT_FABRIC = "595.91.07"
DEBIAN_OWN_VERSION, UBUNTU_OWN_VERSION = "535.261.03", "580.126.20"
TOOLKIT_VERSIONS = ("1.19.1", "1.20.0")


@dataclass
class Package:
    name: str
    version: str
    depends: list = field(default_factory=list)
    files: dict = field(default_factory=dict)
    conflicts: list = field(default_factory=list)
    links: dict = field(default_factory=dict)


def script(text):
    return "#!/bin/sh\nset -e\n" + textwrap.dedent(text).lstrip("\n")


def standin(name, **values):
    text = (STANDINS / "host" / name).read_text()
    for key, value in values.items():
        text = text.replace(f"@{key}@", value)
    return text


def kernel_packages(kernel):
    listings = {f"lib/modules/{kernel}/modules.{name}": "" for name in ("order", "builtin", "builtin.modinfo")}
    boot = {f"boot/vmlinuz-{kernel}": "stand-in\n", f"boot/initrd.img-{kernel}": ""}
    source = f"usr/src/linux-headers-{kernel}"
    files = {f"{source}/{name}": "" for name in ("Makefile", ".config", "include/stand-in.h")}
    yield Package(f"linux-image-{kernel}", "1", files=boot | listings)
    yield Package(f"linux-headers-{kernel}", "1", files=files, links={f"lib/modules/{kernel}/build": f"/{source}"})


def distribution():
    yield Package("infiniband-diags", "44.0-2")
    # Something for an upgrade to move.
    for version in ("3.0-1", "3.1-1"):
        yield Package("lab-tool", version)
    for kernel in [*(kernel for kernel, _ in KERNELS.values()), NEWER_KERNEL, KERNEL_WITHOUT_HEADERS]:
        image, headers = kernel_packages(kernel)
        yield from [image] if kernel == KERNEL_WITHOUT_HEADERS else [image, headers]
    for kernel, flavour in KERNELS.values():
        for part in ("image", "headers"):
            yield Package(f"linux-{part}-{flavour}", "1", [f"linux-{part}-{kernel}"])


def _build_script(version, is_open, more=""):
    return standin("build-module", VERSION=version, LICENCE=("Dual MIT/GPL" if is_open else "NVIDIA") + more)


def module_source(version, is_open):
    source = f"usr/src/nvidia-{version}"
    return {
        f"{source}/dkms.conf": standin("dkms.conf", VERSION=version),
        f"{source}/build": _build_script(version, is_open),
    }


def signed_module(name, kernel, version, is_open):
    """Files, and the commands for after installing and before removing. The lab has a compiler only in its hosts."""
    folder = f"/lib/modules/{kernel}/kernel/{name}"
    files = {f"{folder[1:]}/link": _build_script(version, is_open, r"\0lab_signed_by=vendor")}
    return files, f"cd {folder} && ./link && depmod {kernel}\n", f"rm -f {folder}/*.ko && depmod {kernel}\n"


def unit(name, version=""):
    return {f"lib/systemd/system/{name}.service": standin(f"{name}.service", VERSION=version)}


def smi(version):
    if version == BAD_VERSION:
        return {"usr/bin/nvidia-smi": script("echo No devices were found\nexit 6\n")}
    return {"usr/bin/nvidia-smi": standin("nvidia-smi", VERSION=version)}


def _dkms_package(name, others, version, full_version, is_open, depends):
    files = module_source(version, is_open) | {
        "DEBIAN/postinst": script(f"""
            [ -e /etc/lab/faults/postinst-builds-nothing ] || /usr/lib/dkms/common.postinst nvidia {version}
        """),
        "DEBIAN/prerm": script(f"dkms remove -m nvidia -v {version} --all || true\n"),
    }
    return Package(name, full_version, ["dkms", *depends], files, conflicts=others)


def _persistence_daemon(full_version, depends):
    return Package("nvidia-persistenced", full_version, depends, unit("nvidia-persistenced"))


def _fabric(version, full_version, suffix=""):
    yield Package(f"nvidia-fabricmanager{suffix}", full_version, files=unit("nvidia-fabricmanager", version))
    yield Package(f"libnvidia-nscq{suffix}", full_version)


def nvidia_fabric():
    for version in (BAD_VERSION, *DRIVER_VERSIONS):
        if version != WITHOUT_FABRIC:
            yield from _fabric(version, f"{version}-1")
            yield Package("libnvsdm", f"{version}-1")
    yield Package("nvlsm", "2025.06.6-1")


def debian_driver():
    for version in (BAD_VERSION, *DRIVER_VERSIONS):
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
            smi(version),
        )
        flavours = {"nvidia-kernel-open-dkms": True, "nvidia-kernel-dkms": False}
        depends = [f"firmware-nvidia-gsp (= {full})", f"nvidia-kernel-support {floor}", f"nvidia-modprobe {floor}"]
        for name, is_open in flavours.items():
            yield _dkms_package(name, list(flavours.keys() - {name}), version, full, is_open, depends)


def ubuntu_driver():
    suffixes = {"", "-580"}
    flavours = [f"nvidia-dkms{suffix}{flavour}" for suffix in suffixes for flavour in ("", "-open")]
    for version in (BAD_VERSION, *DRIVER_VERSIONS):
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
            smi(version),
            conflicts=[f"libnvidia-compute{other}"],
        )
        for flavour in ("", "-open"):
            name, source = f"nvidia-dkms{suffix}{flavour}", f"nvidia-kernel-source{suffix}{flavour}"
            yield Package(source, full)
            depends = [f"{source} (= {full})", f"nvidia-kernel-common{suffix} (= {full})"]
            yield _dkms_package(
                name, [other for other in flavours if other != name], version, full, bool(flavour), depends
            )


def debian_non_free(full=f"{DEBIAN_OWN_VERSION}-1"):
    version = full.partition("-")[0]
    for name in ("firmware-nvidia-gsp", "libcuda1", "libnvidia-ml1", "libnvidia-cfg1"):
        yield Package(name, full)
    # As in Debian 12, these two are older than the driver.
    yield Package("nvidia-modprobe", "535.161.07-1~deb12u1")
    yield _persistence_daemon("535.171.04-1~deb12u1", ["libnvidia-cfg1"])
    yield Package("nvidia-smi", full, [f"libnvidia-ml1 (= {full})"], smi(version), conflicts=["nvidia-driver-cuda"])
    flavours = {"nvidia-open-kernel-dkms": True, "nvidia-kernel-dkms": False}
    for name, is_open in flavours.items():
        depends = [f"firmware-nvidia-gsp (= {full})", "nvidia-modprobe (>= 535)"]
        yield _dkms_package(name, list(flavours.keys() - {name}), version, full, is_open, depends)


def ubuntu_restricted():
    version, full = UBUNTU_OWN_VERSION, f"{UBUNTU_OWN_VERSION}-0ubuntu0.24.04.1"
    kernel, flavour = KERNELS["ubuntu 24.04"]
    common, utilities = "nvidia-kernel-common-580-server", "nvidia-compute-utils-580-server"
    theirs = ["libnvidia-compute-580", "nvidia-persistenced", "nvidia-kernel-common-580"]
    yield Package(common, full, conflicts=theirs)
    yield Package(utilities, full, files=unit("nvidia-persistenced"), conflicts=theirs)
    yield Package("nvidia-utils-580-server", full, files=smi(version), conflicts=theirs)
    yield from _fabric(version, full, "-580")
    for ending, other in (("-open", ""), ("", "-open")):
        base, dkms = f"nvidia-headless-no-dkms-580-server{ending}", f"nvidia-dkms-580-server{ending}"
        yield Package(base, full, [common, utilities])
        yield Package(f"nvidia-headless-580-server{ending}", full, [base, dkms])
        yield _dkms_package(dkms, [f"nvidia-dkms-580-server{other}"], version, full, bool(ending), [common])
        modules = f"linux-modules-nvidia-580-server{ending}"
        files, link, unlink = signed_module(f"nvidia-580srv{ending}", kernel, version, bool(ending))
        files |= {"DEBIAN/postinst": script(link), "DEBIAN/prerm": script(unlink)}
        depends = [f"linux-image-{kernel}", f"{common} (>= {version})", f"{common} (<= {version}-1)"]
        yield Package(f"{modules}-{kernel}", "6.8.0-90.91", depends, files)
        yield Package(f"{modules}-{flavour}", "6.8.0-90.91", [f"{modules}-{kernel}"])
    # An ended branch, whose packages lead to the next.
    for name in ("nvidia-utils-{}-server", "nvidia-headless-{}-server-open"):
        yield Package(name.format(570), "570.211.01-0ubuntu1", [name.format(580)])


def toolkit_programs(version):
    return {
        "usr/bin/nvidia-container-runtime": standin("nvidia-container-runtime"),
        "usr/bin/nvidia-ctk": standin("nvidia-ctk", VERSION=version),
    }


def toolkit():
    for version in TOOLKIT_VERSIONS:
        full = f"{version}-1"
        yield Package("libnvidia-container1", full)
        yield Package("libnvidia-container-tools", full, [f"libnvidia-container1 (>= {full})"])
        yield Package("nvidia-container-toolkit-base", full, files=toolkit_programs(version))
        depends = [f"nvidia-container-toolkit-base (= {full})", f"libnvidia-container-tools (= {full})"]
        yield Package("nvidia-container-toolkit", full, depends)
