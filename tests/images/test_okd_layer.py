"""The Containerfile that gpu_okd writes, built for each kind of CoreOS from stand-ins for NVIDIA's packages."""

import pytest
from ansible_collections.gpufleet.nvidia.plugins.plugin_utils._host.okd import containerfile, recipe
from ansible_collections.gpufleet.nvidia.plugins.plugin_utils._platforms.coreos import System
from lab import family_packages, packages, repositories
from lab.families import CUDA_MACHINE, rpm_repository
from lab.family_packages import Package
from lab.family_repositories import MACHINE, build_rpm, publish_rpms
from lab.packages import DRIVER_VERSIONS, TOOLKIT_VERSIONS
from lab.paths import WEB, WEB_ROOT
from lab.processes import LabError

from images.buildah import base_image, build_text, shell
from tools.example_facts import read_settings

OLD, NEWEST_OF_BRANCH = DRIVER_VERSIONS[:2]
KERNELS = {"el8": "4.18.0-372.59.1.el8_6", "el9": "5.14.0-570.12.1.el9_6", "fc38": "6.4.15-200.fc38"}
IN_UBI = ["cpio", "diffutils", "dnf-plugins-core", "elfutils-libelf", "findutils", "gcc", "gcc-c++", "gnupg2", "make"]
LIBELF = f"ln -s /usr/lib/{MACHINE}-linux-gnu/libelf.so.1 /usr/lib64/"
# As in Linux 4.18, where no module builds unless a program links with -lelf.
KERNEL_MAKEFILE = """\
prepare:
\t@echo "int main() {}" | gcc -xc -o /dev/null -lelf - || { echo "Cannot generate ORC metadata" >&2; false; }
"""
MODULE_MAKEFILE = "modules:\n\t$(MAKE) -C $(SYSSRC) prepare\n\ttest $(notdir $(SYSSRC)) = $(KERNEL_UNAME)\n\t./build\n"
OSTREE = '#!/bin/sh\n[ "$*" = "container commit" ] && rm -rf /var/cache/* /var/tmp/*\n'
UNIT = "[Service]\nExecStart=/bin/true\n[Install]\nWantedBy=multi-user.target\n"
LISTING = "find / -xdev ! -type d | sort"


def kernel_devel(release):
    text = KERNEL_MAKEFILE if ".el8" in release else "prepare:\n"
    return Package("kernel-devel", release, files={f"usr/src/kernels/{release}.{MACHINE}/Makefile": text})


def nvidia_packages():
    """The hosts' stand-ins, with the files that the layer looks for."""
    for package in family_packages.rhel_driver():
        version = package.version.rpartition(":")[2].partition("-")[0]
        package.files |= {
            "kmod-nvidia-open-dkms": {f"usr/src/nvidia-{version}/Makefile": MODULE_MAKEFILE},
            "libnvidia-ml": {f"usr/lib64/libnvidia-ml.so.{version}": ""},
            "nvidia-driver-cuda": {f"usr/lib64/libcuda.so.{version}": ""},
            "nvidia-kmod-common": {f"usr/lib/firmware/nvidia/{version}/gsp_ga10x.bin": ""},
        }.get(package.name, {})
        yield package


def toolkit_packages():
    for package in family_packages.rpm_toolkit():
        if package.name == "nvidia-container-toolkit-base":
            package.files["usr/lib/systemd/system/nvidia-cdi-refresh.service"] = UNIT
        yield package


@pytest.fixture(scope="module", autouse=True)
def published(system):
    publish_rpms(f"layer/cuda/rhel9/{CUDA_MACHINE}", nvidia_packages(), "D42D0685.pub", in_streams=True)
    (WEB_ROOT / "layer/cuda/rhel8").symlink_to("rhel9")
    publish_rpms(f"layer/toolkit/stable/rpm/{MACHINE}", toolkit_packages())
    (WEB_ROOT / "layer/toolkit/gpgkey").write_text(repositories.public_key())
    (WEB_ROOT / "layer/headers").mkdir()
    for release in KERNELS.values():
        build_rpm(kernel_devel(release), WEB_ROOT / "layer/headers")
        built = WEB_ROOT / f"layer/headers/kernel-devel-{release}.rpm"
        built.rename(built.with_suffix(f".{MACHINE}.rpm"))


def distribution(has_libelf_devel=True):
    libelf = [Package("elfutils-libelf", "1-1", after_install=f"{LIBELF}libelf.so.1")]
    libelf += [Package("elfutils-libelf-devel", "1-1", after_install=f"{LIBELF}libelf.so")] * has_libelf_devel
    return [*(name for name in IN_UBI if name != "elfutils-libelf"), *libelf]


def coreos(name, release, kernel, offered=(), files=None):
    folder = f"usr/lib/modules/{kernel}.{MACHINE}"
    own = {f"{folder}/{file}": "" for file in ("vmlinuz", "modules.order", "modules.builtin")}
    return base_image(name, release, offered, own | {"usr/bin/ostree": OSTREE} | (files or {}))


def recipe_of(**variables):
    key = repositories.FINGERPRINT.read_text()
    lab = {"gpu_driver_repository": f"{WEB}/layer/cuda", "gpu_toolkit_repository": f"{WEB}/layer/toolkit"}
    lab |= {"gpu_driver_key_fingerprint": key, "gpu_toolkit_key_fingerprint": key, "gpu_driver_branch": "580"}
    settings = read_settings(**lab | variables)
    return recipe.choose(settings, "gpu", {"a": recipe.desired_by(settings)}, [], None)


def in_cluster(name, base, system, **variables):
    """The Machine Config Operator puts its own stage, `configs`, in front."""
    return build_text(name, f"FROM {base} AS configs\n{containerfile.for_cluster(recipe_of(**variables), system)}")


def assert_is_layer(image, base, kernel, version, units=()):
    assert shell(image, f"modinfo -k {kernel}.{MACHINE} -F version nvidia nvidia-uvm").split() == [version] * 2
    units = ["nvidia-persistenced", "nvidia-cdi-refresh", *units]
    assert shell(image, f"systemctl is-enabled {' '.join(units)}").split() == ["enabled"] * len(units)
    assert "blacklist nouveau" in shell(image, "modprobe --showconfig")
    added = set(shell(image, LISTING).splitlines()) - set(shell(base, LISTING).splitlines())
    assert {"/usr/bin/nvidia-ctk", containerfile.CRIO_DROP_IN, f"/usr/lib64/libcuda.so.{version}"} <= added
    # No update carries /var, and nothing of the build belongs on a node.
    assert [path for path in added if not path.startswith(("/usr/", "/etc/")) or "/src/" in path] == []
    assert [path for path in added if "libelf" in path or any(v in path for v in {*DRIVER_VERSIONS} - {version})] == []


def test_your_build_for_rhcos_8_needs_only_ubi_and_the_extensions_image():
    base = coreos("rhcos8", "rhcos 4.12", KERNELS["el8"])
    ubi = base_image("ubi8", "rhel 8.10", distribution(has_libelf_devel=False))
    copy = "FROM scratch\nCOPY --from=headers kernel-devel-*.el8* /usr/share/rpm-ostree/extensions/\n"
    extensions = build_text("extensions", copy, f"--build-context=headers={WEB_ROOT}/layer/headers")
    text = containerfile.for_user(recipe_of(gpu_okd_builder_image=ubi), System("rhcos", 8, None), base, extensions)
    assert_is_layer(build_text("own-rhcos8", text), base, KERNELS["el8"], NEWEST_OF_BRANCH)


@pytest.fixture(scope="module")
def fedora():
    return coreos("fcos", "fedora 38", KERNELS["fc38"]), base_image("fedora", "fedora 38", distribution())


def own_fedora_build(fedora, **variables):
    base, builder = fedora
    chosen = recipe_of(gpu_okd_builder_image=builder, gpu_okd_headers_repository=f"{WEB}/layer/headers", **variables)
    text = containerfile.for_user(chosen, System("fcos", 38, None), None, None)
    return build_text("own-fcos", text, f"--build-arg=BASE={base}")


def test_your_build_for_fedora_coreos_takes_the_versions_and_settings(fedora):
    image = own_fedora_build(
        fedora,
        gpu_driver_version=OLD,
        gpu_toolkit_version=TOOLKIT_VERSIONS[0],
        gpu_okd_fabric_manager=True,
        gpu_driver_module_options={"nvidia": {"NVreg_EnableGpuFirmware": 0}},
    )
    assert_is_layer(image, fedora[0], KERNELS["fc38"], OLD, ["nvidia-fabricmanager"])
    assert (
        shell(image, "cat /usr/bin/nvidia-ctk")
        == packages.toolkit_programs(TOOLKIT_VERSIONS[0])["usr/bin/nvidia-ctk"].strip()
    )
    assert "options nvidia NVreg_EnableGpuFirmware=0" in shell(image, "modprobe --showconfig")


@pytest.mark.parametrize(("component", "key"), [("driver", "cuda.key"), ("toolkit", "toolkit.key")])
def test_another_key_stops_the_build(fedora, component, key):
    with pytest.raises(LabError, match=rf"\+ test -s {key}\n[^+]"):
        own_fedora_build(fedora, **{f"gpu_{component}_key_fingerprint": "F" * 40})


def test_the_clusters_build_for_scos_switches_its_repositories_on():
    off = {
        f"etc/yum.repos.d/{name}.repo": rpm_repository(name, "bases/scos").replace("enabled=1", "enabled=0")
        for name in ("baseos", "appstream")
    }
    base = coreos("scos", "scos 4.19", KERNELS["el9"], distribution(), off)
    image = in_cluster("gpu-scos", base, System("scos", 9, None), gpu_okd_headers_repository=f"{WEB}/layer/headers")
    assert_is_layer(image, base, KERNELS["el9"], NEWEST_OF_BRANCH)


def test_the_clusters_build_for_rhcos_gets_its_own_kernels_headers_from_dnf():
    headers = [kernel_devel(release) for release in (KERNELS["el9"], "5.14.0-611.5.1.el9_7")]
    base = coreos("rhcos9", "rhel 9.6", KERNELS["el9"], [*distribution(), *headers])
    assert_is_layer(in_cluster("gpu-rhcos9", base, System("rhcos", 9, None)), base, KERNELS["el9"], NEWEST_OF_BRANCH)
