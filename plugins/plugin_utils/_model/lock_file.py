"""The lock file: exactly what a plan needs from outside. docs/formats.md describes it."""

from __future__ import annotations

import json
import re
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from ...module_utils._shared import reference
from .findings import Blocked, Finding, unknown_format

FORMAT = 1


@dataclass(frozen=True)
class Image:
    # As the connected side names it, after its own gpu_registry_mirrors.
    ref: str
    # Of the index, if it has one.
    digest: str
    components: list[str]


@dataclass(frozen=True)
class Chart:
    name: str
    version: str
    sha256: str
    # Of the manifest under which a registry holds it.
    digest: str

    @property
    def title(self) -> str:
        return f"the chart {self.name} {self.version}"


@dataclass(frozen=True)
class Installer:
    """A Talos installer, and the nodes that it is for."""

    ref: str
    version: str
    platform: str
    secure_boot: bool
    factory: str
    # The ids of the schematic that it was built on, and of its own. Their content can hold secrets.
    base: str
    schematic: str
    channel: str
    kernel_module: str
    driver_version: str
    extensions: list[str]


@dataclass(frozen=True)
class Lock:
    images: list[Image] = field(default_factory=list)
    charts: list[Chart] = field(default_factory=list)
    talos: list[Installer] = field(default_factory=list)
    # The settings of the export that gave the images their names.
    registry_mirrors: dict[str, str] = field(default_factory=dict)
    verify_image: str | None = None
    packages: dict[str, Any] = field(default_factory=dict)

    def digests(self) -> dict[str, str]:
        return {image.ref: image.digest for image in self.images} | {chart.title: chart.digest for chart in self.charts}

    def text(self) -> str:
        return json.dumps({"format": FORMAT, **asdict(self)}, indent=2) + "\n"


def read(path: Path) -> Lock:
    """Raises Blocked."""
    fix = "Name the file that mirror.yml wrote in gpu_mirror_lock_file."
    try:
        data = json.loads(path.read_bytes())
        if (found := data["format"]) != FORMAT:
            raise unknown_format(f"The lock file {path}", found, FORMAT)
        return parse(data)
    except OSError as error:
        raise Blocked(Finding("lock_unreadable", f"Cannot read the lock file {path}: {error.strerror}.", fix)) from None
    except (ValueError, TypeError, KeyError, AttributeError, RecursionError):
        raise Blocked(Finding("lock_unreadable", f"{path} is cut short, altered or no lock file.", fix)) from None


def parse(data: dict[str, Any]) -> Lock:
    def entries(kind: Any, key: str) -> list[Any]:
        # A later release may add keys within the format.
        return [kind(**{name: item[name] for name in kind.__dataclass_fields__ if name in item}) for item in data[key]]

    lock = Lock(
        entries(Image, "images"),
        entries(Chart, "charts"),
        entries(Installer, "talos"),
        dict(data["registry_mirrors"]),
        data["verify_image"],
        dict(data["packages"]),
    )
    # These become paths and command lines.
    for digest in [*(image.digest for image in lock.images), *(chart.digest for chart in lock.charts)]:
        reference.check_digest(digest)
    for chart in lock.charts:
        reference.parse(f"charts/{chart.name}:{chart.version.replace('+', '_')}@sha256:{chart.sha256}")
    refs = [*(image.ref for image in lock.images), *(installer.ref for installer in lock.talos)]
    for ref in [*refs, *(f"{target}/image" for target in lock.registry_mirrors.values()), lock.verify_image or "none"]:
        reference.parse(ref)
    if not all(re.fullmatch(r"\d+(\.\d+)+", installer.driver_version) for installer in lock.talos):
        raise ValueError("not a driver version")
    return lock
