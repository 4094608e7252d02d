"""Fetch the lab's real programs and build the hosts' root file system, once. The only part that uses the network."""

import asyncio
import contextlib
import fcntl
import hashlib
import multiprocessing
import os
import shutil
from concurrent.futures import ThreadPoolExecutor

from .paths import CACHE
from .processes import run

CONDA_PACKAGES = {
    "cluster": ["kubernetes-server=1.34.3", "kubernetes-client=1.34.3", "etcd=3.4.16", "kubernetes-helm=4.2.0"],
    "helm3": ["kubernetes-helm=3.19.0"],
    "python36": ["python=3.6.15"],
    "talos": ["talosctl=1.12.6"],
}

# Debian drops superseded revisions, so these pins stop at the upstream version.
HOST_PACKAGES = (
    "systemd systemd-sysv dbus openssh-server sudo kmod procps ca-certificates debian-archive-keyring "
    "python3 python3-apt python3-grpcio gcc make dpkg-dev patch lsb-release containerd=1.6.20*"
)
UNPACKED_PACKAGES = {"registry": "docker-registry=2.8.2*", "containerd-1.7": "containerd=1.7.24*"}
SERVED_PACKAGES = ["dkms=3.0.10*"]
POD_PACKAGES = ["busybox-static", "containernetworking-plugins=1.1.1*"]
# For hosts of other families. dkms is a program here, and each family's stand-in package only records it.
OTHER_MANAGERS = "dnf=4.14* python3-dnf zypper=1.14.42* pacman-package-manager=6.0.2* rpm cpio gnupg dkms=3.0.10*"


def cache_folder(name, recipe):
    return CACHE / f"{name}-{hashlib.sha256(repr(recipe).encode()).hexdigest()[:10]}"


def conda_prefix(name):
    return cache_folder(name, CONDA_PACKAGES[name])


DEBIAN = cache_folder("debian", (HOST_PACKAGES, UNPACKED_PACKAGES, SERVED_PACKAGES))
ROOTFS = DEBIAN / "rootfs"
POD_PROGRAMS = cache_folder("pod-programs", POD_PACKAGES)
MANAGERS = cache_folder("managers", (HOST_PACKAGES, OTHER_MANAGERS))


def ensure():
    CACHE.mkdir(parents=True, exist_ok=True)
    with (CACHE / "lock").open("w") as lock, ThreadPoolExecutor() as pool:
        fcntl.flock(lock, fcntl.LOCK_EX)
        debian = pool.submit(once, DEBIAN, "Debian 12 for the lab hosts", _build_debian)
        managers = pool.submit(once, MANAGERS, "dnf, zypper and pacman for the lab hosts", _build_managers)
        for name, specs in CONDA_PACKAGES.items():
            once(conda_prefix(name), ", ".join(specs), lambda prefix, specs=specs: install_conda(prefix, specs))
        debian.result()
        managers.result()


def once(folder, what, build):
    if (folder / ".complete").exists():
        return
    print(f"lab: fetching {what} (first run only)\n", end="", flush=True)
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir()
    build(folder)
    (folder / ".complete").touch()


def install_conda(prefix, specs):
    # Its own process: the library's worker threads can crash an interpreter that exits later.
    worker = multiprocessing.get_context("spawn").Process(target=_solve_and_install, args=(prefix, specs))
    worker.start()
    worker.join()
    if worker.exitcode:
        raise SystemExit(f"lab: could not install {', '.join(specs)} from conda-forge")


def _solve_and_install(prefix, specs):
    import rattler

    async def install():
        gateway = rattler.Gateway(cache_dir=CACHE / "conda-index")
        machine = rattler.VirtualPackage.detect()
        records = await rattler.solve(["conda-forge"], specs, gateway=gateway, virtual_packages=machine)
        await rattler.install(records, target_prefix=prefix, cache_dir=CACHE / "conda-packages", show_progress=False)

    asyncio.run(install())
    os._exit(0)


def debian_mirror():
    """The mirror that this machine's apt uses. Where it has none, as on Ubuntu, mmdebstrap picks its default."""
    if mirror := os.environ.get("GPU_LAB_DEBIAN_MIRROR"):
        return [mirror]
    return run("apt-get", "indextargets", "--format", "$(REPO_URI)", "Label: Debian").split()[:1]


def _bootstrap(root, packages):
    # A mount namespace of its own, so that an interrupted build leaves no mount in the cache.
    run(
        *("unshare", "--mount", "--pid", "--fork", "--kill-child", "--mount-proc"),
        *("mmdebstrap", "--mode=root", "--variant=apt", "--dpkgopt=force-unsafe-io", "--skip=cleanup/apt/lists"),
        '--aptopt=Acquire::Check-Valid-Until "false"',
        f"--include={packages}",
        *("bookworm", root, *debian_mirror()),
    )


def forget_debian_mirror(root):
    shutil.rmtree(root / "var/lib/apt/lists")
    (root / "var/lib/apt/lists/partial").mkdir(parents=True)
    (root / "etc/apt/sources.list").unlink()


def _build_debian(folder):
    _bootstrap(ROOTFS, HOST_PACKAGES)
    _download_extras(folder)
    forget_debian_mirror(ROOTFS)


def _build_managers(folder):
    _bootstrap(folder / "rootfs", f"{HOST_PACKAGES} {OTHER_MANAGERS}")
    forget_debian_mirror(folder / "rootfs")


def _download_extras(folder):
    def apt_get(*words):
        return run("chroot", ROOTFS, "apt-get", "-o", "APT::Sandbox::User=root", *words)

    mirror = apt_get("indextargets", "--format", "$(REPO_URI)", "Label: Debian").split()[0]
    (folder / "mirror").write_text(mirror)
    with (ROOTFS / "etc/apt/sources.list").open("a") as sources:
        sources.write(f"\ndeb {mirror} trixie main\n")
    apt_get("update")

    def download(package):
        apt_get("download", package)
        return next(ROOTFS.glob("*.deb"))

    for name, package in UNPACKED_PACKAGES.items():
        archive = download(package)
        run("dpkg-deb", "--extract", archive, folder / name)
        archive.unlink()
    (folder / "served").mkdir()
    for package in SERVED_PACKAGES:
        shutil.move(download(package), folder / "served")


@contextlib.contextmanager
def debian_suite(suite, folder):
    """Yields a function that unpacks the suite's packages into the folder. This machine's apt state is not touched."""
    state = folder / "apt"
    (state / "lists/partial").mkdir(parents=True)
    mirror = (DEBIAN / "mirror").read_text()
    keyring = ROOTFS / "usr/share/keyrings/debian-archive-keyring.gpg"
    (state / "sources.list").write_text(f"deb [signed-by={keyring}] {mirror} {suite} main\n")
    settings = {
        "Dir::Etc::SourceList": state / "sources.list",
        "Dir::Etc::SourceParts": "-",
        "Dir::State::Lists": state / "lists",
        "Dir::State::status": "/dev/null",
        "Dir::Cache": state,
        "Acquire::Check-Valid-Until": "false",
        "Acquire::Languages": "none",
        "APT::Sandbox::User": "root",
    }
    apt_get = ["apt-get", *(f"--option={name}={value}" for name, value in settings.items())]
    run(*apt_get, "update")

    def unpack(*packages):
        run(*apt_get, "download", *packages, cwd=state)
        for archive in state.glob("*.deb"):
            run("dpkg-deb", "--extract", archive, folder)

    yield unpack
    shutil.rmtree(state)
