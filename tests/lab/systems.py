"""The operating systems of lab hosts: the root file system, the repositories and the kernel packages."""

from . import build, packages, repositories
from .paths import WEB
from .processes import run

# For molecule: each name, and its Host's options.
HOSTS = {}


def root_of(host):
    return build.ROOTFS


def install(host):
    system, version = host.system.split()
    if host.system != "debian 12":
        host.write("/etc/os-release", f'PRETTY_NAME="{host.system.title()}"\nID={system}\nVERSION_ID="{version}"\n')
    host.write("/etc/hostname", f"{host.name}\n")
    host.write("/etc/hosts", f"127.0.0.1 localhost {host.name}\n")
    parts = ("distribution", "restricted" if system == "ubuntu" else "non-free")
    host.write(
        "/etc/apt/sources.list", "".join(f"deb [signed-by=/etc/apt/lab.asc] {WEB}/{part}/ /\n" for part in parts)
    )
    host.write("/etc/apt/lab.asc", repositories.public_key())

    kernel, flavour = packages.KERNELS.get(host.system, packages.KERNELS["debian 12"])
    archives = [repositories.archive(f"linux-image-{name}") for name in (kernel, flavour)]
    run("dpkg", f"--root={host.root}", "--log=/dev/null", "--install", *archives)
    run(
        "systemctl", f"--root={host.root}", "mask", "apt-daily.timer", "apt-daily-upgrade.timer", "dpkg-db-backup.timer"
    )
