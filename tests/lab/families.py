"""Hosts whose packages are managed by Debian's builds of dnf, zypper or pacman."""

import shutil

from . import family_packages as packages
from . import repositories
from .family_repositories import MACHINE, publish_for_pacman, publish_rpms
from .paths import WEB, WEB_ROOT
from .processes import run

CUDA_MACHINE = {"aarch64": "sbsa"}.get(MACHINE, MACHINE)


def rpm_repository(name, path):
    return f"[{name}]\nname=The {name} repository\nbaseurl={WEB}/{path}\nenabled=1\ngpgcheck=1\ngpgkey=file:///etc/lab/key.asc\n"


def _install_with(host, command, folder, patterns):
    archives = [shutil.copy(next((WEB_ROOT / folder).glob(pattern)), host.root / "tmp") for pattern in patterns]
    run("chroot", host.root, *command, *(archive.removeprefix(str(host.root)) for archive in archives))


def _rpm_system(host, folder, patterns):
    publish_rpms(f"toolkit/stable/rpm/{MACHINE}", packages.rpm_toolkit())
    # Debian's rpm keeps its database in the home folder.
    host.write("/etc/rpm/macros", "%_dbpath /var/lib/rpm\n")
    _install_with(host, ["rpm", "--install", "--nosignature"], folder, ["bash-*", "lab-tool-3.0-*", *patterns])


def _alma(host):
    publish_rpms("alma/base", packages.alma_base(MACHINE))
    publish_rpms("alma/epel", packages.epel())
    publish_rpms("alma/nvidia", packages.alma_signed(MACHINE))
    publish_rpms(f"cuda/rhel9/{CUDA_MACHINE}", packages.rhel_driver(), "D42D0685.pub", in_streams=True)
    _rpm_system(host, "alma/base", ["almalinux-release-*", f"kernel-core-{packages.ALMA_KERNEL}*"])
    for name in ("base", "epel"):
        host.write(f"/etc/yum.repos.d/{name}.repo", rpm_repository(name, f"alma/{name}"))
    host.write("/etc/dnf/dnf.conf", "[main]\ngpgcheck=1\ninstallonly_limit=3\nbest=True\nexclude=kubelet\n")


def _leap(host):
    publish_rpms("leap", packages.suse_base())
    folder = "opensuse15" if MACHINE == "x86_64" else "sles15"
    publish_rpms(f"cuda/{folder}/{CUDA_MACHINE}", packages.suse_driver(), "D42D0685.pub")
    _rpm_system(host, "leap", ["kernel-default-6*"])
    host.write("/etc/zypp/repos.d/oss.repo", rpm_repository("oss", "leap"))
    run("chroot", host.root, "rpm", "--import", "/etc/lab/key.asc")


def _arch(host):
    publish_for_pacman("arch/now", packages.arch(is_later=False))
    publish_for_pacman("arch/later", packages.arch(is_later=True))
    options = "Architecture = auto\nSigLevel = Required DatabaseOptional\nVerbosePkgLists\n#IgnorePkg   =\n"
    host.write("/etc/pacman.conf", f"[options]\n{options}\n[extra]\nServer = {WEB}/arch/now\n")
    keyring = host.root / "etc/pacman.d/gnupg"
    keyring.mkdir(parents=True)
    # The format that pacman-key makes.
    (keyring / "pubring.gpg").touch()
    gpg = ("gpg", "--homedir", keyring, "--batch", "--no-autostart")
    run(*gpg, "--import", host.root / "etc/lab/key.asc")
    run(*gpg, "--import-ownertrust", input=f"{repositories.FINGERPRINT.read_text()}:6:\n")
    (host.root / "var/lib/pacman").mkdir(exist_ok=True)
    host.write("/tmp/pacman.conf", "[options]\nSigLevel = Never\n")
    command = ["pacman", "--config=/tmp/pacman.conf", "--upgrade", "--noconfirm"]
    _install_with(host, command, "arch/now", ["lab-tool-*.gz", "linux-hardened-6*.gz"])


# Each system's os-release, and what else makes it.
SYSTEMS = {
    "almalinux 9.6": (
        'ID="almalinux"\nID_LIKE="rhel centos fedora"\nVERSION_ID="9.6"\nPLATFORM_ID="platform:el9"',
        _alma,
    ),
    "opensuse-leap 15.6": ('ID="opensuse-leap"\nID_LIKE="suse opensuse"\nVERSION_ID="15.6"', _leap),
    "arch linux": ("ID=arch", _arch),
}


def install(host):
    release, set_up = SYSTEMS[host.system]
    host.write("/etc/os-release", f'PRETTY_NAME="{host.system.title()}"\n{release}\n')
    host.write("/etc/lab/key.asc", repositories.public_key())
    set_up(host)
