"""The driver's files, for a host's packages and for the driver container: the mock NVML, and stand-ins around it."""

import platform
from pathlib import Path

from lab import packages

from . import folder

LIBRARIES = f"usr/lib/{platform.machine()}-linux-gnu"
# The mock looks for its settings two folders above itself.
MOCK_SETTINGS = {"usr/config/config.yaml": "/sys/module/nvidia/nvml.yaml"}


def standin(name):
    return (Path(__file__).parent / "standins" / name).read_text()


def files(version):
    (mock,) = folder.files(folder.MOCK).values()
    return {
        f"{LIBRARIES}/libnvidia-ml.so.{version}": mock,
        # The toolkit only looks for it, and nothing here calls CUDA.
        f"{LIBRARIES}/libcuda.so.{version}": b"",
        "usr/bin/nvidia-smi": standin("nvidia-smi-start") + packages.smi(version)["usr/bin/nvidia-smi"],
    }


def links(version):
    return {f"{LIBRARIES}/libnvidia-ml.so.1": f"libnvidia-ml.so.{version}", **MOCK_SETTINGS}
