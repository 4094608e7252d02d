"""What goes into a pool's layer: what its hosts ask for, and what the layer already has."""

from __future__ import annotations

import json
import re
from dataclasses import dataclass, fields

from ....module_utils._shared.versions import numbers
from ..._model import hardware
from ..._model.facts import ClusterNode
from ..._model.findings import Blocked, Finding
from ..._platforms import nfd, package_sets
from ..._settings.settings import Settings
from ..._settings.values import Values
from ..driver import modprobe

FORMAT = 1
# It gave up the hook that bind-mounts the host's devices, which SELinux denies to pods, and keeps a CDI spec current.
OLDEST_TOOLKIT = (1, 18)
# Turing, which every open module serves.
ASSUMED_GPU = "1eb8"
# The settings that may differ by host. One pool has one image, so its hosts must agree.
PER_HOST = (
    *("driver_branch", "driver_version", "driver_kernel_module", "driver_module_options", "driver_repository"),
    *("driver_key_fingerprint", "toolkit_version", "toolkit_repository", "toolkit_key_fingerprint", "runtime_default"),
)


@dataclass(frozen=True)
class Record:
    """The annotation on a layer's MachineOSConfig or MachineConfig."""

    branch: str
    kernel_module: str
    driver_version: str | None = None
    toolkit_version: str | None = None
    # For a pinned image: gpu_okd_image as it was given, and the release when its digest was first pinned.
    image: str | None = None
    release: str | None = None
    base_image: str | None = None

    def text(self) -> str:
        return json.dumps({"format": FORMAT, **vars(self)}, sort_keys=True)

    @classmethod
    def read(cls, text: str, where: str) -> Record:
        try:
            data = json.loads(text)
            record = cls(**{field.name: data.get(field.name) for field in fields(cls)})
            # These go into a Containerfile.
            versions = (record.branch, record.driver_version or "0", record.toolkit_version or "0")
            is_sound = record.branch.isdigit() and all(re.fullmatch(r"[0-9.]+", version) for version in versions)
            if data["format"] == FORMAT and is_sound and record.kernel_module in hardware.EITHER:
                return record
        except (ValueError, TypeError, KeyError, AttributeError):
            pass
        message = f"The annotation gpufleet.nvidia/layer on {where} is damaged, or is from a newer release."
        raise Blocked(Finding("layer_conflict", message, "Upgrade gpufleet.nvidia, or restore the annotation."))


@dataclass(frozen=True)
class Recipe:
    branch: str
    kernel_module: str
    # None for the newest.
    driver_version: str | None
    toolkit_version: str | None
    driver_repository: str
    driver_key_fingerprint: str | None
    toolkit_repository: str
    toolkit_key_fingerprint: str | None
    module_options: str | None
    runtime_default: bool
    fabric_manager: bool
    builder_image: str | None
    headers_repository: str | None

    @property
    def module_package(self) -> str:
        return package_sets.for_branch(package_sets.NVIDIA_RPM, self.branch).module(self.kernel_module) or ""

    def record(self) -> Record:
        return Record(self.branch, self.kernel_module, self.driver_version, self.toolkit_version)


def desired_by(settings: Settings) -> Values:
    return {name: getattr(settings, name) for name in PER_HOST}


def device_ids(settings: Settings, node: ClusterNode) -> list[str]:
    """NFD shows them only where its deviceLabelFields has `device`."""
    pattern = re.compile(rf"{re.escape(nfd.PREFIX)}pci-030[02]_10de_([0-9a-f]{{4}})[._]")
    return settings.driver_device_ids or sorted({found[1] for found in map(pattern.match, node["labels"]) if found})


def _agreed(pool: str, by_node: dict[str, Values]) -> Values:
    first, desired = next(iter(by_node.items()))
    faults = []
    for name in PER_HOST:
        if odd := [node for node, other in by_node.items() if other[name] != desired[name]]:
            message = f"gpu_{name} differs from its value for {first}, and the nodes of pool {pool} share one image."
            faults.append(Finding("bad_setting", message, "Give them one value.", odd))
    if faults:
        raise Blocked(*faults)
    return desired


def choose(settings: Settings, pool: str, by_node: dict[str, Values], gpus: list[str], record: Record | None) -> Recipe:
    """What the layer has stays, unless a setting says otherwise."""
    desired = _agreed(pool, by_node)
    version, branch, flavour = desired["driver_version"], desired["driver_branch"], desired["driver_kernel_module"]
    if record and not version and branch in (None, record.branch):
        version, branch = record.driver_version, record.branch
    # Without device ids, nothing else remembers that the GPUs need the proprietary module.
    if record and flavour == "auto" and (version == record.driver_version or not gpus):
        flavour = record.kernel_module
    running = record.branch if record else None
    try:
        choice = hardware.choose(gpus or [ASSUMED_GPU], version.split(".")[0] if version else branch, flavour, running)
    except hardware.NoDriver as error:
        fix = "Change gpu_driver_branch, gpu_driver_version or gpu_driver_kernel_module."
        raise Blocked(Finding("driver_unsuitable", f"The driver of pool {pool} does not fit: {error}.", fix)) from error
    toolkit = desired["toolkit_version"] or (record.toolkit_version if record else None)
    _require_buildable(settings, desired, gpus, toolkit)
    as_given = {name: desired[name] for name in PER_HOST if name.endswith(("_repository", "_fingerprint", "_default"))}
    return Recipe(
        *(choice.branch, choice.kernel_module, version, toolkit),
        module_options=modprobe.options_text(desired["driver_module_options"], is_debian=False),
        fabric_manager=settings.okd.fabric_manager,
        builder_image=settings.okd.builder_image,
        headers_repository=settings.okd.headers_repository,
        **as_given,
    )


def _require_buildable(settings: Settings, desired: Values, gpus: list[str], toolkit: str | None) -> None:
    if toolkit and numbers(toolkit) < OLDEST_TOOLKIT:
        message = f"gpu_toolkit_version is {toolkit}, and a layer needs the CDI units that came with 1.18."
        raise Blocked(Finding("bad_setting", message, "Set a newer one, or unset it."))
    for name in ("driver_repository", "toolkit_repository"):
        if desired[name].startswith("file:"):
            message = f"gpu_{name} is a file URL, which the build of a layer cannot reach."
            raise Blocked(Finding("bad_setting", message, "Serve the folder over HTTP."))
    if settings.okd.fabric_manager and any(hardware.generation(gpu) == hardware.GENERATIONS[-1] for gpu in gpus):
        message = "NVLink 5 switches need NVLSM beside Fabric Manager, and the generated layer does not have it."
        fix = "Use gpu_driver_source=operator. Or add NVLSM to your own image, and unset gpu_okd_fabric_manager."
        raise Blocked(Finding("fabric_manager_needed", message, fix))
