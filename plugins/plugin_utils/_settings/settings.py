"""The user's gpu_* variables, checked and typed. Names, types and defaults come from the roles' argument specs."""

from __future__ import annotations

import difflib
import functools
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import yaml

from ...module_utils._registry import mirrors
from .._model.findings import Blocked, Finding
from . import from_lock_file
from .doctor import DoctorSettings
from .drain import DrainSettings
from .mirror import MirrorSettings
from .network import NetworkSettings
from .okd import OkdSettings
from .olm import OlmSettings
from .remove import RemoveSettings
from .sharing import SharingSettings
from .talos import TalosSettings
from .values import BadValue, convert

ROLES = Path(__file__).parents[3] / "roles"
OUR_PREFIXES = (
    "gpu_driver_",
    "gpu_toolkit_",
    "gpu_runtime_",
    "gpu_operator_",
    "gpu_verify_",
    "gpu_registr",
    "gpu_kube",
    "gpu_plan_nodes",
    "gpu_plan_approv",
    "gpu_plan_require",
)
GROUPS: dict[str, Callable[[dict[str, Any], Path], object]] = {
    "doctor": DoctorSettings.read,
    "drain": DrainSettings.read,
    "mirror": MirrorSettings.read,
    "network": NetworkSettings.read,
    "okd": OkdSettings.read,
    "olm": OlmSettings.read,
    "remove": RemoveSettings.read,
    "sharing": SharingSettings.read,
    "talos": TalosSettings.read,
}


@dataclass(frozen=True)
class Settings:
    """Each field is the variable of that name with gpu_ in front, or one of the GROUPS of them."""

    allow_reboot: bool
    cluster_enabled: bool
    device_plugin_chart: str
    device_plugin_namespace: str
    device_plugin_release: str
    device_plugin_values: dict[str, Any]
    device_plugin_version: str | None
    doctor: DoctorSettings
    drain: DrainSettings
    driver_branch: str | None
    driver_device_ids: list[str]
    driver_kernel_module: str
    driver_key_fingerprint: str | None
    driver_module_options: dict[str, dict[str, str]]
    driver_package_source: str
    driver_repository: str
    driver_require_way_back: bool
    driver_source: str
    driver_version: str | None
    helm_binary: str
    image_check: str
    kube_context: str | None
    kubeconfig: str | None
    max_unavailable: str
    mirror: MirrorSettings
    network: NetworkSettings
    node_name: str | None
    okd: OkdSettings
    olm: OlmSettings
    operator_chart: str
    operator_namespace: str
    operator_release: str
    operator_values: dict[str, Any]
    operator_version: str | None
    own_variables: list[str]
    # As given: see approval/comparison.py.
    plan_approved: Any
    plan_nodes_file: str | None
    plan_require_approval: bool
    reboot_timeout: int
    registries: dict[str, dict[str, Any]]
    registry_mirrors: dict[str, str]
    remove: RemoveSettings
    report_dir: str
    runtime_default: bool
    runtime_kind: str
    runtime_timeout: int
    sharing: SharingSettings
    talos: TalosSettings
    toolkit_key_fingerprint: str | None
    toolkit_repository: str
    toolkit_version: str | None
    verify_allocatable: int | None
    verify_count: int | None
    verify_image: str
    verify_timeout: int

    def batch_size(self, fleet_size: int) -> int:
        if self.max_unavailable.endswith("%"):
            return max(1, fleet_size * int(self.max_unavailable[:-1]) // 100)
        return int(self.max_unavailable)


@functools.cache
def options() -> dict[str, dict[str, Any]]:
    loader = getattr(yaml, "CSafeLoader", yaml.SafeLoader)
    found = {}
    for path in sorted(ROLES.glob("gpu_*/meta/argument_specs.yml")):
        found.update(yaml.load(path.read_bytes(), loader)["argument_specs"]["main"]["options"])
    return found


def read(
    names: list[str], value_of: Callable[[str], Any], directory: Path, is_mirroring: bool = False
) -> tuple[Settings, list[Finding]]:
    """Relative paths start at `directory`. Returns warnings too, or raises Blocked."""
    values, faults = {}, []
    for name, option in options().items():
        try:
            values[name.removeprefix("gpu_")] = convert(
                name, value_of(name) if name in names else option.get("default"), option, directory
            )
        except BadValue as error:
            faults.append(Finding("bad_setting", f"{name} {error.problem}.", error.fix))
        except Blocked as error:
            faults += error.findings
    for group, read_group in () if faults else GROUPS.items():
        given = {key.partition("_")[2]: values.pop(key) for key in list(values) if key.startswith(f"{group}_")}
        try:
            values[group] = read_group(given, directory)
        except Blocked as error:
            faults += error.findings
    version, branch = values.get("driver_version"), values.get("driver_branch")
    if version and branch and not version.startswith(f"{branch}."):
        message = f"gpu_driver_version {version} is not in gpu_driver_branch {branch}."
        faults.append(Finding("bad_setting", message, "Set only one of them."))

    unknown = list(_unknown([name for name in names if name not in values.get("own_variables", [])]))
    if faults := faults + [finding for finding, is_fault in unknown if is_fault]:
        raise Blocked(*faults)
    sample = options()["gpu_verify_image"]["default"]
    values |= from_lock_file.for_mirror(values) if is_mirroring else from_lock_file.for_site(values, sample)
    values["verify_image"] = mirrors.rewrite(values["verify_image"], values["registry_mirrors"])
    return Settings(**values), [finding for finding, _is_fault in unknown]


def _unknown(names: list[str]) -> Iterator[tuple[Finding, bool]]:
    """People have gpu_* variables of their own, so only one that looks like ours stops the run."""
    own = "If the variable is your own, list it in gpu_own_variables."
    for name in sorted(set(names) - options().keys()):
        known = [option.removeprefix("gpu_") for option in options()]
        is_ours = name.startswith(OUR_PREFIXES)
        nearest = difflib.get_close_matches(name.removeprefix("gpu_").lower(), known, 1, 0.5 if is_ours else 0.8)
        fix = f"Did you mean gpu_{nearest[0]}? {own}" if nearest else own
        yield Finding("unknown_variable", f"{name} is not a setting of gpufleet.nvidia.", fix), is_ours or bool(nearest)
