"""What differs between operating systems. docs/drivers.md says how far each row is confirmed."""

from __future__ import annotations

from dataclasses import dataclass, replace

from .._model.facts import NodeFacts
from .._model.findings import Blocked, Finding
from . import package_sets as sets


@dataclass(frozen=True)
class Key:
    file: str
    # Or only its end, the key's id, where no whole fingerprint is confirmed.
    fingerprint: str


@dataclass(frozen=True)
class Repository:
    """One of NVIDIA's."""

    folder: str
    key: Key
    packages: sets.Sets
    oldest_branch: int = 0
    arm_folder: str | None = None


@dataclass(frozen=True)
class Platform:
    name: str
    manager: str
    nvidia: Repository | None = None
    # The distribution's own packages: those for DKMS, and those with signed modules.
    own: sets.Sets = ()
    signed: sets.Sets = ()
    # SUSE packages only the module.
    signed_needs_nvidia: bool = False
    # How to get what the node's repositories lack: the distribution's driver, and dkms.
    enable_own: str = "Enable the distribution's standard repositories."
    enable_dkms: str = "Enable the distribution's standard repositories."
    machines: tuple[str, ...] = ("x86_64", "aarch64")


@dataclass(frozen=True)
class Architecture:
    cuda_folder: str
    debian_name: str


ARCHITECTURES = {"x86_64": Architecture("x86_64", "amd64"), "aarch64": Architecture("sbsa", "arm64")}
TOOLKIT_FINGERPRINT = "C95B321B61E88C1809C4F759DDCAE044F796ECB0"

DEB_KEY = Key("3bf863cc.pub", "EB693B3035CD5710E231E123A4B469963BF863CC")
DEBIAN_13_KEY = Key("8793F200.pub", "02182E60104FCDC26EAE1B8597A5D4CB8793F200")
UBUNTU_26_KEY = Key("60DF8A40.pub", "14BAFBC7562AD710CA04E69905FBB6DA60DF8A40")
RPM_KEY = Key("D42D0685.pub", "610C7B14E068A878070DA4E99CD0A493D42D0685")
RHEL_10_KEY = Key("CDF6BA43.pub", "CDF6BA43")
SUSE_16_KEY = Key("3A8B5622.pub", "CF65941A859D4B4E6870F188736A284B3A8B5622")
FEDORA_KEYS = {
    "42": RPM_KEY,
    "43": Key("1940C73E.pub", "8033132AA30E535FF7F6059764E003B61940C73E"),
    "44": Key("73CD9B30.pub", "129994480EC63D2789BC98E490DFED2F73CD9B30"),
}


def _debian(version: str, key: Key, oldest_branch: int = 0) -> Platform:
    nvidia = Repository(f"debian{version}", key, sets.NVIDIA_DEBIAN, oldest_branch)
    enable = "Add the components contrib, non-free and non-free-firmware to the node's Debian sources."
    return Platform(f"Debian {version}", "apt", nvidia, sets.DEBIAN, enable_own=enable)


def _ubuntu(version: str, key: Key, oldest_branch: int = 0) -> Platform:
    nvidia = Repository(f"ubuntu{version.replace('.', '')}", key, sets.NVIDIA_UBUNTU, oldest_branch)
    enable = "Add the components restricted and multiverse to the node's Ubuntu sources."
    return Platform(f"Ubuntu {version}", "apt", nvidia, sets.UBUNTU, sets.UBUNTU_SIGNED, enable_own=enable)


def _enterprise(name: str, version: str) -> Platform:
    nvidia = Repository(f"rhel{version}", RHEL_10_KEY if version == "10" else RPM_KEY, sets.NVIDIA_RPM)
    how = "install its epel-release package" if name == "RHEL" else "dnf install epel-release"
    platform = Platform(f"{name} {version}", "dnf", nvidia, enable_dkms=f"Enable EPEL, which has dkms: {how}.")
    if name != "AlmaLinux" or version == "8":
        return platform
    enable = "Enable AlmaLinux's driver repository: dnf install almalinux-release-nvidia-driver."
    return replace(platform, signed=sets.ALMA_SIGNED, enable_own=enable)


def _suse(name: str, folder: str, key: Key, arm_folder: str | None = None) -> Platform:
    nvidia = Repository(folder, key, sets.NVIDIA_SUSE, arm_folder=arm_folder)
    platform = Platform(name, "zypper", nvidia, signed=sets.SUSE_SIGNED, signed_needs_nvidia=True)
    return replace(platform, enable_dkms="Enable SUSE Package Hub, which has dkms.") if "SLES" in name else platform


def _rolling(name: str) -> Platform:
    enable = "Enable the repository extra. If only the AUR has a package, install the whole driver yourself."
    return Platform(name, "pacman", own=sets.ARCH, enable_own=enable, machines=("x86_64",))


# By ID, and VERSION_ID or its first number. A rolling system has none.
PLATFORMS = {
    ("debian", "12"): _debian("12", DEB_KEY),
    ("debian", "13"): _debian("13", DEBIAN_13_KEY, oldest_branch=590),
    ("ubuntu", "22.04"): _ubuntu("22.04", DEB_KEY),
    ("ubuntu", "24.04"): _ubuntu("24.04", DEB_KEY),
    ("ubuntu", "26.04"): _ubuntu("26.04", UBUNTU_26_KEY, oldest_branch=590),
    **{
        (os_id, version): _enterprise(name, version)
        for os_id, name in {"rhel": "RHEL", "rocky": "Rocky Linux", "almalinux": "AlmaLinux"}.items()
        for version in ("8", "9", "10")
    },
    **{
        ("fedora", version): Platform(f"Fedora {version}", "dnf", Repository(f"fedora{version}", key, sets.NVIDIA_RPM))
        for version, key in FEDORA_KEYS.items()
    },
    ("amzn", "2"): Platform(
        "Amazon Linux 2",
        "dnf",
        Repository("rhel7", RPM_KEY, sets.NVIDIA_RHEL7),
        enable_dkms="Enable EPEL, which has dkms.",
        machines=("x86_64",),
    ),
    ("amzn", "2023"): Platform("Amazon Linux 2023", "dnf", Repository("amzn2023", RPM_KEY, sets.NVIDIA_RPM)),
    ("sles", "15"): _suse("SLES 15", "sles15", RPM_KEY),
    ("sles", "16"): _suse("SLES 16", "suse16", SUSE_16_KEY),
    ("opensuse-leap", "15"): _suse("openSUSE Leap 15", "opensuse15", RPM_KEY, arm_folder="sles15"),
    ("opensuse-leap", "16"): _suse("openSUSE Leap 16", "suse16", SUSE_16_KEY),
    ("arch", ""): _rolling("Arch Linux"),
    ("manjaro", ""): _rolling("Manjaro"),
}
SUPPORTED = (
    "Debian 12 and 13, Ubuntu 22.04 to 26.04 LTS, RHEL, Rocky and Alma 8 to 10, Fedora 42 to 44, Amazon Linux, "
    "SLES and Leap 15 and 16, Arch and Manjaro"
)
# Others share their ID with a system that has packages, and are known by VARIANT_ID or OSTREE_VERSION.
IMMUTABLE = ("talos", "flatcar", "cos", "rhcos", "scos", "bottlerocket", "sl-micro", "sle-micro")


def _find(os_id: str, version_id: str) -> Platform | None:
    versions = (version_id, version_id.split(".")[0], "")
    return next((PLATFORMS[os_id, version] for version in versions if (os_id, version) in PLATFORMS), None)


def covers(os_id: str, version_id: str) -> bool:
    """As far as these two tell, which for CoreOS they do not."""
    return _find(os_id, version_id) is not None


def is_supported(facts: NodeFacts) -> bool:
    """Whether packages can be installed there."""
    try:
        identify(facts)
    except Blocked:
        return False
    return True


def identify(facts: NodeFacts) -> tuple[Platform, Architecture]:
    release, machine = facts["os"], facts["machine"]
    platform = _find(release["id"], release["version_id"])
    reason, fix = "", f"Install both yourself, and they are left alone; or use one of: {SUPPORTED}."
    if release["id"] in IMMUTABLE or release.get("variant_id") == "coreos" or release.get("ostree_version"):
        reason = ": it is an immutable system, which takes no packages"
        fix = "Put both into its image, and they are left alone; or leave them to the operator, if it has an image."
    elif platform and machine not in platform.machines:
        reason = f": there are packages only for {' and '.join(platform.machines)}"
    elif platform and facts["packages"]["manager"] != platform.manager:
        reason = f": its package manager, {platform.manager}, is missing"
    elif platform:
        return platform, ARCHITECTURES[machine]
    found = release["pretty_name"] or "A system without os-release"
    message = f"{found} on {machine} is not supported for installing the driver or the toolkit{reason}."
    raise Blocked(Finding("unsupported_system", message, fix))
