"""The user's gpu_* variables, checked and typed. Names, types and defaults come from the roles' argument specs."""

from __future__ import annotations

import difflib
import functools
from collections.abc import Callable, Collection, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

import yaml

from ...module_utils._kube.nodes.projection import RDMA
from ...module_utils._registry import mirrors
from ...module_utils._shared import secrets
from .._model.chart_values import ChartValues, lookup
from .._model.findings import Blocked, Finding
from . import from_lock_file
from .groups import (
    AuditSettings,
    BurnInSettings,
    DoctorSettings,
    DrainSettings,
    Group,
    MaintainSettings,
    NicOperatorSettings,
    OlmSettings,
    RemoveSettings,
    RolloutSettings,
    SharingSettings,
)
from .mirror import MirrorSettings
from .network import NetworkSettings
from .okd import OkdSettings
from .rdma import RdmaSettings
from .talos import TalosSettings
from .values import CHART_VALUES, BadValue, Values, convert

Feature = TypeVar("Feature")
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
GROUPS: dict[str, type[Group]] = {
    "audit": AuditSettings,
    "burn_in": BurnInSettings,
    "doctor": DoctorSettings,
    "drain": DrainSettings,
    "maintain": MaintainSettings,
    "mirror": MirrorSettings,
    "network": NetworkSettings,
    "nic_operator": NicOperatorSettings,
    "okd": OkdSettings,
    "olm": OlmSettings,
    "rdma": RdmaSettings,
    "remove": RemoveSettings,
    "rollout": RolloutSettings,
    "sharing": SharingSettings,
    "talos": TalosSettings,
}


@dataclass(frozen=True)
class Settings:
    """Each field is the variable of that name with gpu_ in front, or one of the GROUPS of them."""

    allocation: str
    allocation_confirm: bool
    allow_reboot: bool
    audit: AuditSettings
    burn_in: BurnInSettings
    cluster_enabled: bool
    device_plugin_chart: str
    device_plugin_namespace: str
    device_plugin_release: str
    device_plugin_values: ChartValues
    device_plugin_version: str | None
    doctor: DoctorSettings
    drain: DrainSettings
    driver_activation: str
    driver_branch: str | None
    driver_build: str
    driver_device_ids: list[str]
    driver_kernel_module: str
    driver_key_fingerprint: str | None
    driver_module_options: dict[str, dict[str, str]]
    driver_package_source: str
    driver_repository: str
    driver_require_way_back: bool
    driver_source: str
    driver_units: list[str]
    driver_version: str | None
    health_check: str
    helm_binary: str
    hooks: dict[str, str]
    image_check: str
    kube_context: str | None
    kubeconfig: str | None
    maintain: MaintainSettings
    max_unavailable: str
    mirror: MirrorSettings
    network: NetworkSettings
    nic_operator: NicOperatorSettings
    node_name: str | None
    okd: OkdSettings
    olm: OlmSettings
    operator_chart: str
    operator_mode: str
    operator_namespace: str
    operator_release: str
    operator_values: ChartValues
    operator_version: str | None
    own_variables: list[str]
    # As given: see approval/comparison.py.
    plan_approved: Any
    plan_fail_on_drift: bool
    plan_nodes_file: str | None
    plan_require_approval: bool
    rdma: RdmaSettings
    reboot_timeout: int
    registries: dict[str, dict[str, Any]]
    registry_mirrors: dict[str, str]
    remove: RemoveSettings
    repair_max_unhealthy: str
    report_dir: str
    rollout: RolloutSettings
    runtime_default: bool
    runtime_kind: str
    runtime_timeout: int
    sharing: SharingSettings
    talos: TalosSettings
    toolkit_key_fingerprint: str | None
    toolkit_repository: str
    toolkit_source: str
    toolkit_version: str | None
    verify_allocatable: int | None
    verify_count: int | None
    verify_image: str
    verify_timeout: int
    # Those of the further host concerns and cluster components, by their names.
    features: dict[str, object]

    @property
    def is_external(self) -> bool:
        return self.operator_mode == "external"

    @property
    def uses_dra(self) -> bool:
        return self.allocation == "dra" or lookup(self.operator_values, "gpuCluster.deployCR") is True

    def of(self, kind: type[Feature]) -> Feature:
        return next(found for found in self.features.values() if isinstance(found, kind))

    def variables(self) -> Values:
        """By the names that users know."""
        found = {f"gpu_{name}": value for name, value in vars(self).items()}
        found |= _named({name: getattr(self, name) for name in GROUPS})
        return {name: found[name] for name in options()} | _named(self.features)

    @property
    def must_offer_rdma(self) -> bool:
        """Whether the Node should have a resource that we would know as RDMA's."""
        return self.rdma.enabled and self.nic_operator.source != "none" and self.nic_operator.resource.startswith(RDMA)

    def public(self) -> Values:
        """The variables without their secrets. A schematic can embed a machine configuration."""
        found = self.variables()
        hidden = (*CHART_VALUES, "gpu_network_proxy", *_named(self.features))
        registries = {
            registry: {key: value for key, value in access.items() if key not in ("username", "password")}
            for registry, access in self.registries.items()
        }
        without = secrets.hide({name: found[name] for name in hidden})
        return found | {**without, "gpu_registries": registries, "gpu_talos_schematic": None}

    def batch_size(self, fleet_size: int) -> int:
        return _share(self.max_unavailable, fleet_size)

    def most_unhealthy(self, fleet_size: int) -> int:
        return _share(self.repair_max_unhealthy, fleet_size)

    def most_waiting(self, fleet_size: int) -> int | None:
        return _share(self.rollout.max_waiting, fleet_size) if self.rollout.max_waiting else None


def _share(amount: str, fleet_size: int) -> int:
    return max(1, fleet_size * int(amount[:-1]) // 100) if amount.endswith("%") else int(amount)


def _named(groups: Mapping[str, object]) -> Values:
    return {f"gpu_{group}_{name}": value for group, found in groups.items() for name, value in vars(found).items()}


def _options_of(features: Mapping[str, type]) -> dict[str, Values]:
    """From the fields of their dataclasses, for those that have no role to specify them."""
    return {
        f"gpu_{group}_{name}": {"type": "str" if default is None else type(default).__name__, "default": default}
        for group, kind in features.items()
        for name, default in vars(kind()).items()
    }


@functools.cache
def options() -> dict[str, Values]:
    loader = getattr(yaml, "CSafeLoader", yaml.SafeLoader)
    found = {}
    for path in sorted(ROLES.glob("gpu_*/meta/argument_specs.yml")):
        found.update(yaml.load(path.read_bytes(), loader)["argument_specs"]["main"]["options"])
    return found


def read(
    names: list[str],
    value_of: Callable[[str], Any],
    directory: Path,
    is_mirroring: bool = False,
    features: Mapping[str, type] | None = None,
) -> tuple[Settings, list[Finding]]:
    """Relative paths start at `directory`. Returns warnings too, or raises Blocked."""
    values, faults, known = Values(), list[Finding](), _options_of(features or {}) | options()
    for name, option in known.items():
        try:
            given = value_of(name) if name in names else option.get("default")
            values[name.removeprefix("gpu_")] = convert(name, given, option, directory)
        except BadValue as error:
            faults.append(Finding("bad_setting", f"{name} {error.problem}.", error.fix))
        except Blocked as error:
            faults += error.findings
    for group, kind in () if faults else GROUPS.items():
        try:
            values[group] = kind.read(_take(values, group))
        except Blocked as error:
            faults += error.findings
    if not faults:
        values["features"] = {name: kind(**_take(values, name)) for name, kind in (features or {}).items()}
    version, branch = values.get("driver_version"), values.get("driver_branch")
    if version and branch and not version.startswith(f"{branch}."):
        message = f"gpu_driver_version {version} is not in gpu_driver_branch {branch}."
        faults.append(Finding("bad_setting", message, "Set only one of them."))

    unknown = list(_unknown([name for name in names if name not in values.get("own_variables", [])], known))
    if faults := faults + [finding for finding, is_fault in unknown if is_fault]:
        raise Blocked(*faults)
    sample = options()["gpu_verify_image"]["default"]
    values |= from_lock_file.for_mirror(values) if is_mirroring else from_lock_file.for_site(values, sample)
    values["verify_image"] = mirrors.rewrite(values["verify_image"], values["registry_mirrors"])
    values["burn_in"] = values["burn_in"].mirrored(values["registry_mirrors"])
    return Settings(**values), [finding for finding, _is_fault in unknown]


def _take(values: Values, group: str) -> Values:
    return {key.removeprefix(f"{group}_"): values.pop(key) for key in list(values) if key.startswith(f"{group}_")}


def _unknown(names: list[str], specified: Collection[str]) -> Iterator[tuple[Finding, bool]]:
    """People have gpu_* variables of their own, so only one that looks like ours stops the run."""
    own = "If the variable is your own, list it in gpu_own_variables."
    for name in sorted(set(names) - set(specified)):
        known = [option.removeprefix("gpu_") for option in specified]
        is_ours = name.startswith(OUR_PREFIXES)
        nearest = difflib.get_close_matches(name.removeprefix("gpu_").lower(), known, 1, 0.5 if is_ours else 0.8)
        fix = f"Did you mean gpu_{nearest[0]}? {own}" if nearest else own
        yield Finding("unknown_variable", f"{name} is not a setting of gpufleet.nvidia.", fix), is_ours or bool(nearest)
