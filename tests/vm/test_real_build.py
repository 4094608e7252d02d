"""Debian's real NVIDIA source, real kernel headers and real DKMS, on a lab host in the lab's cluster."""

import shutil

import pytest
from lab import cluster, hosts, packages, repositories
from lab.busy_fleet import driver_of
from lab.hosts import Host
from lab.paths import WEB_ROOT
from lab.processes import run
from lab.watcher import Watcher
from support.ansible_runs import site

from vm import image

HOST, PACKAGE = Host("real-source", containerd="1.7"), "nvidia-open-kernel-dkms"
KERNEL, OLD = packages.KERNELS["debian 12"][0], packages.DRIVER_VERSIONS[0]
# gcc starts this program for each file.
NOTE_COMPILER = """cc1=$(gcc -print-prog-name=cc1); mv $cc1 $cc1.real
printf '#!/bin/sh\\ndate +%%s.%%N >>/var/log/compiler\\nexec %s.real "$@"\\n' $cc1 >$cc1; chmod 755 $cc1"""


@pytest.fixture(scope="module")
def debians():
    """The settings that ask for Debian's driver. Until then the host has a stand-in of NVIDIA's."""
    cluster.start()
    hosts.start(HOST, join=True)
    site([HOST.name], gpu_driver_version=OLD).passed()
    version = _publish_real_package()
    _fit_real_headers()
    HOST.ssh(NOTE_COMPILER)
    yield {"gpu_driver_package_source": "distribution", "gpu_driver_version": version}
    hosts.stop(HOST.name)
    cluster.stop()


def _publish_real_package():
    (file,) = image.REPOSITORY.glob(f"{PACKAGE}_*.deb")
    full = run("dpkg-deb", "--field", file, "Version").strip()
    others = [it for it in packages.debian_non_free(full) if not it.name.endswith("-dkms")]
    # Debian's other packages provide these.
    needs = (
        "nvidia-open-kernel-support--v1",
        "nvidia-installer-cleanup",
        f"firmware-nvidia-gsp-{full.partition('-')[0]}",
    )
    others += [packages.Package(name, "1") for name in needs]
    shutil.rmtree(WEB_ROOT / "non-free")
    (WEB_ROOT / "non-free").mkdir()
    shutil.copy(file, WEB_ROOT / "non-free")
    repositories.publish("non-free", others, "amd64")
    return full.partition("-")[0]


def _fit_real_headers():
    """The guest's newer ones, under the name of the lab's kernel."""
    real = image.kernels()[1]
    folders = [f"usr/src/linux-headers-{real}", f"usr/src/linux-headers-{real.replace('amd64', 'common')}"]
    for pattern in ("usr/*/linux-kbuild-*", "usr/lib/*/libelf*"):
        folders += [str(it.relative_to(image.ROOTFS)) for it in image.ROOTFS.glob(pattern)]
    run("cp", "--archive", "--parents", "--remove-destination", *folders, HOST.root, cwd=image.ROOTFS)
    HOST.ssh(f"ln -sfn /{folders[0]} /lib/modules/{KERNEL}/build; ln -sfn /{folders[1]} /lib/modules/{KERNEL}/source")


def test_a_driver_that_fails_to_build_drains_nothing(debians):
    header = f"/lib/modules/{KERNEL}/source/include/linux/types.h"
    HOST.ssh(f"sed -i '1i #error a kernel that this driver does not know' {header}")
    try:
        with Watcher() as watcher:
            site([HOST.name], **debians).failed("a kernel that this driver does not know", "was not drained")
    finally:
        HOST.ssh(f"sed -i 1d {header}")
    assert (watcher.cordons, driver_of(HOST)) == ({}, OLD)


def test_no_compiler_runs_between_the_cordon_and_the_uncordon(debians):
    HOST.write("/var/log/compiler", "")
    with Watcher() as watcher:
        print(site([HOST.name], **debians).passed().output)
    compiled = [float(line) for line in HOST.read("/var/log/compiler").split()]
    cordon, uncordon = watcher.cordoned_at[HOST.name], watcher.uncordoned_at[HOST.name]
    print(f"{len(compiled)} files in {max(compiled) - min(compiled):.0f} s; cordoned for {uncordon - cordon:.0f} s")
    assert (len(compiled) > 100, max(compiled) < cordon, watcher.reboots) == (True, True, {})
    assert driver_of(HOST) == debians["gpu_driver_version"]
    assert HOST.ssh("dkms status").endswith(f"{KERNEL}, x86_64: installed")
    assert HOST.ssh(f"modinfo -k {KERNEL} -F signer nvidia-current-open") == "DKMS module signing key"
