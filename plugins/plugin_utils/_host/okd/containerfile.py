"""The Containerfile of the layer.

NVIDIA's packages are unpacked in a stage that is thrown away, and only their files in /usr and /etc reach the image.
Installing them would need dnf, which older CoreOS lacks, and DKMS, whose state is in /var, which no update carries.
"""

from __future__ import annotations

import shlex
import urllib.parse
from dataclasses import dataclass

from ....module_utils._node import paths
from ..._platforms import linux, package_sets
from ..._platforms.coreos import System
from ..driver import modprobe
from ..driver.plan import MODULES
from .recipe import Recipe

# The limit in the MachineOSConfig's CRD.
MOST_CHARACTERS = 4096
TOOLS = "cpio diffutils dnf-plugins-core elfutils-libelf-devel findutils gcc gcc-c++ gnupg2 make"
# UBI 8 has no elfutils-libelf-devel (NVIDIA/gpu-operator#338). The kernel's Makefile only tries whether -lelf links.
UBI_TOOLS = TOOLS.replace("libelf-devel", "libelf") + "; ln -sf libelf.so.1 /usr/lib64/libelf.so"
KOJI = 'curl -fsSL -o headers.rpm {}/kernel/"${{K%%-*}}/${{R%.*}}/$A/kernel-devel-$K.rpm"'
CRIO_DROP_IN = "/etc/crio/crio.conf.d/99-gpufleet-nvidia.conf"


@dataclass(frozen=True)
class Sources:
    builder: str
    # Fetches the kernel's headers. Koji keeps every build, where the mirrors have dropped the release's kernel.
    headers: str


SOURCES = {
    "fcos": Sources("quay.io/fedora/fedora:{}", KOJI.format("https://kojipkgs.fedoraproject.org/packages")),
    "scos": Sources(
        "quay.io/centos/centos:stream{}", KOJI.format("https://kojihub.stream.centos.org/kojifiles/packages")
    ),
    # A minor release that is no longer the newest has its kernels only in the EUS repositories.
    "rhcos": Sources(
        "registry.access.redhat.com/ubi{}/ubi",
        '. /etc/os-release; dnf download "kernel-devel-$K" || dnf download "kernel-devel-$K" '
        '--releasever="$VERSION_ID" --enablerepo="rhel-*-for-$A-appstream-eus-rpms"; mv kernel-devel-*.rpm headers.rpm',
    ),
}
# Fedora's folders stop at the driver of their day, and 38 has none. The files for RHEL 9 need nothing that it lacks.
DEFAULT_MAJOR = 9
RHEL = {major: linux.PLATFORMS["rhel", str(major)] for major in (8, 10, 9)}
REPOSITORIES = {major: row.nvidia for major, row in RHEL.items() if row.nvidia}


def repository(system: System) -> linux.Repository:
    return REPOSITORIES.get(system.major or DEFAULT_MAJOR, REPOSITORIES[DEFAULT_MAJOR])


def _url(url: str) -> str:
    """Neither the shell nor dnf, which reads $name and commas, may find anything in it."""
    return shlex.quote(urllib.parse.quote(url, safe="%/:[]"))


def _run(*commands: str) -> str:
    return "RUN " + "; \\\n    ".join(["set -eux", *commands])


def _write(path: str, text: str) -> str:
    lines = (line for line in text.splitlines() if not line.startswith("#"))
    return f"printf '%s\\n' {shlex.join(lines)} >{path}"


def _choose_repository(recipe: Recipe) -> str:
    """By the kernel, so that the cluster's rebuild follows an upgrade to the next Enterprise Linux."""
    rows = (
        f"{'*' if major == DEFAULT_MAJOR else f'*.el{major}*'}) D={row.folder} P={row.key.file} "
        f"F={recipe.driver_key_fingerprint or row.key.fingerprint};;"
        for major, row in REPOSITORIES.items()
    )
    return f"case $K in {' '.join(rows)} esac"


def _build(recipe: Recipe, headers: str, install: str) -> str:
    switches = package_sets.fabric("dnf", recipe.branch, False)
    fabric, loose = (switches.packages[:1], switches.loose) if recipe.fabric_manager else ((), ())
    driver = ["libnvidia-*", "nvidia-driver-*", "nvidia-kmod-common", "nvidia-modprobe", "nvidia-persistenced", *fabric]
    toolkit_key = recipe.toolkit_key_fingerprint or linux.TOOLKIT_FINGERPRINT
    return _run(
        install,
        "mkdir -p /build/out/lib /build/out/etc /build/src; cd /build; export HOME=/build",
        "K=$(cat /kernel-release); R=${K#*-}; A=${K##*.}",
        'trust() { curl -fsSL "$2" | gpg --import; gpg --export -a "$3" >"$1.key"; test -s "$1.key"; }',
        'get() { n=$1; shift; dnf -y download --repofrompath="$n,$U" --repo="$n" --arch="$A,noarch" '
        '--setopt="$n.module_hotfixes=1" --destdir="$n" "$@"; }',
        'unpack() { d=$1; shift; for f; do rpm2cpio "$f" | cpio -idmu --quiet -D "$d"; done; }',
        headers,
        _choose_repository(recipe),
        f'U={_url(recipe.driver_repository)}/$D/$(echo "$A" | sed s/aarch64/sbsa/)',
        'trust cuda "$U/$P" "$F"; rpmkeys --import cuda.key',
        f"get module '{recipe.module_package}-{recipe.driver_version or recipe.branch + '.*'}'",
        "V=$(rpm -qp --qf '%{version}' module/*.rpm)",
        "get cuda " + " ".join([*(f'"{name}-$V"' for name in driver), *loose]),
        "rpmkeys --define '_pkgverify_level all' -K module/*.rpm cuda/*.rpm",
        f'U={_url(recipe.toolkit_repository)}; trust toolkit "$U/gpgkey" {toolkit_key}; U=$U/stable/rpm/$A',
        "get toolkit --setopt=toolkit.repo_gpgcheck=1 --setopt=toolkit.gpgkey=file:///build/toolkit.key "
        + " ".join("-".join(filter(None, [name, recipe.toolkit_version])) for name in package_sets.TOOLKIT),
        "unpack / headers.rpm; unpack src module/*.rpm; unpack out cuda/*.rpm toolkit/*.rpm; cp -a out/lib out/usr/",
        'make -C src/usr/src/nvidia* -j"$(nproc)" modules KERNEL_UNAME="$K" SYSSRC="/usr/src/kernels/$K" '
        "IGNORE_CC_MISMATCH=1",
        "find src -name 'nvidia*.ko' -exec install -Dm644 -t \"out/usr/lib/modules/$K/extra\" {} +",
        'strip -g out/usr/lib/modules/"$K"/extra/*.ko',
    )


def _finish(recipe: Recipe) -> str:
    """The handler is in the image, beside its program: CRI-O does not start if the program is missing."""
    default = '[crio.runtime]\ndefault_runtime = "nvidia"\n' if recipe.runtime_default else ""
    handler = '[crio.runtime.runtimes.nvidia]\nruntime_path = "/usr/bin/nvidia-container-runtime"\nruntime_type = "oci"'
    units = ["nvidia-persistenced", "nvidia-cdi-refresh", *["nvidia-fabricmanager"] * recipe.fabric_manager]
    return _run(
        'K=$(basename "$(dirname /usr/lib/modules/*/vmlinuz)"); depmod -a "$K"; ldconfig',
        'modinfo -k "$K" nvidia-uvm; V=$(modinfo -k "$K" -F version nvidia)',
        'ls /usr/bin/nvidia-smi /usr/bin/nvidia-container-runtime "/usr/lib/firmware/nvidia/$V" '
        '"/usr/lib64/libcuda.so.$V" "/usr/lib64/libnvidia-ml.so.$V"',
        "mkdir -p /etc/modprobe.d /etc/modules-load.d /etc/crio/crio.conf.d",
        _write(paths.NOUVEAU_BLOCK, modprobe.NOUVEAU_BLOCK),
        *([_write(paths.MODULE_OPTIONS, recipe.module_options)] if recipe.module_options else []),
        _write(paths.MODULES_AT_BOOT, "\n".join(MODULES)),
        _write(CRIO_DROP_IN, default + handler),
        _write("/usr/lib/sysusers.d/gpufleet-nvidia.conf", "u nvidia-persistenced -"),
        f"systemctl enable {' '.join(units)}",
        "ostree container commit",
    )


def _text(
    recipe: Recipe, system: System, base: str, builder: str, headers: str, before: list[str], tools: str = TOOLS
) -> str:
    if recipe.headers_repository:
        headers = f'curl -fsSL -o headers.rpm {_url(recipe.headers_repository)}"/kernel-devel-$K.rpm"'
    # SCOS ships CentOS Stream's repositories switched off.
    enable = "--setopt=baseos.enabled=1 --setopt=appstream.enabled=1 " if system.kind == "scos" else ""
    install = f"dnf -y {'' if recipe.builder_image else enable}install {tools}"
    lines = [
        f"FROM {base} AS os",
        'RUN basename "$(dirname /usr/lib/modules/*/vmlinuz)" >/kernel-release',
        f"FROM {recipe.builder_image or builder} AS build",
        "COPY --from=os /kernel-release /",
        *before,
        _build(recipe, headers, install),
        f"FROM {base} AS final",
        "COPY --from=build /build/out/usr/ /usr/",
        "COPY --from=build /build/out/etc/ /etc/",
        _finish(recipe),
    ]
    return "\n".join(lines) + "\n"


def for_cluster(recipe: Recipe, system: System) -> str:
    """It names no release, so it stays the same through upgrades. The stage `configs` is the cluster's."""
    return _text(recipe, system, "configs", "configs", SOURCES[system.kind].headers, [])


def for_user(recipe: Recipe, system: System, base_image: str | None, extensions_image: str | None) -> str:
    sources = SOURCES[system.kind]
    head = [
        "# Written by gpufleet.nvidia. Build it with podman, push it, and name it in gpu_okd_image.",
        "# BASE is baseOSContainerImage in the ConfigMap openshift-machine-config-operator/machine-config-osimageurl.",
        f"ARG BASE={base_image}" if base_image else "ARG BASE",
    ]
    headers, before = sources.headers, []
    if system.kind == "rhcos" and not recipe.headers_repository:
        # The release carries its kernel's headers, so this build needs no subscription.
        head += ["# EXTENSIONS is baseOSExtensionsContainerImage there."]
        head += [f"ARG EXTENSIONS={extensions_image}" if extensions_image else "ARG EXTENSIONS"]
        head += ["FROM $EXTENSIONS AS extensions"]
        before = ["COPY --from=extensions /usr/share/rpm-ostree/extensions/kernel-devel-*.rpm /headers/"]
        headers = 'cp "/headers/kernel-devel-$K.rpm" headers.rpm'
    builder = sources.builder.format(system.major or DEFAULT_MAJOR)
    tools = UBI_TOOLS if system.kind == "rhcos" else TOOLS
    return "\n".join([*head, _text(recipe, system, "$BASE", builder, headers, before, tools)])
