"""The variables that share a prefix, such as gpu_drain_. The larger groups have files of their own."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace

from ...module_utils._kube.nodes.progress import REASON_LENGTH
from ...module_utils._registry import mirrors
from ...module_utils._shared import label_selectors, reference
from .._model.chart_values import ChartValues
from .._model.findings import Blocked, Finding
from . import window
from .values import Values

# The plugin lists every replica to the kubelet as a device, so a slip of the keyboard would flood it.
MOST_REPLICAS = 1000
# From the README of Mellanox/k8s-rdma-shared-dev-plugin.
SELECTORS = ("vendors", "deviceIDs", "drivers", "ifNames", "linkTypes")
# What is wrong, and the fix.
Fault = tuple[str, str]


class Group:
    """Each field is the variable of that name with gpu_ and the group's name in front."""

    @classmethod
    def read(cls, values: Values) -> Group:
        """The values have their spec's types. Raises Blocked."""
        group = cls(**values)
        if faults := [Finding("bad_setting", f"{problem}.", fix) for problem, fix in group.faults()]:
            raise Blocked(*faults)
        return group

    def faults(self) -> Iterable[Fault]:
        return ()


def image_faults(name: str, value: str | None) -> Iterator[Fault]:
    try:
        if value:
            reference.parse(value)
    except reference.Malformed as error:
        yield f"{name} is not an image reference, because {error}", "Correct it."


@dataclass(frozen=True)
class AuditSettings(Group):
    advisories: str | None


@dataclass(frozen=True)
class BurnInSettings(Group):
    dcgm_image: str
    level: int
    min_bandwidth: int | None
    min_rdma_bandwidth: int | None
    nccl_image: str
    rdma_image: str
    required: bool
    timeout: int

    def images(self, with_rdma: bool) -> list[str]:
        return [self.dcgm_image, self.nccl_image, *[self.rdma_image] * with_rdma]

    def faults(self) -> Iterator[Fault]:
        yield from image_faults("gpu_burn_in_dcgm_image", self.dcgm_image)
        yield from image_faults("gpu_burn_in_nccl_image", self.nccl_image)
        yield from image_faults("gpu_burn_in_rdma_image", self.rdma_image)
        if self.level > 4:
            yield f"gpu_burn_in_level is {self.level}", "It must be from 1 to 4."

    def mirrored(self, rules: dict[str, str]) -> BurnInSettings:
        dcgm, nccl, rdma = (mirrors.rewrite(image, rules) for image in self.images(with_rdma=True))
        return replace(self, dcgm_image=dcgm, nccl_image=nccl, rdma_image=rdma)


@dataclass(frozen=True)
class DoctorSettings(Group):
    file: str | None


@dataclass(frozen=True)
class DrainSettings(Group):
    delete_bare_pods: bool
    delete_emptydir_data: bool
    enabled: bool
    timeout: int
    wait_for: str | None
    wait_timeout: int

    def faults(self) -> Iterator[Fault]:
        try:
            if self.wait_for:
                label_selectors.parse(self.wait_for)
        except ValueError as error:
            fix = "Write it as for `kubectl get pods -l`, such as app=train or team in (a,b)."
            yield f"gpu_drain_wait_for has {str(error)!r}, which is not a term of a label selector", fix


@dataclass(frozen=True)
class MaintainSettings(Group):
    action: str | None
    only_needed: bool
    reason: str | None

    def faults(self) -> Iterator[Fault]:
        if len(self.reason or "") > REASON_LENGTH:
            yield f"gpu_maintain_reason has more than {REASON_LENGTH} characters", "Shorten it."


@dataclass(frozen=True)
class NicOperatorSettings(Group):
    chart: str
    namespace: str
    plugin_image: str | None
    release: str
    resource: str
    selectors: dict[str, list[str]]
    source: str
    values: ChartValues
    version: str | None

    def faults(self) -> Iterator[Fault]:
        yield from image_faults("gpu_nic_operator_plugin_image", self.plugin_image)
        if self.source == "auto" and not re.fullmatch(r"\w+", self.resource.partition("/")[2]):
            fix = "The shared device plugin takes only letters, digits and underscores after the slash."
            yield f"gpu_nic_operator_resource is {self.resource!r}", fix
        lists = [words if key in SELECTORS and isinstance(words, list) else [] for key, words in self.selectors.items()]
        if not (lists and all(words and all(isinstance(word, str) for word in words) for words in lists)):
            fix = f"Give one or more of {', '.join(SELECTORS)} a list of quoted words."
            yield f"gpu_nic_operator_selectors is {self.selectors!r}", fix


@dataclass(frozen=True)
class RolloutSettings(Group):
    max_waiting: str | None
    partial_ok: bool
    window: str | None

    def faults(self) -> Iterator[Fault]:
        try:
            if self.window:
                window.parse(self.window)
        except ValueError as error:
            fix = 'Write it as "Mon-Fri 22:00-06:00 Europe/Berlin", or as "01:00-05:00 UTC" for every day.'
            yield f"gpu_rollout_window is wrong: {error}", fix


@dataclass(frozen=True)
class OlmSettings(Group):
    install: str
    catalog: str | None = None
    channel: str | None = None

    @property
    def is_asked_for(self) -> bool:
        return self.install == "always" or bool(self.catalog or self.channel)

    def faults(self) -> Iterator[Fault]:
        if self.install == "never" and self.is_asked_for:
            name = "catalog" if self.catalog else "channel"
            yield f"gpu_olm_{name} is set, but gpu_olm_install is never", "Remove one of them."


@dataclass(frozen=True)
class RemoveSettings(Group):
    confirm: bool


@dataclass(frozen=True)
class SharingSettings(Group):
    """None leaves the node's label alone."""

    mig_profile: str | None = None
    replicas: int | None = None

    def faults(self) -> Iterator[Fault]:
        if self.mig_profile and not label_selectors.LABEL_VALUE.fullmatch(self.mig_profile):
            fix = "Name a MIG config, such as all-1g.10gb or all-disabled."
            yield f"gpu_sharing_mig_profile is {self.mig_profile!r}, which cannot be a label's value", fix
        elif (self.replicas or 1) > MOST_REPLICAS:
            yield f"gpu_sharing_replicas is {self.replicas}", f"It must be from 1 to {MOST_REPLICAS}."
