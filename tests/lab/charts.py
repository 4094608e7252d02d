"""The chart that the lab installs, and the images that it needs."""

import os
import shutil
from pathlib import Path

import yaml

from . import registry
from .paths import CHART, REGISTRY, RUN, STANDINS
from .processes import run

CUDA_SAMPLE = f"{REGISTRY}/nvidia/k8s/cuda-sample:vectoradd"


def package(version="v26.7.0"):
    run("helm", "package", STANDINS / "chart", "--version", version, "--app-version", version, "-d", RUN / "charts")
    return RUN / "charts" / f"gpu-operator-{version}.tgz"


def publish():
    """GPU_LAB_CHART names a real chart package to use instead of the stand-in."""
    shutil.copy(Path(os.environ.get("GPU_LAB_CHART") or package()), CHART)
    push_images(CHART)
    registry.push(CUDA_SAMPLE, (STANDINS / "cuda-sample").read_text())


def push_images(chart):
    for reference in set(_images(list(yaml.safe_load_all(run("helm", "template", chart))))):
        registry.push(reference)


def _images(value):
    if isinstance(value, dict):
        if all(isinstance(value.get(key), str) and value[key] for key in ("repository", "image", "version")):
            yield "{repository}/{image}:{version}".format(**value)
        elif isinstance(value.get("image"), str) and ":" in value["image"]:
            yield value["image"]
        value = list(value.values())
    for item in value if isinstance(value, list) else ():
        yield from _images(item)
