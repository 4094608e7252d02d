"""Compile NVIDIA's modules natively, since it would take hours under emulation, and hand them to the guest's DKMS."""

import shutil

from lab import build, cgroups, hosts, processes
from lab.paths import SOURCE, WEB, WEB_ROOT
from lab.processes import run, wait_for
from support import ansible_runs

from . import guest, image

DKMS_NAME = "nvidia-current-open"
LENT = WEB_ROOT / "modules"
DRIVER = {"gpu_driver_package_source": "distribution", "gpu_cluster_enabled": False}


def compiled():
    """For each kernel, the modules that gpu_driver built in a container on the guest's root file system."""
    # The versions of the kernel, its headers, the compiler and DKMS; and the checksums of the driver's packages.
    inputs = (image.ROOTFS / "var/lib/dpkg/status").read_bytes(), (image.REPOSITORY / "Packages").read_bytes()
    folder = build.cache_folder("vm-modules", inputs)
    build.once(folder, "NVIDIA's modules, by building them with gpu_driver", _compile)
    return folder


def _compile(folder):
    builder = _start_builder()
    try:
        ansible_runs.roles(["gpu_driver"], [builder.name], gpu_driver_device_ids=[hosts.H100], **DRIVER).passed()
        for kernel in image.kernels():
            (folder / kernel).mkdir()
            for module in builder.root.glob(f"var/lib/dkms/{DKMS_NAME}/[0-9]*/{kernel}/*/module/*.ko"):
                shutil.copy(module, folder / kernel / module.name.replace(DKMS_NAME, "nvidia"))
            assert (folder / kernel / "nvidia.ko").exists(), builder.ssh("dkms status")
    finally:
        hosts.stop(builder.name)


def _start_builder():
    """A lab host without any of the stand-ins."""
    guest.serve_packages()
    builder = hosts.Host("vm-builder")
    address = hosts.claim_address(builder)
    for name in ("upper", "work", "root"):
        (builder.folder / name).mkdir()
    layers = f"lowerdir={image.ROOTFS},upperdir={builder.folder}/upper,workdir={builder.folder}/work"
    run("mount", "-t", "overlay", "overlay", "-o", layers, builder.root)
    build.forget_debian_mirror(builder.root)
    guest.use_packages(builder, WEB)
    hosts.allow_ssh(builder, address)
    run("systemctl", f"--root={builder.root}", "mask", "containerd.service", *image.IDLE_UNITS.split())
    # This machine's own devices and firmware are none of the builder's business.
    hidden = [f"--tmpfs=/sys/{part}" for part in ("bus/pci/devices", "module", "firmware")]
    processes.start(
        builder.name,
        *("nice", "bash", SOURCE / "boot.sh", " ".join(map(str, cgroups.groups(builder.name)))),
        *(f"--directory={builder.root}", f"--machine={builder.name}", *hidden),
    )
    wait_for("SSH on the builder", lambda: processes.listens(address, 22), log=builder.name)
    return builder


def lend(host, folder):
    """Replace the one `make` of the package's dkms.conf. DKMS still adds, signs and installs what it leaves."""
    shutil.copytree(folder, LENT)
    addresses = (f"{guest.WEB}/modules/$kernelver/{module.name}" for module in (LENT / image.kernel()).glob("*.ko"))
    host.write(f"/etc/dkms/{DKMS_NAME}.conf", f'MAKE[0]="echo >>/root/makes; busybox wget -q {" ".join(addresses)}"\n')
