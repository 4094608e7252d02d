"""Get the modules of a change, and of its rollback, while the node works. The installed driver is not touched."""

import glob
import os
import shutil
import struct
from typing import Any, Dict, List, Optional, Tuple

from .. import dkms, paths
from ..atomic import write
from ..packages import managers
from ..packages.manager import Manager, change, is_installed, pairs
from ..packages.store import Store, locked
from ..shell import TIMED_OUT, NodeError, last_lines, read, read_bytes, run
from . import builds
from .builds import Build

SCRATCH = paths.BUILDS + "/scratch"
# More would take much memory, and save little time.
MOST_JOBS = 16
# The build's folder, in sizes of the source. Debian's 535 was seen to take a little over four.
GROWTH = 8
DECOMPRESSORS = {".gz": "gzip", ".xz": "xz", ".zst": "zstd"}
# In the kernel's include/linux/module_signature.h. Twelve bytes come before it, which end with the signature's length.
SIGNED = b"~Module signature appended~\n"


class DoesNotCompile(NodeError):
    """It would not on any node that is alike."""


def prepare(order: Dict[str, Any], to_compile: List[str], received: Dict[str, Dict[str, str]]) -> Dict[str, Any]:
    """Both go by key. Says which builds are still lacking, and where the newly compiled ones are."""
    _give_way()
    manager, drivers = managers.MANAGERS[order["manager"]], filter(None, (order["wanted"], order["way_back"]))
    needed = {it.key: it for it in (builds.of(driver, kernel) for driver in drivers for kernel in order["kernels"])}
    result: Dict[str, Any] = {"changed": False, "lacking": [], "compiled": {}, "refused": {}}
    with locked():
        _keep_only([build.archive for build in needed.values()])
        for key, build in needed.items():
            if build.manifest():
                continue
            try:
                if key in received:
                    _receive(build, **received[key])
                elif key in to_compile:
                    _compile(manager, build)
                    data = read_bytes(build.archive) or b""
                    result["compiled"][key] = {"path": build.archive, "sha256": builds.checksum(data)}
                elif not (_is_installed(manager, build) and _take_from(dkms.TREE, build)):
                    is_required = build.sources == order["wanted"]["sources"]
                    result["lacking"].append({"key": key, "kernel": build.kernel, "is_required": is_required})
                    continue
                result["changed"] = True
            except DoesNotCompile as error:
                result["refused"][key] = str(error)
            finally:
                shutil.rmtree(SCRATCH, ignore_errors=True)
    return result


def _give_way() -> None:
    """To the node's jobs. The I/O priority follows the niceness."""
    os.nice(19)
    # Some packages count the CPUs themselves.
    os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[:MOST_JOBS])
    with open("/proc/self/oom_score_adj", "wb") as score:
        score.write(b"1000")


def _keep_only(archives: List[str]) -> None:
    os.makedirs(paths.BUILDS, exist_ok=True)
    for folder in (paths.STATE_DIR, paths.BUILDS):
        os.chmod(folder, 0o755)
    builds.take_back()
    shutil.rmtree(SCRATCH, ignore_errors=True)
    for file in set(glob.glob(paths.BUILDS + "/*")) - set(archives):
        os.remove(file)


def _is_installed(manager: Manager, build: Build) -> bool:
    installed = manager.installed()
    return all(is_installed(installed, *package) for package in pairs(build.sources))


def _receive(build: Build, path: str, sha256: str) -> None:
    data = read_bytes(path) or b""
    if builds.checksum(data) == sha256:
        write(build.archive, data)
    if not build.manifest():
        raise NodeError(f"Another node's modules for kernel {build.kernel} arrived damaged. Run again.")


def _compile(manager: Manager, build: Build) -> None:
    tree, sources = SCRATCH + "/dkms", "/usr/src"
    os.makedirs(tree)
    if not _is_installed(manager, build):
        store, sources = Store(manager, "driver"), SCRATCH + sources
        for package in pairs(build.sources):
            manager.unpack(store.file(*package), SCRATCH)
    names = dkms.dkms_names(build.version, sources)
    if not names:
        raise NodeError(f"{', '.join(build.sources)} have no dkms.conf. Set gpu_driver_build=drained.")
    _require_room(f"{sources}/{names[0]}-{build.version}")
    jobs, kills = str(len(os.sched_getaffinity(0))), _oom_kills()
    target = ["-m", names[0], "-v", build.version, "-k", build.kernel, "--sourcetree", sources, "--dkmstree", tree]
    # On Ubuntu, DKMS would ask for a password with which to enrol a new key.
    done = run(["env", "DEBIAN_FRONTEND=noninteractive", "dkms", "build", *target, "-j", jobs], dkms.BUILD_SECONDS)
    if done.rc == TIMED_OUT or (done.rc and _oom_kills() != kills):
        raise NodeError("The node's jobs have left the compiler too little time or memory.")
    if done.rc or not _take_from(tree, build):
        log = dkms.build_log() if dkms.keep_log(tree) else last_lines(done.text)
        raise DoesNotCompile(f"The NVIDIA module {build.version} was not built for kernel {build.kernel}.\n{log}")


def _oom_kills() -> List[str]:
    return [line for line in (read("/proc/vmstat") or "").splitlines() if line.startswith("oom_kill ")]


def _require_room(source: str) -> None:
    """By default the kubelet evicts pods once less than a tenth of the disk is free."""
    files = (os.path.join(folder, name) for folder, _folders, names in os.walk(source) for name in names)
    needed, disk = GROWTH * sum(os.lstat(file).st_size for file in files), shutil.disk_usage(SCRATCH)
    spare = disk.free - (disk.total // 10 if disk.free > disk.total // 10 else 0)
    if needed > spare:
        raise NodeError(
            f"Compiling the driver needs about {needed >> 20} MiB in {paths.STATE_DIR}, which can spare {spare >> 20} "
            "MiB beside the node's pods. Make room there, or set gpu_driver_build=drained."
        )


def _take_from(tree: str, build: Build) -> bool:
    """Whether DKMS had built it there."""
    pattern = "{}/nvidia*/{}/{}/*/module/*.ko*".format(tree, *map(glob.escape, (build.version, build.kernel)))
    files = sorted(glob.glob(pattern))
    if files:
        build.keep(files[0][len(tree) :].split("/")[1], dict(map(_as_compiled, files)))
    return bool(files)


def _as_compiled(file: str) -> Tuple[str, bytes]:
    plain, ending = os.path.splitext(file)
    if ending in DECOMPRESSORS:
        os.makedirs(SCRATCH, exist_ok=True)
        change([DECOMPRESSORS[ending], "--decompress", shutil.copy(file, SCRATCH)])
        file = os.path.join(SCRATCH, os.path.basename(plain))
    return os.path.basename(file), unsigned(read_bytes(file))


def unsigned(module: Optional[bytes]) -> bytes:
    data = module or b""
    while data.endswith(SIGNED):
        data = data[: -len(SIGNED)]
        data = data[: -12 - struct.unpack(">I", data[-4:])[0]]
    return data
