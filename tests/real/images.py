"""The images of the published charts. Each is busybox and a C library, with NVIDIA's programs or a stand-in on top."""

import functools

from lab import build, charts, images, registry
from lab.paths import STANDINS

from . import driver, folder
from .driver import standin

PATH = "PATH=/work:/usr/local/bin:/usr/bin:/bin"
C_LIBRARIES = ("libc.so.6", "libdl.so.2", "libm.so.6", "libpthread.so.0", "libresolv.so.2")
# NVIDIA's images keep the runtime from giving their programs a GPU.
NO_GPU = "NVIDIA_VISIBLE_DEVICES=void"
# The operator starts some programs with it.
BASH = {"bin/bash": '#!/bin/sh\nexec sh "$@"\n'}


@functools.cache
def _base():
    libraries = build.ROOTFS / driver.LIBRARIES
    files = {f"{driver.LIBRARIES}/{name}": (libraries / name).read_bytes() for name in C_LIBRARIES}
    (loader,) = libraries.glob("ld-linux*")
    files |= {f"{place}/{loader.name}": loader.read_bytes() for place in ("lib", "lib64")}
    return [images.busybox(), registry.tar(files | {"tmp/.keep": "", "etc/.keep": ""}, driver.MOCK_SETTINGS)]


def _push(reference, files, links=None, *environment, **settings):
    settings = {"Entrypoint": ["/entrypoint"], "Env": [PATH, *environment], **settings}
    registry.push_archives(reference, [*_base(), registry.tar({"entrypoint": images.IDLE, **files}, links)], settings)


def _operator(reference, image):
    files = folder.files(image) | {"usr/bin/vectorAdd": standin("vectorAdd")}
    _push(reference, files, None, NO_GPU, User="0" if image == folder.OLD_VALIDATOR else "1000:1000")


def _plugin(reference):
    files = folder.files(folder.PLUGIN) | {"usr/bin/gpu-feature-discovery": images.IDLE} | BASH
    _push(reference, files, None, "NVIDIA_VISIBLE_DEVICES=all", "NVIDIA_DRIVER_CAPABILITIES=compute,utility")


def _dra_driver(reference):
    _push(reference, folder.files(folder.DRA_DRIVER) | BASH)


def _toolkit(reference):
    # The installer copies libnvidia-container too, which only the runtime's legacy mode uses.
    unused = ("bin/nvidia-container-cli", "lib64/libnvidia-container.so.1", "lib64/libnvidia-container-go.so.1")
    files = folder.files(folder.TOOLKIT) | {f"artifacts/deb/usr/{path}": "#!/bin/false\n" for path in unused}
    _push(reference, files, {"work/nvidia-toolkit": "nvidia-ctk-installer"}, NO_GPU)


def _driver(reference):
    version = reference.rsplit(":", 1)[1].split("-")[0]
    files = driver.files(version) | {f"usr/bin/{name}": standin(name) for name in ("nvidia-driver", "describe-driver")}
    files["sbin/ldconfig"] = (build.ROOTFS / "usr/sbin/ldconfig").read_bytes()
    _push(reference, files, driver.links(version), NO_GPU, f"DRIVER_VERSION={version}")


def _nfd(reference):
    programs = {f"usr/bin/nfd-{name}": standin("nfd") for name in ("master", "worker", "gc")}
    probes = {"www/healthz": "ok", "usr/bin/grpc-health": standin("grpc-health")}
    _push(reference, programs | probes, User="65534:65534")


def _exporter(reference):
    serve = images.IDLE.replace("sleep 2147483647", "httpd -f -p 9400 -h /www")
    _push(reference, {"entrypoint": serve, "www/health": "ok"}, None, NO_GPU)


def _push_named(reference):
    name, tag = reference.rsplit("/", 1)[1].split(":")
    if name in ("gpu-operator", "gpu-operator-validator"):
        _operator(reference, f"{name}-{tag}")
    elif name == "k8s-driver-manager":
        _push(reference, {"usr/bin/driver-manager": "#!/bin/sh\n"})
    else:
        own = {
            "k8s-device-plugin": _plugin,
            "container-toolkit": _toolkit,
            "driver": _driver,
            "dcgm-exporter": _exporter,
        }
        (own | {"node-feature-discovery": _nfd, "dra-driver-nvidia-gpu": _dra_driver}).get(name, images.push)(reference)


def publish(version, further_values=None):
    if further_values:
        charts.push_images(folder.chart(version), further_values, _push_named)
    charts.push_images(folder.chart(version), push=_push_named)
    _push(charts.CUDA_SAMPLE, {"entrypoint": standin("vectorAdd")})
    for program, reference in images.BURN_IN.items():
        # They also need the nvidia-smi that only the toolkit brings in.
        _push(reference, {f"usr/bin/{program}": (STANDINS / program).read_text()}, None, "LAB_GPU_INJECTED=yes")
