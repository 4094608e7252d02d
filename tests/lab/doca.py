"""Stand-ins for DOCA-OFED's packages and repository, under the real names. `python -m lab.doca` starts the scenario."""

from . import cluster, hosts, network_operator, repositories
from .hosts import Host
from .packages import DRIVER_VERSIONS, Package, script, standin, unit
from .paths import WEB_ROOT
from .processes import run

# Each release, and its OFED.
RELEASES = {
    "3.2.1": "25.10.OFED.25.10.1.7.1.1",
    "3.2.2": "25.10.OFED.25.10.2.4.1.1",
    "3.2.3": "25.10.OFED.25.10.3.0.0.1",
}
MODULES = ("mlx5_ib", "ib_uverbs", "ib_umad", "rdma_ucm")
V100, GB200 = "1db1", "2941"
# The first has only the proprietary module, and so needs peermem.
WITH_PEERMEM, WITH_DMA_BUF = Host("gpu-1", gpus=(V100,), adapters=2), Host("gpu-2", gpus=(GB200,), adapters=1)


def dkms_package(name, source, version, modules, build):
    lines = [f"PACKAGE_NAME={source}", f"PACKAGE_VERSION={version}", "AUTOINSTALL=yes", 'MAKE[0]="./build $kernelver"']
    lines.append('CLEAN="rm -f *.ko"')
    for place, module in enumerate(modules):
        lines += [f"BUILT_MODULE_NAME[{place}]={module}", f"DEST_MODULE_LOCATION[{place}]=/updates/dkms"]
    files = {
        f"usr/src/{source}-{version}/dkms.conf": "\n".join([*lines, ""]),
        f"usr/src/{source}-{version}/build": build,
        "DEBIAN/postinst": script(f"/usr/lib/dkms/common.postinst {source} {version}\n"),
        "DEBIAN/prerm": script(f"dkms remove -m {source} -v {version} --all || true\n"),
    }
    return Package(name, f"{version}-1", ["dkms"], files)


def packages(release, ofed):
    build = standin("build-ofed", VERSION=ofed, MODULES=" ".join(MODULES))
    modules = dkms_package("mlnx-ofed-kernel-dkms", "mlnx-ofed-kernel", ofed, MODULES, build)
    modules.files["DEBIAN/prerm"] += "rm -rf /usr/src/ofa_kernel\n"
    info = {"usr/bin/ofed_info": script(f"echo OFED-internal-{ofed}:\n")}
    # As the real one, unless it is told not to.
    flash = {"DEBIAN/postinst": script('[ "$RUN_FW_UPDATER" = no ] || touch /etc/lab/firmware-was-flashed\n')}
    parts = [
        modules,
        Package("ofed-scripts", f"{ofed}-1", files=info),
        Package("mlnx-fw-updater", f"{ofed}-1", files=flash),
    ]
    parts.append(Package("libibverbs1", f"2510.0.{release[-1]}-1"))
    return [*parts, Package("doca-ofed", f"{release}-019000", [f"{it.name} (= {it.version})" for it in parts])]


def publish():
    architecture = run("dpkg", "--print-architecture").strip()
    machine, cuda = {"amd64": ("x86_64", "x86_64"), "arm64": ("arm64-sbsa", "sbsa")}[architecture]
    for release, ofed in RELEASES.items():
        repositories.publish(f"doca/{release}/debian12/{machine}", packages(release, ofed), architecture)
    # Two scenarios publish it, and may share a sandbox.
    (WEB_ROOT / "doca/public_keys").mkdir(exist_ok=True)
    (WEB_ROOT / "doca/public_keys/nvidia-doca-rpm-gpg-public-key.asc").write_text(repositories.public_key())
    storage = script("cp $(modinfo -k $1 -n nvidia) nvidia-fs.ko\n")
    add_ons = [dkms_package("nvidia-fs-dkms", "nvidia-fs", "2.28.4", ["nvidia-fs"], storage)]
    # The real one says so with BUILD_DEPENDS.
    add_ons[0].depends.append("nvidia-kernel-open-dkms")
    add_ons += [Package("nvidia-imex", f"{version}-1", files=unit("nvidia-imex")) for version in DRIVER_VERSIONS]
    repositories.publish(f"cuda/debian12/{cuda}", add_ons, architecture)


def fit_own_modules(host):
    """Those of the distribution's kernel."""
    info = 'const char info[] __attribute__((section(".modinfo"))) = "version=inbox";'
    folder = "/lib/modules/$(uname -r)/kernel"
    builds = (f"echo '{info}' | gcc -x c -c -o {folder}/{name}.ko -" for name in MODULES)
    host.ssh(" && ".join([f"mkdir -p {folder}", *builds, "depmod $(uname -r)"]))


if __name__ == "__main__":
    cluster.start()
    network_operator.start()
    hosts.start(WITH_PEERMEM, WITH_DMA_BUF, join=True)
    publish()
    for each in (WITH_PEERMEM, WITH_DMA_BUF):
        fit_own_modules(each)
    # GPU Feature Discovery sets it once the driver runs.
    clique = {"nvidia.com/gpu.clique": "7b968a6d-c8aa-45e1-9e07-e1e51be99c31.1"}
    cluster.api().patch(f"/api/v1/nodes/{WITH_DMA_BUF.name}", {"metadata": {"labels": clique}})
